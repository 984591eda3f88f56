//! The entries whose names the row could show now.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::entry::{Answer, Author, Entry};
use super::time::Timestamp;

/// How long a write with no answer is expected. A person's is kept briefly, since the same name
/// typed round the gateway would be taken for it.
const AUTOMATIC_WAIT: Duration = Duration::from_secs(24 * 60 * 60);
const PERSONS_WAIT: Duration = Duration::from_secs(2 * 60);

/// The latest read of the row that ruled an entry out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct LastRead {
    pub(super) began: Timestamp,
    /// The entry whose name it showed.
    pub(super) showed: Option<u64>,
}

/// Those that landed or have no answer, less those that were over before a landed one began, or
/// before a read that showed another.
pub(super) fn candidates<'a>(
    entries: impl DoubleEndedIterator<Item = &'a Entry> + Clone,
    read: LastRead,
) -> impl DoubleEndedIterator<Item = &'a Entry> + Clone {
    let landed = entries.clone().filter(|entry| entry.landed().is_some());
    let overwritten = landed.map(|entry| entry.began).max().unwrap_or_default();
    entries.filter(move |entry| match entry.answer {
        Answer::Rejected => false,
        Answer::Seen(at) | Answer::Landed(at) => {
            at >= overwritten && (at >= read.began || read.showed == Some(entry.id))
        }
        Answer::Awaited(_) | Answer::Missing => entry.expires() >= overwritten.max(read.began),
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
