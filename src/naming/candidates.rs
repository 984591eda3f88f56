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
    let all = entries.clone();
    entries.filter(move |entry| match entry.answer {
        Answer::Rejected => false,
        Answer::Seen(_) if is_expected(entry) && entry.may_be_mistaken(all.clone()) => true,
        Answer::Seen(at) | Answer::Landed(at) => {
            at >= overwritten && (at >= read.began || read.showed == Some(Digest::of(&entry.name)))
        }
        Answer::Awaited(_) | Answer::Missing => is_expected(entry),
    })
}

impl Entry {
    /// Whether a write that was only seen in the row may be still to land. Agenta gives a nameless
    /// row the same title that a browser would.
    fn may_be_mistaken<'a>(&self, entries: impl Iterator<Item = &'a Self> + Clone) -> bool {
        let is_title = matches!(self.writer, Writer::AutoTitle | Writer::Browser { .. });
        let is_earlier = |it: &Self| it.began < self.began && it.landed().is_some();
        (is_title && !entries.clone().any(is_earlier)) || self.double(entries).is_some()
    }

    /// For a write that was only seen in the row: another entry that the read may have shown
    /// instead, so that this one may be still to land.
    pub(super) fn double<'a>(
        &self,
        mut entries: impl Iterator<Item = &'a Self>,
    ) -> Option<&'a Self> {
        let seen = match self.answer {
            Answer::Seen(at) if self.writer != Writer::Found => at,
            _ => return None,
        };
        let is_earlier = |it: &Self| it.began <= seen && it.answer != Answer::Rejected;
        let is_explained = |it: &Self| it.writer == Writer::Found && it.replaces == Some(self.id);
        entries.find(|it| {
            it.id != self.id && it.name == self.name && (is_earlier(it) || is_explained(it))
        })
    }

    /// When a write with no answer is no longer expected to land.
    pub(crate) fn expires(&self) -> Timestamp {
        match self.author() {
            Author::Person => self.began + PERSONS_WAIT,
            Author::Automatic | Author::Unproven => self.began + AUTOMATIC_WAIT,
        }
    }
}
