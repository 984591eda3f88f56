//! All that is stored for a session id, and its bytes: `2`, a tag of eight bytes, then postcard.

use std::time::Duration;

use super::entry::Entry;
use super::format1;
use super::journal::Journal;
use super::time::Timestamp;

const VERSION: u8 = b'2';
/// The version and the tag, which is random and so tells one write of the bytes from any other.
const HEAD: usize = 9;

/// How long a journal with no protected name outlasts its last entry.
const IDLE_LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// How long an erased journal is kept, empty: longer than a gateway holds a copy or awaits a write.
const ERASED_LIFE: Duration = Duration::from_secs(10 * 60);

/// The journals of the projects that have a session of one id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Session {
    /// One with no project holds format 1's unanswered writes, which may concern any project.
    pub(crate) journals: Vec<Journal>,
}

/// Stored bytes that this release cannot read, and so must not overwrite.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FormatError {
    #[error(
        "the session is stored in format {0}, which this release does not know; upgrade nameguard"
    )]
    Version(char),
    #[error(
        "the session's data is damaged, or was not written by nameguard; `nameguard forget` erases it"
    )]
    Damaged,
}

impl Session {
    /// Reads what this or an earlier release stored.
    pub(crate) fn decode(bytes: &[u8], now: Timestamp) -> Result<Self, FormatError> {
        let journals = match bytes.first() {
            None => Some(Vec::new()),
            Some(b'1') => format1::migrate(bytes, now),
            Some(&VERSION) => (bytes.get(HEAD..)).and_then(|it| postcard::from_bytes(it).ok()),
            Some(&later @ b'3'..=b'9') => return Err(FormatError::Version(later.into())),
            Some(_) => None,
        };
        let mut journals: Vec<Journal> = journals.ok_or(FormatError::Damaged)?;
        // 0.2.0 kept the names of a deleted session whose id was used again.
        journals.iter_mut().for_each(Journal::erase_earlier_rows);
        Ok(Self { journals })
    }

    /// Takes a project's journal out, or starts one.
    pub(crate) fn take(&mut self, project: &str) -> Journal {
        if let Some(at) = self.journals.iter().position(|it| it.project == project) {
            return self.journals.remove(at);
        }
        let shared = self.journals.iter().find(|it| it.project.is_empty());
        Journal {
            project: project.into(),
            ..shared.cloned().unwrap_or_default()
        }
    }

    /// Takes in a dump's copy. Its own entries stay, and no revision goes back. False if the dump
    /// had nothing new.
    #[cfg(feature = "cli")]
    pub(crate) fn merge_dump(&mut self, dumped: &Self, now: Timestamp) -> bool {
        let mut is_changed = false;
        for copy in dumped.journals.iter().filter(|it| !it.entries.is_empty()) {
            let stored = self.take(&copy.project);
            let mut journal = stored.clone();
            // Unlike a gateway's copy, a dump is meant to bring back what was erased.
            journal.forgotten_at = Timestamp::default();
            journal.merge(copy, now);
            journal.revision = journal.revision.max(copy.revision);
            is_changed |= journal != stored;
            self.journals.push(journal);
        }
        is_changed
    }

    /// The bytes to store for these journals and `also`, and for how long: `None` is for good.
    /// There are no bytes if nothing is worth keeping.
    pub(crate) fn encode(
        &self,
        also: Option<&Journal>,
        now: Timestamp,
    ) -> (Vec<u8>, Option<Duration>) {
        let mut journals: Vec<&Journal> = self.journals.iter().chain(also).collect();
        let mut expiry = now;
        journals.retain(|journal| {
            let expires = expires(journal);
            expiry = expiry.max(expires);
            expires > now
        });
        if journals.is_empty() {
            return (Vec::new(), None);
        }
        journals.sort_by_key(|journal| &journal.project);
        let mut bytes = Vec::with_capacity(2048);
        bytes.push(VERSION);
        bytes.extend(fastrand::u64(..).to_le_bytes());
        let bytes = postcard::to_io(&journals, bytes).expect("every length is known");
        let keep_for = (expiry != Timestamp::NEVER).then(|| now.until(expiry));
        (bytes, keep_for)
    }

    /// Whether stored bytes are in this release's format.
    pub(crate) fn is_current(stored: &[u8]) -> bool {
        stored.first() == Some(&VERSION)
    }

    /// The start of stored bytes that tells them from any others.
    pub(crate) fn tag(stored: &[u8]) -> &[u8] {
        let head = stored.get(..HEAD).filter(|head| Self::is_current(head));
        head.unwrap_or(stored)
    }

    /// Whether two encodings differ in more than their tags.
    pub(crate) fn differ(stored: &[u8], encoded: &[u8]) -> bool {
        stored.first() != encoded.first() || stored.get(HEAD..) != encoded.get(HEAD..)
    }
}

fn expires(journal: &Journal) -> Timestamp {
    // A session that was made again has no entries at first, and must still keep its revision.
    let has_revision = journal.revision > 0 && journal.row_since > journal.forgotten_at;
    if journal.rightful().is_protected() {
        Timestamp::NEVER
    } else if has_revision || !journal.entries.iter().all(Entry::is_void) {
        journal.latest().max(journal.row_since) + IDLE_LIFE
    } else {
        // For one that was never erased, and whose writes were all turned down, this has passed.
        journal.forgotten_at + ERASED_LIFE
    }
}
