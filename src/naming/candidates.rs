//! The entries whose names the row could show now.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::entry::{Answer, Author, Entry, Writer};
use super::name::Digest;
use super::time::Timestamp;

/// How long a write with no answer is expected. A person's is kept briefly, since the same name
/// typed round the gateway would be taken for it.
const AUTOMATIC_WAIT: Duration = Duration::from_secs(24 * 60 * 60);
const PERSONS_WAIT: Duration = Duration::from_secs(2 * 60);

/// The latest read of the row that ruled an entry out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct LastRead {
    pub(super) began: Timestamp,
    /// The name that it showed. A write that the journal hears of later may have put it there.
    pub(super) showed: Option<Digest>,
}

/// Those that landed or have no answer, less those that were over before a landed one began, or
/// before a read that showed another.
pub(super) fn candidates<'a>(
    entries: impl DoubleEndedIterator<Item = &'a Entry> + Clone,
    read: LastRead,
) -> impl DoubleEndedIterator<Item = &'a Entry> + Clone {
    let landed = entries.clone().filter(|entry| entry.landed().is_some());
    let overwritten = landed.map(|entry| entry.began).max().unwrap_or_default();
    let is_expected = move |entry: &Entry| entry.expires() >= overwritten.max(read.began);
    // What was seen may have been another write of the same name, so that this one is still to land.
    let all = entries.clone();
    let is_in_doubt = move |entry: &Entry, seen| {
        let overlaps = |it: &Entry| it.began <= seen && it.landed() >= Some(entry.began);
        let is_double = |it: &Entry| it.id != entry.id && it.name == entry.name && overlaps(it);
        entry.writer != Writer::Found && all.clone().any(is_double)
    };
    entries.filter(move |entry| match entry.answer {
        Answer::Rejected => false,
        Answer::Seen(at) if is_expected(entry) && is_in_doubt(entry, at) => true,
        Answer::Seen(at) | Answer::Landed(at) => {
            at >= overwritten && (at >= read.began || read.showed == Some(Digest::of(&entry.name)))
        }
        Answer::Awaited(_) | Answer::Missing => is_expected(entry),
    })
}

impl Entry {
    /// When a write with no answer is no longer expected to land.
    pub(crate) fn expires(&self) -> Timestamp {
        match self.author() {
            Author::Person => self.began + PERSONS_WAIT,
            Author::Automatic | Author::Unproven => self.began + AUTOMATIC_WAIT,
        }
    }
}
