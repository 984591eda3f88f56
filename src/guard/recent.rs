//! What this process has learned in the last minute. Forgetting any of it costs one call.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const LIFE: Duration = Duration::from_secs(60);

pub(super) struct Recent<K, V> {
    limit: usize,
    entries: Mutex<HashMap<K, (V, Instant)>>,
}

impl<K: Eq + Hash, V: Clone> Recent<K, V> {
    pub(super) fn up_to(limit: usize) -> Self {
        let entries = Mutex::default();
        Self { limit, entries }
    }

    pub(super) fn insert(&self, key: K, value: V, learned: Instant) {
        let mut entries = self.entries.lock();
        if entries.len() >= self.limit {
            entries.clear();
        }
        entries.insert(key, (value, learned));
    }

    pub(super) fn get(&self, key: &K) -> Option<V> {
        self.entries.lock().get(key).cloned().and_then(unexpired)
    }

    pub(super) fn take(&self, key: &K) -> Option<V> {
        self.entries.lock().remove(key).and_then(unexpired)
    }
}

fn unexpired<V>((value, learned): (V, Instant)) -> Option<V> {
    (learned.elapsed() < LIFE).then_some(value)
}
