//! Merging a dump into the store.

use std::io::{self, IsTerminal};

use anyhow::{Context, ensure};
use futures_util::future::join_all;

use super::reader::Reader;
use crate::cli::place::Place;
use crate::cli::progress::Progress;
use crate::cli::sessions::{Effect, Sessions};
use crate::cli::settings::StoreSettings;
use crate::naming::Session;
use crate::store::Embedded;

/// Sessions that are merged at once share round trips and syncs.
const BATCH: usize = 128;

pub(in crate::cli) async fn load(settings: StoreSettings) -> anyhow::Result<()> {
    let (place, progress) = (settings.store.place(), Progress::new());
    ensure!(
        !io::stdin().is_terminal(),
        "give it a dump on stdin, as in `nameguard load < names.jsonl`, \
         and run `docker exec` or `kubectl exec` with -i and without -t"
    );
    let mut dump = Reader::new(io::stdin().lock(), &progress)?;
    // What is no dump must not leave an empty store, which other commands would take for the real one.
    let mut next = Ok(dump.next()?);
    // A new store can be filled before its gateway starts.
    if let Place::Embedded(folder) = place {
        Embedded::create(folder)?;
    }
    let sessions = Sessions::attach(place)?;
    sessions.load("").await?;
    while matches!(next, Ok(Some(_))) {
        let mut batch = Vec::new();
        while batch.len() < BATCH
            && let Ok(Some(session)) = next
        {
            batch.push(session);
            next = dump.next();
        }
        let merges = batch
            .iter()
            .map(|(id, dumped)| merge(&sessions, id, dumped));
        let gaps = join_all(merges)
            .await
            .into_iter()
            .map(|it| progress.cover(it));
        // The store is down, rather than one session damaged.
        if gaps.filter(Option::is_none).count() == BATCH {
            break;
        }
    }
    progress.tell(format_args!(
        "sessions loaded into {place}: {}",
        progress.sessions()
    ));
    next?;
    progress.finish("load")
}

async fn merge(sessions: &Sessions<'_>, id: &str, dumped: &[u8]) -> anyhow::Result<()> {
    let merged = sessions.update(id, Effect::Adds, |session, now| {
        let mut session = session?;
        let is_changed = session.merge_dump(&Session::decode(dumped, now)?, now);
        Ok((is_changed.then_some(session), ()))
    });
    merged.await.with_context(|| format!("session {id}"))
}
