//! The line in which one process's writes to a session wait, so that only the first asks the store.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Mutex as Queue, OwnedMutexGuard};
use tokio::time::{Instant, timeout_at};

/// How many writes may be in one line.
const LIMIT: usize = 128;

/// A journal, and whether the line is for automatic writes. People have their own, so that they
/// never wait behind an agent that is itself waiting.
type Key = (super::open::Key, bool);

/// The first in a line holds the time when the store last failed it, which spares the others from
/// each waiting out the same failure.
type Front = Option<Instant>;

/// With the number of writes in it.
type Line = (Arc<Queue<Front>>, usize);

#[derive(Default)]
pub(super) struct Lines(Mutex<HashMap<Key, Line>>);

/// One write's place in a line. Dropping it calls the next.
pub(super) struct Place {
    lines: Arc<Lines>,
    key: Key,
    queue: Arc<Queue<Front>>,
    front: Option<OwnedMutexGuard<Front>>,
    pub(super) joined: Instant,
}

impl Lines {
    /// `None` if the line is full.
    pub(super) fn join(self: &Arc<Self>, key: Key) -> Option<Place> {
        let mut lines = self.0.lock();
        let (queue, length) = lines.entry(key.clone()).or_default();
        (*length < LIMIT).then(|| {
            *length += 1;
            Place {
                lines: self.clone(),
                key,
                front: queue.clone().try_lock_owned().ok(),
                queue: queue.clone(),
                joined: Instant::now(),
            }
        })
    }
}

impl Place {
    pub(super) fn is_first(&self) -> bool {
        self.front.is_some()
    }

    pub(super) async fn wait_until(&mut self, deadline: Instant) {
        let front = self.queue.clone().lock_owned();
        self.front = timeout_at(deadline, front).await.ok();
    }

    pub(super) fn note_store_failure(&mut self) {
        if let Some(failed) = &mut self.front {
            **failed = Some(Instant::now());
        }
    }

    /// Whether the store failed another write while this one waited.
    pub(super) fn has_store_failed(&self) -> bool {
        (self.front.as_deref()).is_some_and(|failed| *failed > Some(self.joined))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut lines = self.lines.0.lock();
        match lines.get_mut(&self.key) {
            Some((_, length)) if *length > 1 => *length -= 1,
            _ => drop(lines.remove(&self.key)),
        }
    }
}
