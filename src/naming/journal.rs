//! The writes to one session of one project.

use arcstr::ArcStr;
use serde::{Deserialize, Serialize};

use super::candidates::{LastRead, candidates};
use super::entry::{Entry, Proof, Writer};
use super::rule::Rightful;
use super::time::Timestamp;
use super::verdict::Standing;

/// The writes to one session of one project, with what is known of each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Journal {
    /// The project's id. A session id is unique only within its project.
    pub(crate) project: ArcStr,
    /// The row's id, which changes when the session is deleted and made again.
    pub(crate) row: ArcStr,
    /// When that row was first seen. What landed before then was on another row.
    pub(super) row_since: Timestamp,
    /// Moves with every change of name and every authorization.
    pub(crate) revision: u64,
    /// In order of arrival.
    pub(crate) entries: Vec<Entry>,
    pub(super) last_read: LastRead,
    /// When the newest entry that was trimmed away began, so that an old copy does not restore it.
    pub(super) trimmed_until: Timestamp,
    /// When `audit` last read the transcript, which has no more to say until the session is active.
    pub(crate) audited: Timestamp,
    /// When an operator last erased it. No copy brings back what had happened by then.
    pub(crate) forgotten_at: Timestamp,
}

impl Journal {
    pub(crate) fn rightful(&self) -> Rightful<'_> {
        Rightful::of(&self.entries)
    }

    pub(crate) fn standing(&self) -> Standing<'_> {
        Standing {
            rightful: self.rightful(),
            row: &self.row,
            revision: self.revision,
        }
    }

    /// Whether this entry would give the rightful name, if it landed.
    pub(super) fn would_stand(&self, write: &Entry) -> bool {
        let mut entries = self.entries.clone();
        let entry = entries.iter_mut().find(|it| it.id == write.id);
        entry
            .into_iter()
            .for_each(|it| it.see(&write.name, it.began));
        Rightful::of(&entries).name() == write.name
    }

    /// The entries whose names the row could show now.
    pub(crate) fn candidates(&self) -> impl DoubleEndedIterator<Item = &Entry> + Clone {
        candidates(self.entries.iter(), self.last_read)
    }

    /// The writes that may yet land.
    pub(crate) fn unanswered(&self) -> impl Iterator<Item = &Entry> {
        self.candidates().filter(|entry| entry.is_unanswered())
    }

    /// Whether the row can only have the rightful name, unless a write has bypassed the gateway.
    pub(crate) fn is_settled(&self) -> bool {
        let name = self.rightful().name();
        (self.candidates()).all(|entry| !entry.is_unanswered() && entry.name == name)
    }

    /// Whether the row has, or may yet get, another name in place of a person's.
    pub(crate) fn is_contested(&self) -> bool {
        let rightful = self.rightful();
        rightful.is_chosen() && (self.candidates()).any(|entry| !entry.has_name(rightful.name()))
    }

    /// Whether a person's name is contested, or may have given way to an auto-title.
    pub(crate) fn is_at_risk(&self) -> bool {
        let mut questions = self.questions().into_iter();
        self.is_contested()
            || questions.any(|it| it.writer != Writer::Found && it.over_protected.is_some())
    }

    /// Whether a name is at risk, or could come to be.
    pub(crate) fn needs_watching(&self) -> bool {
        self.unanswered().next().is_some() || self.is_at_risk()
    }

    /// `time`, or else a time just after all that the journal has recorded.
    pub(crate) fn after(&self, time: Timestamp) -> Timestamp {
        time.max(self.latest().just_after())
    }

    /// When the journal last recorded anything.
    pub(crate) fn latest(&self) -> Timestamp {
        let times = self.entries.iter().map(Entry::time);
        times.fold(self.last_read.began.max(self.forgotten_at), Timestamp::max)
    }

    /// Adds a write that is about to be sent. Its authorization is spent from here on.
    pub(crate) fn admit(&mut self, entry: Entry) {
        self.revision += u64::from(entry.replaces.is_some());
        self.entries.push(entry);
        self.trim();
    }

    /// Records who wrote an entry.
    pub(super) fn prove(&mut self, id: u64, proof: Proof) {
        self.revise(|journal| {
            if let Some(entry) = journal.entry_mut(id) {
                entry.proof = entry.proof.or(Some(proof));
            }
        });
    }

    /// Makes a change, and moves the revision if the rightful name changes with it.
    pub(super) fn revise(&mut self, change: impl FnOnce(&mut Self)) {
        let (before, revision) = (self.rightful().entry, self.revision);
        let name = before.map(|it| it.name.clone()).unwrap_or_default();
        change(self);
        // An authorized write moved it when it was admitted.
        let is_new = |entry: &Entry| entry.name != name && entry.replaces.is_none();
        if self.revision == revision && self.rightful().entry.is_some_and(is_new) {
            self.revision += 1;
        }
    }

    /// Moves past every revision that may have been given out and then forgotten. No count of
    /// renames keeps up with the clock's milliseconds.
    pub(super) fn outrun_revisions(&mut self, now: Timestamp) {
        self.revision = now.as_millis().max(self.revision + 1);
    }

    pub(crate) fn entry(&self, id: u64) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| entry.id == id)
    }

    pub(super) fn entry_mut(&mut self, id: u64) -> Option<&mut Entry> {
        self.entries.iter_mut().rfind(|entry| entry.id == id)
    }

    pub(crate) fn contains(&self, id: u64) -> bool {
        self.entry(id).is_some()
    }

    pub(super) fn landed(&self) -> impl DoubleEndedIterator<Item = &Entry> + Clone {
        self.entries.iter().filter(|entry| entry.landed().is_some())
    }

    /// Erases every name. The writes that may yet land stay, known only by their digests.
    #[cfg(feature = "cli")]
    pub(crate) fn forget(&self, now: Timestamp) -> Self {
        let nameless = |entry: &Entry| Entry {
            name: ArcStr::new(),
            digest: (entry.digest).or_else(|| Some(super::name::Digest::of(&entry.name))),
            user: None,
            ..entry.clone()
        };
        Self {
            project: self.project.clone(),
            revision: self.revision,
            entries: self.unanswered().map(nameless).collect(),
            forgotten_at: self.after(now),
            ..Self::default()
        }
    }
}
