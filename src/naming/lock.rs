//! The lock, which is only an entry in flight.
//!
//! It keeps two writes from overlapping, so that people seldom see a wrong name. No name depends on
//! it: a write that goes ahead of the holder is put in order by the rule.

use std::time::Duration;

use super::entry::{Entry, Status, Writer};
use super::journal::Journal;
use super::time::Timestamp;

/// How long a sender holds the lock without renewing it, and how long it may keep a person waiting.
pub(crate) const LOCK_TERM: Duration = Duration::from_secs(3);
/// How long any write waits for the lock.
pub(crate) const LOCK_PATIENCE: Duration = Duration::from_secs(10);
/// How many unanswered automatic writes a session may have.
const UNANSWERED_LIMIT: usize = 32;

impl Journal {
    /// The last write in flight, unless a later one has given the rightful name since.
    pub(crate) fn lock_holder(&self, now: Timestamp) -> Option<&Entry> {
        // The upper end keeps a clock that was set back from stretching the term.
        let term = now..now + 2 * LOCK_TERM;
        let is_in_flight =
            |it: &Entry| matches!(it.status, Status::InFlight(at) if term.contains(&at));
        let from_holder = &self.entries[self.entries.iter().rposition(is_in_flight)?..];
        let rightful = self.rightful().entry.map(|entry| entry.id);
        let is_overtaken = from_holder.iter().any(|entry| Some(entry.id) == rightful);
        from_holder.first().filter(|_| !is_overtaken)
    }

    /// Whether a person who has `waited` so long must wait on. They give each holder one term, and
    /// all automatic writes one term between them.
    pub(crate) fn keeps_person_waiting(&self, waited: Duration, now: Timestamp) -> bool {
        self.lock_holder(now).is_some_and(|holder| {
            let patience = if holder.is_claim() {
                LOCK_PATIENCE
            } else {
                LOCK_TERM
            };
            holder.began.until(now) < LOCK_TERM && waited < patience
        })
    }

    /// Whether there is no room for another automatic write, which must then not be sent.
    pub(crate) fn is_full(&self) -> bool {
        let is_automatic = |it: &&Entry| !it.is_claim() && it.writer != Writer::PutBack;
        self.unanswered().filter(is_automatic).count() >= UNANSWERED_LIMIT
    }
}
