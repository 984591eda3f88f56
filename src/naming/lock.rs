//! The lock, which is only an entry in flight. No name depends on it: it spares people the sight
//! of a wrong one.

use std::time::Duration;

use super::entry::{Answer, Author, Entry, Writer};
use super::history::UNANSWERED_LIMIT;
use super::journal::Journal;
use super::time::Timestamp;

/// How long a sender holds the lock without renewing it, and how long it may keep a person waiting.
pub(crate) const LOCK_TERM: Duration = Duration::from_secs(3);
/// How long any write waits for its turn.
pub(crate) const LOCK_PATIENCE: Duration = Duration::from_secs(10);

impl Journal {
    /// The last write in flight, unless the rightful name has overtaken it.
    pub(crate) fn lock_holder(&self, now: Timestamp) -> Option<&Entry> {
        // A clock that was set back cannot stretch the term.
        let term = now..now + 2 * LOCK_TERM;
        let is_in_flight =
            |it: &Entry| matches!(it.answer, Answer::Awaited(at) if term.contains(&at));
        let from_holder = &self.entries[self.entries.iter().rposition(is_in_flight)?..];
        let rightful = self.rightful().entry.map(|entry| entry.id);
        let is_overtaken = from_holder.iter().any(|entry| Some(entry.id) == rightful);
        from_holder.first().filter(|_| !is_overtaken)
    }

    /// A person goes ahead of a holder that has had its term, and waits no longer for all agents.
    pub(crate) fn keeps_person_waiting(&self, waited: Duration, now: Timestamp) -> bool {
        self.lock_holder(now).is_some_and(|holder| {
            let patience = match holder.author() {
                Author::Automatic => LOCK_TERM,
                Author::Person | Author::Unproven => LOCK_PATIENCE,
            };
            holder.began.until(now) < LOCK_TERM && waited < patience
        })
    }

    /// Whether there is no room for another automatic write, which must then not be sent.
    pub(crate) fn is_full(&self) -> bool {
        let automatic = self
            .unanswered()
            .filter(|it| it.author() == Author::Automatic);
        automatic.filter(|it| it.writer != Writer::PutBack).count() >= UNANSWERED_LIMIT
    }
}
