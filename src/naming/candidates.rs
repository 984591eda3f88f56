//! The entries whose names the row could show now.
//!
//! Two writes that overlap can land in either order, and one with no answer can land at any time.
//! So a name in the row is a known write's if a candidate has it, and is *found* otherwise.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::entry::{Author, Entry, Status, Writer};
use super::name::Digest;
use super::time::Timestamp;

/// How long an unanswered write is expected. A person's is given up sooner: if they type the same
/// name again while bypassing the gateway, it would be taken for the old write and overruled.
const AUTOMATIC_WAIT: Duration = Duration::from_secs(24 * 60 * 60);
const PERSONS_WAIT: Duration = Duration::from_secs(2 * 60);

/// The latest read of the row that ruled an entry out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct LastRead {
    pub(super) began: Timestamp,
    /// The name that it showed.
    pub(super) showed: Option<Digest>,
}

/// A write that landed is ruled out by one that began afterwards and landed too, or by a later read
/// that showed another name. One that may yet land is ruled out likewise, once it has expired.
pub(super) fn candidates<'a>(
    entries: impl DoubleEndedIterator<Item = &'a Entry> + Clone,
    read: LastRead,
) -> impl DoubleEndedIterator<Item = &'a Entry> + Clone {
    let landed = entries.clone().filter(|entry| entry.landed().is_some());
    let overwritten = landed.map(|entry| entry.began).max().unwrap_or_default();
    let is_expected = move |entry: &Entry| entry.expires() >= overwritten.max(read.began);
    let all = entries.clone();
    entries.filter(move |entry| match entry.status {
        Status::InFlight(_) | Status::Unanswered => is_expected(entry),
        Status::Seen(at) if is_expected(entry) && entry.has_lookalike(at, all.clone()) => true,
        Status::Seen(at) | Status::Landed(at) => {
            at >= overwritten && (at >= read.began || read.showed == Some(Digest::of(&entry.name)))
        }
        Status::Rejected | Status::ExplainedBy(_) => false,
    })
}

impl Entry {
    /// For a write that was only `seen` in the row: whether something else may have put its name
    /// there, so that the write itself may still be on its way.
    fn has_lookalike<'a>(
        &self,
        seen: Timestamp,
        entries: impl Iterator<Item = &'a Self> + Clone,
    ) -> bool {
        let mut others = entries.filter(|it| it.id != self.id);
        // Agenta fills a nameless row with the same title that a browser would send.
        let may_be_filled = matches!(self.writer, Writer::AutoTitle | Writer::Browser { .. })
            && !(others.clone()).any(|it| it.began < self.began && it.landed().is_some());
        let has_same_name = |it: &Self| {
            let is_earlier = it.began <= seen && !it.is_void();
            it.name == self.name && (is_earlier || it.status == Status::ExplainedBy(self.id))
        };
        self.writer != Writer::Found && (may_be_filled || others.any(has_same_name))
    }

    /// When an unanswered write is no longer expected to land.
    pub(crate) fn expires(&self) -> Timestamp {
        match self.author() {
            Author::Person => self.began + PERSONS_WAIT,
            Author::Automatic | Author::Unproven => self.began + AUTOMATIC_WAIT,
        }
    }
}
