//! What this process holds about the sessions that it is watching, credentials included.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use super::api::Api;
use super::open::{OpenJournal, Sent};
use super::telemetry::{self, Raised};
use crate::naming::{Answer, Author, Entry, Journal};

const BYTES: usize = 64 << 20;
/// A watcher's task, which also bounds how many there are.
const OVERHEAD: usize = 4 << 10;
/// For one session, past which the oldest go.
const WRITES: usize = 64;
const CREDENTIALS: usize = 8;

/// A session id and a project.
pub(super) type Key = (String, String);

pub(super) struct Held {
    sessions: Mutex<Sessions>,
    /// Spares the API a stampede of watchers when the store comes back.
    pub(super) turns: Semaphore,
}

impl Default for Held {
    fn default() -> Self {
        Self {
            sessions: Mutex::default(),
            turns: Semaphore::new(256),
        }
    }
}

#[derive(Default)]
struct Sessions {
    watches: HashMap<Key, Watch>,
    bytes: usize,
}

#[derive(Default)]
struct Watch {
    /// Kept in case the store forgets.
    journal: Journal,
    /// The writes that the store has yet to hear the end of.
    unstored: Vec<Sent>,
    _queued: Option<Raised>,
    /// With their fingerprints, the newest last.
    callers: Vec<(Option<u64>, Arc<Api>)>,
    has_news: bool,
    wake: Arc<Notify>,
}

/// What a write leaves to its session's watcher.
pub(super) struct Handover {
    pub(super) api: Api,
    pub(super) fingerprint: Option<u64>,
    pub(super) journal: Option<Journal>,
    pub(super) unstored: Option<Sent>,
}

/// There is no room to hold a session.
pub(super) struct Full;

impl Held {
    /// Returns the signal that wakes the session's watcher, if one must be started.
    pub(super) fn hold(&self, key: &Key, new: Handover) -> Result<Option<Arc<Notify>>, Full> {
        let mut sessions = self.sessions.lock();
        // A person's rename that only this process knows of must find room.
        let is_vital = |it: &Sent| it.entry.author() != Author::Automatic && it.row.is_some();
        let room = BYTES
            / if new.unstored.as_ref().is_some_and(is_vital) {
                1
            } else {
                2
            };
        if sessions.bytes >= room {
            return Err(Full);
        }
        let is_new = !sessions.watches.contains_key(key);
        if is_new {
            sessions.watches.insert(key.clone(), Watch::default());
            sessions.bytes += OVERHEAD;
        }
        let wake = sessions.change(key, |watch| {
            if let Some(journal) = &new.journal {
                watch.journal.merge(journal, journal.latest());
            }
            watch.unstored.extend(new.unstored);
            watch.callers.retain(|(it, _)| *it != new.fingerprint);
            watch.callers.push((new.fingerprint, Arc::new(new.api)));
            keep_last(&mut watch.unstored, WRITES);
            keep_last(&mut watch.callers, CREDENTIALS);
            watch.has_news = true;
            watch.wake.notify_one();
            watch.wake.clone()
        });
        Ok(wake.filter(|_| is_new))
    }

    /// Adds all that is held to a journal. Returns the ids of the writes that were unstored.
    pub(super) fn tell(&self, key: &Key, open: &mut OpenJournal) -> Vec<u64> {
        let sessions = self.sessions.lock();
        let Some(watch) = sessions.watches.get(key) else {
            return Vec::new();
        };
        let now = open.now();
        open.journal.merge(&watch.journal, now);
        watch.unstored.iter().for_each(|sent| open.recall(sent));
        watch.unstored.iter().map(|sent| sent.entry.id).collect()
    }

    /// Keeps a newer copy of the journal, which the store has with these writes in it.
    pub(super) fn update(&self, key: &Key, journal: &Journal, stored: &[u64]) {
        self.sessions.lock().change(key, |watch| {
            let older = std::mem::replace(&mut watch.journal, journal.clone());
            watch.journal.merge(&older, journal.latest());
            (watch.unstored).retain(|sent| !stored.contains(&sent.entry.id));
        });
    }

    pub(super) fn has_unstored(&self, key: &Key) -> bool {
        (self.sessions.lock().watches.get(key)).is_some_and(|watch| !watch.unstored.is_empty())
    }

    /// The newest credential that the API has not turned away.
    pub(super) fn caller(&self, key: &Key) -> Option<Arc<Api>> {
        Some(
            self.sessions
                .lock()
                .watches
                .get(key)?
                .callers
                .last()?
                .1
                .clone(),
        )
    }

    pub(super) fn drop_caller(&self, key: &Key, api: &Arc<Api>) {
        let drop = |watch: &mut Watch| watch.callers.retain(|(_, it)| !Arc::ptr_eq(it, api));
        self.sessions.lock().change(key, drop);
    }

    /// Whether a write has handed anything over since this was last asked.
    pub(super) fn take_news(&self, key: &Key) -> bool {
        (self.sessions.lock().watches.get_mut(key))
            .is_some_and(|it| std::mem::take(&mut it.has_news))
    }

    /// Forgets the session, unless there is news.
    pub(super) fn release(&self, key: &Key) -> bool {
        let mut sessions = self.sessions.lock();
        let is_done = sessions.watches.get(key).is_none_or(|it| !it.has_news);
        if is_done && let Some(watch) = sessions.watches.remove(key) {
            sessions.bytes -= watch.size();
        }
        is_done
    }
}

impl Sessions {
    fn change<T>(&mut self, key: &Key, change: impl FnOnce(&mut Watch) -> T) -> Option<T> {
        let watch = self.watches.get_mut(key)?;
        self.bytes -= watch.size();
        let result = change(watch);
        self.bytes += watch.size();
        let is_queued = (watch.unstored.iter()).any(|it| it.entry.answer != Answer::Rejected);
        watch._queued = is_queued.then(|| Raised::new(telemetry::OUTAGE_QUEUE));
        Some(result)
    }
}

impl Watch {
    fn size(&self) -> usize {
        let unstored = self.unstored.iter().map(|sent| &sent.entry);
        let entries = self.journal.entries.iter().chain(unstored);
        let entries = entries.map(|entry| size_of::<Entry>() + entry.name.len());
        let callers = self.callers.iter().map(|(_, api)| api.caller.size());
        OVERHEAD + entries.chain(callers).sum::<usize>()
    }
}

fn keep_last<T>(items: &mut Vec<T>, count: usize) {
    items.drain(..items.len().saturating_sub(count));
}
