//! What this process holds about the sessions that it is watching, credentials included.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::api::Api;
use super::open::{Key, OpenJournal};
use super::sent::{Ending, Sent};
use super::shares::Shares;
use super::telemetry::{self, Raised};
use crate::naming::{Entry, Journal};

/// A person's rename that only this process knows of may use twice as much.
const BYTES: usize = 32 << 20;
/// A watcher's task, which also bounds how many there are.
const OVERHEAD: usize = 4 << 10;
/// For one session, past which the oldest go.
const WRITES: usize = 64;
const CREDENTIALS: usize = 8;

#[derive(Default)]
pub(super) struct Held(Mutex<Sessions>);

#[derive(Default)]
struct Sessions {
    watches: HashMap<Key, Watch>,
    bytes: Shares,
}

#[derive(Default)]
struct Watch {
    /// Kept in case the store forgets.
    journal: Journal,
    /// The writes that the store has yet to hear the end of.
    unstored: Vec<Sent>,
    _queued: Option<Raised>,
    /// The newest last.
    callers: Vec<Arc<Api>>,
    has_news: bool,
    wake: Arc<Notify>,
}

/// What a write leaves to its session's watcher.
pub(super) struct Handover {
    pub(super) api: Api,
    pub(super) journal: Option<Journal>,
    pub(super) unstored: Option<Sent>,
}

/// There is no room to hold a session.
pub(super) struct Full;

impl Held {
    /// Returns the signal that wakes the session's watcher, if one must be started.
    pub(super) fn hold(&self, key: &Key, new: Handover) -> Result<Option<Arc<Notify>>, Full> {
        let mut sessions = self.0.lock();
        let is_vital = |it: &Sent| it.entry.is_claim() && matches!(it.ending, Ending::Landed(_));
        let is_vital = new.unstored.as_ref().is_some_and(is_vital);
        let room = if is_vital { 2 * BYTES } else { BYTES };
        if !sessions.bytes.fits(&key.project, OVERHEAD, room) {
            return Err(Full);
        }
        let is_new = !sessions.watches.contains_key(key);
        if is_new {
            sessions.watches.insert(key.clone(), Watch::default());
            sessions.bytes.take(&key.project, OVERHEAD);
        }
        let wake = sessions.change(key, |watch| {
            if let Some(journal) = &new.journal {
                watch.journal.merge(journal, journal.latest());
            }
            watch.unstored.extend(new.unstored);
            (watch.callers).retain(|it| it.caller.fingerprint != new.api.caller.fingerprint);
            watch.callers.push(Arc::new(new.api));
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
        let tell = |watch: &mut Watch| {
            let now = open.now();
            open.edit().merge(&watch.journal, now);
            watch.unstored.iter().for_each(|sent| open.recall(sent));
            watch.unstored.iter().map(|sent| sent.entry.id).collect()
        };
        self.with(key, tell).unwrap_or_default()
    }

    /// Keeps a newer copy of the journal, which the store has with these writes in it.
    pub(super) fn update(&self, key: &Key, journal: &Journal, stored: &[u64]) {
        self.0.lock().change(key, |watch| {
            let older = std::mem::replace(&mut watch.journal, journal.clone());
            watch.journal.merge(&older, journal.latest());
            (watch.unstored).retain(|sent| !stored.contains(&sent.entry.id));
        });
    }

    pub(super) fn has_unstored(&self, key: &Key) -> bool {
        self.with(key, |watch| watch.unstored.is_empty()) == Some(false)
    }

    /// The newest credential that the API has not turned away.
    pub(super) fn caller(&self, key: &Key) -> Option<Arc<Api>> {
        self.with(key, |watch| watch.callers.last().cloned())?
    }

    pub(super) fn drop_caller(&self, key: &Key, api: &Arc<Api>) {
        let drop = |watch: &mut Watch| watch.callers.retain(|it| !Arc::ptr_eq(it, api));
        self.0.lock().change(key, drop);
    }

    /// Whether a write has handed anything over since this was last asked.
    pub(super) fn take_news(&self, key: &Key) -> bool {
        self.with(key, |watch| std::mem::take(&mut watch.has_news)) == Some(true)
    }

    /// Forgets the session, unless there is news.
    pub(super) fn release(&self, key: &Key) -> bool {
        let mut sessions = self.0.lock();
        let is_done = sessions.watches.get(key).is_none_or(|it| !it.has_news);
        if is_done && let Some(watch) = sessions.watches.remove(key) {
            sessions.bytes.give_back(&key.project, watch.size());
        }
        is_done
    }

    /// For what leaves the watch's size as it is.
    fn with<T>(&self, key: &Key, call: impl FnOnce(&mut Watch) -> T) -> Option<T> {
        self.0.lock().watches.get_mut(key).map(call)
    }
}

impl Sessions {
    fn change<T>(&mut self, key: &Key, change: impl FnOnce(&mut Watch) -> T) -> Option<T> {
        let watch = self.watches.get_mut(key)?;
        self.bytes.give_back(&key.project, watch.size());
        let result = change(watch);
        self.bytes.take(&key.project, watch.size());
        let is_queued = (watch.unstored.iter()).any(|it| it.ending != Ending::Rejected);
        watch._queued = is_queued.then(|| Raised::new(telemetry::OUTAGE_QUEUE));
        Some(result)
    }
}

impl Watch {
    fn size(&self) -> usize {
        let unstored = self.unstored.iter().map(|sent| &sent.entry);
        let entries = self.journal.entries.iter().chain(unstored);
        let entries = entries.map(|entry| size_of::<Entry>() + entry.name.len());
        let callers = self.callers.iter().map(|api| api.caller.size());
        OVERHEAD + entries.chain(callers).sum::<usize>()
    }
}

fn keep_last<T>(items: &mut Vec<T>, count: usize) {
    items.drain(..items.len().saturating_sub(count));
}
