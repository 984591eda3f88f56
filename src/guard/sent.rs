//! What a sender knows of its write. The times are its own, so it needs no store to keep them.

use std::time::Duration;

use arcstr::ArcStr;
use tokio::time::Instant;

use super::clock::Clock;
use crate::naming::{Answer, Entry, Journal, Row, Timestamp};

/// A journal's times can run microseconds ahead of the clock, to keep its entries apart.
const TIE_BREAK: Duration = Duration::from_micros(100);

pub(super) struct Sent {
    /// It has no `began` unless it was offered to the store first, and its answer has no time.
    pub(super) entry: Entry,
    /// The id of the row in the API's answer.
    pub(super) row: Option<ArcStr>,
    /// The row as its sender read it, and when, if it was sent without the lock.
    pub(super) replaced: Option<(Row, Instant)>,
    began: Instant,
    pub(super) answered: Instant,
}

impl Sent {
    /// A write that `began` then, and has just ended with this answer.
    pub(super) fn new(entry: &Entry, began: Instant, answer: Answer, row: Option<&Row>) -> Self {
        let mut entry = entry.clone();
        (entry.answer, entry.user) = (answer, row.and_then(|row| row.user));
        Self {
            entry,
            row: row.map(|row| row.id.clone()),
            replaced: None,
            began,
            answered: Instant::now(),
        }
    }

    /// Dates the write by the store's clock, with its answer at `answered`, and records it.
    pub(super) fn file(&self, journal: &mut Journal, clock: Clock, answered: Timestamp) {
        let mut entry = self.entry.clone();
        // A time that the store never took may be from a clock that has been set since.
        if entry.began == Timestamp::default() || !journal.contains(entry.id) {
            entry.began = clock.earliest(self.began) + TIE_BREAK;
        }
        if let Answer::Landed(at) = &mut entry.answer {
            *at = answered.max(entry.began);
        }
        if let Some((replaced, read)) = &self.replaced {
            journal.inherit(replaced, clock.earliest(*read), entry.began);
        }
        journal.record(&entry, self.row.as_deref(), clock.earliest(Instant::now()));
    }
}
