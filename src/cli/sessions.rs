//! The stored sessions, for the commands that work on the store alone.

use std::io;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use bytes::Bytes;
use futures_util::future::ready;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};

use super::place::Place;
use super::progress::Progress;
use crate::naming::{FormatError, Session, Timestamp};
use crate::store::{Change, Snapshot, Store};

/// How the ids of `check`'s trial writes start. No session's id has a space.
pub(super) const TRIAL: &str = "check ";

pub(super) struct Sessions<'a> {
    pub(super) place: Place<'a>,
    pub(super) store: Arc<dyn Store>,
}

pub(super) struct Stored {
    pub(super) id: String,
    pub(super) bytes: Bytes,
    pub(super) session: Session,
}

/// What a change does to the room that a session takes.
#[derive(Clone, Copy)]
pub(super) enum Effect {
    Adds,
    /// A store that is full takes it too.
    Erases,
}

impl<'a> Sessions<'a> {
    pub(super) fn attach(place: Place<'a>) -> anyhow::Result<Self> {
        let store = place.attach()?;
        Ok(Self { place, store })
    }

    pub(super) async fn load(&self, id: &str) -> anyhow::Result<Snapshot> {
        let snapshot = self.store.load(id).await;
        snapshot.with_context(|| format!("cannot read {}", self.place))
    }

    /// The store's time, or this machine's where only part of the store answers.
    pub(super) async fn now(&self) -> Timestamp {
        let now = self.store.load(TRIAL).await.map(|snapshot| snapshot.now);
        now.unwrap_or_else(|_| std::time::SystemTime::now()).into()
    }

    /// Every session, a page at a time. An error stands for one session or one server.
    pub(super) async fn walk(&self) -> BoxStream<'_, anyhow::Result<Stored>> {
        let now = self.now().await;
        let decode = move |(id, bytes): (String, Bytes)| {
            ready(match Session::decode(&bytes, now) {
                Ok(session) => Ok(Stored { id, bytes, session }),
                Err(error) => Err(anyhow!("session {id}: {error}")),
            })
        };
        let stored = self.store.scan().err_into();
        let stored = stored.try_filter(|(id, _)| ready(!id.starts_with(TRIAL)));
        stored.and_then(decode).boxed()
    }

    /// Calls `write` for every session that can be read, and tells `progress` of the rest.
    pub(super) async fn write_each(
        &self,
        progress: &Progress,
        mut write: impl FnMut(Stored) -> io::Result<()>,
    ) -> io::Result<()> {
        let readable = self.walk().await.filter_map(|it| ready(progress.cover(it)));
        readable.map(Ok).try_for_each(|it| ready(write(it))).await
    }

    /// Stores the session that `change` returns, if any. It is called again if a gateway wrote first.
    pub(super) async fn update<T>(
        &self,
        id: &str,
        effect: Effect,
        change: impl Fn(Result<Session, FormatError>, Timestamp) -> anyhow::Result<(Option<Session>, T)>,
    ) -> anyhow::Result<T> {
        let mut found = self.load(id).await?;
        loop {
            let now = found.now.into();
            let (session, outcome) = change(Session::decode(&found.bytes, now), now)?;
            let Some(session) = session else {
                return Ok(outcome);
            };
            let (bytes, keep_for) = session.encode(None, now);
            let change = Change {
                expected: Session::tag(&found.bytes),
                bytes: &bytes,
                keep_for,
            };
            let instead = match effect {
                Effect::Adds => self.store.replace(id, change).await,
                Effect::Erases => self.store.shrink(id, change).await,
            };
            match instead.with_context(|| format!("cannot write to {}", self.place))? {
                Some(instead) if instead.bytes != bytes => found = instead,
                _ => return Ok(outcome),
            }
        }
    }
}
