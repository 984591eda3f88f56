//! The store's contract, in memory and on tokio's clock.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use nameguard::store::{Change, Error, Snapshot, Store};
use tokio::time::Instant;

/// Each session's bytes, and when they expire.
pub(crate) type Data = BTreeMap<String, (Bytes, Option<Instant>)>;

pub(crate) struct Memory {
    data: Mutex<Data>,
    created: Instant,
    /// What its clock showed then.
    pub(crate) epoch: Mutex<SystemTime>,
}

impl Default for Memory {
    fn default() -> Self {
        Self::starting_at(SystemTime::now())
    }
}

impl Memory {
    /// A store whose clock now shows this time.
    pub(crate) fn starting_at(time: SystemTime) -> Self {
        Self {
            data: Mutex::default(),
            created: Instant::now(),
            epoch: Mutex::new(time),
        }
    }

    /// What has not expired. Clear it for a flush, or put a copy back for a roll-back.
    pub(crate) fn data(&self) -> MutexGuard<'_, Data> {
        let mut data = self.data.lock().unwrap();
        data.retain(|_, (_, expiry)| is_live(*expiry));
        data
    }

    fn snapshot(&self, data: &Data, session: &str) -> Snapshot {
        let now = *self.epoch.lock().unwrap() + self.created.elapsed();
        let micros = now
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap()
            .as_micros();
        let live = data.get(session).filter(|(_, expiry)| is_live(*expiry));
        Snapshot {
            bytes: live.cloned().unwrap_or_default().0,
            now: SystemTime::UNIX_EPOCH + Duration::from_micros(micros as u64),
        }
    }
}

fn is_live(expiry: Option<Instant>) -> bool {
    expiry.is_none_or(|expiry| Instant::now() < expiry)
}

#[async_trait]
impl Store for Memory {
    async fn load(&self, session: &str) -> Result<Snapshot, Error> {
        Ok(self.snapshot(&self.data.lock().unwrap(), session))
    }

    async fn replace(&self, session: &str, change: Change<'_>) -> Result<Option<Snapshot>, Error> {
        let mut data = self.data.lock().unwrap();
        let current = self.snapshot(&data, session);
        let is_expected = match change.expected {
            [] => current.bytes.is_empty(),
            start => current.bytes.starts_with(start),
        };
        if !is_expected {
            return Ok(Some(current));
        }
        if change.bytes.is_empty() {
            data.remove(session);
        } else {
            let expiry = change
                .keep_for
                .and_then(|life| Instant::now().checked_add(life));
            data.insert(
                session.into(),
                (Bytes::copy_from_slice(change.bytes), expiry),
            );
        }
        Ok(None)
    }

    fn scan(&self) -> BoxStream<'_, Result<(String, Bytes), Error>> {
        let sessions = self.data().clone().into_iter();
        stream::iter(sessions.map(|(session, (bytes, _))| Ok((session, bytes)))).boxed()
    }
}
