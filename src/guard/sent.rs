//! What a sender knows of its write. The times are its own, so it needs no store to keep them.

use std::time::Duration;

use tokio::time::Instant;

use super::clock::Clock;
use super::reply::Reply;
use crate::naming::{Entry, Journal, Row, Status, Timestamp};

/// A journal's times can run microseconds ahead of the clock, to keep its entries apart. A write
/// that is dated afterwards is moved this much later, so that it still follows them.
const TIE_BREAK: Duration = Duration::from_micros(100);

pub(super) struct Sent {
    pub(super) entry: Entry,
    pub(super) ending: Ending,
    /// The row as its sender read it, and when, if it was sent without the lock.
    pub(super) read: Option<(Row, Instant)>,
    began: Instant,
    pub(super) ended: Instant,
}

/// How a write ended.
#[derive(PartialEq, Eq)]
pub(super) enum Ending {
    /// The API answered with this row. The write landed, even if another name is on top of it.
    Landed(Row),
    Unanswered,
    /// It was never sent, or the API turned it down.
    Rejected,
}

impl From<&Reply> for Ending {
    fn from(reply: &Reply) -> Self {
        match &reply.row {
            Some(row) => Self::Landed(Row {
                name: None,
                ..row.clone()
            }),
            None if reply.is_unknown => Self::Unanswered,
            None => Self::Rejected,
        }
    }
}

impl Sent {
    /// A write that `began` then, and has just ended.
    pub(super) fn new(entry: &Entry, began: Instant, ending: Ending) -> Self {
        Self {
            entry: entry.clone(),
            ending,
            read: None,
            began,
            ended: Instant::now(),
        }
    }

    /// Records the write in a journal. It had `ended` by that time of the store's.
    pub(super) fn file(&self, journal: &mut Journal, clock: Clock, ended: Timestamp) {
        let began = match journal.entry(self.entry.id) {
            Some(stored) => stored.began,
            None => clock.earliest(self.began) + TIE_BREAK,
        };
        let (status, row) = match &self.ending {
            Ending::Landed(row) => (Status::Landed(ended.max(began)), Some(row)),
            Ending::Unanswered => (Status::Unanswered, None),
            Ending::Rejected => (Status::Rejected, None),
        };
        let mut entry = self.entry.clone();
        (entry.began, entry.user) = (began, row.and_then(|row| row.user));
        entry.learn(status);
        if let Some((replaced, read)) = &self.read {
            journal.inherit(replaced, clock.earliest(*read), began);
        }
        journal.record(
            &entry,
            row.map(|row| &*row.id),
            clock.earliest(Instant::now()),
        );
    }
}
