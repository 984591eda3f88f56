//! What a journal learns from another copy of itself, and from a sender about its own write.

use super::candidates::candidates;
use super::entry::{Answer, Author, Entry, Proof, Writer};
use super::journal::Journal;
use super::time::Timestamp;

impl Journal {
    /// Takes in all that another copy knows: the store may have forgotten it, or never heard.
    pub(crate) fn merge(&mut self, other: &Self, now: Timestamp) {
        self.revise(|journal| {
            let mut added = Vec::new();
            for entry in &other.entries {
                if !journal.absorb(entry) && !journal.is_past(entry) {
                    added.push(entry.clone());
                }
            }
            if !other.row.is_empty() {
                journal.meet_row(&other.row, other.row_since, other.row_since);
            }
            journal.last_read = journal.last_read.max(other.last_read);
            journal.dropped_until = journal.dropped_until.max(other.dropped_until);
            journal.audited = journal.audited.max(other.audited);
            journal.follow_voided_entries();
            journal.add(added, Some(other), now);
            journal.sort();
        });
    }

    /// Takes in what a sender knows of its write, and the id of the row in the API's answer.
    pub(crate) fn record(&mut self, entry: &Entry, row: Option<&str>, now: Timestamp) {
        self.revise(|journal| {
            let mut entry = entry.clone();
            let shown = row.zip(entry.landed());
            if shown.is_some_and(|(row, landed)| !journal.meet_row(row, entry.began, landed)) {
                // It landed on a row that has been deleted since.
                entry.answer = Answer::Rejected;
            }
            if !journal.absorb(&entry) {
                journal.add(vec![entry], None, now);
            }
            // The answer may show that it had landed before a name was found.
            journal.sort();
        });
    }

    /// Takes in another account of an entry. False if the journal lacks it, and has not erased it.
    fn absorb(&mut self, other: &Entry) -> bool {
        let is_erased = other.time() < self.forgotten_at;
        is_erased || (self.entry_mut(other.id).map(|it| it.absorb(other))).is_some()
    }

    /// Whether an entry that the journal lacks may be one that it has had, and moved on from.
    fn is_past(&self, entry: &Entry) -> bool {
        // Format 1 keeps no history, so any other record or doubt of its is an older one.
        let is_record = |it: &Entry| it.is_migrated() && it.landed().is_some();
        if entry.is_migrated() && self.entries.iter().any(is_record) {
            return true;
        }
        // An older write of a person's changes nothing, but a lost store needs it back.
        let is_persons = entry.author() == Author::Person && entry.writer != Writer::Found;
        let is_safe = entry
            .landed()
            .is_some_and(|at| is_persons || at < self.row_since);
        entry.began <= self.dropped_until && !is_safe
    }

    /// Notes a row that was `asked` for at one time, and whose entries count `since` another.
    /// False if the journal has met a newer row meanwhile.
    pub(super) fn meet_row(&mut self, row: &str, asked: Timestamp, since: Timestamp) -> bool {
        if self.row == row {
            self.row_since = self.row_since.min(since);
        } else if asked >= self.row_since {
            (self.row, self.row_since) = (row.into(), since);
        }
        self.row == row
    }

    /// Puts entries that the journal lacked in their places.
    pub(super) fn add(&mut self, added: Vec<Entry>, from: Option<&Self>, now: Timestamp) {
        if added.is_empty() {
            return;
        }
        let ids: Vec<u64> = added.iter().map(|entry| entry.id).collect();
        // One that was dropped goes ahead of its equals, or two copies could drop each other's for ever.
        let (old, new): (Vec<_>, Vec<_>) = added
            .into_iter()
            .partition(|it| it.began <= self.dropped_until);
        self.entries.splice(..0, old);
        self.entries.extend(new);
        // A name counts as found only if its finder knew of no write that explains it.
        self.explain_found_names(|found, write| match ids.contains(&found) {
            true => from.is_some_and(|finder| !finder.contains(write)),
            false => ids.contains(&write),
        });
        self.sort();
        self.drop_old_entries();
        let matters = |entry: &Entry| ids.contains(&entry.id) && entry.answer != Answer::Rejected;
        if self.entries.iter().any(matters) {
            self.revision = self.revision.max(from.map_or(0, |other| other.revision));
            self.outrun_revisions(now);
        }
    }

    /// Voids each found entry that an earlier one, or a write, turns out to explain. It stays in the
    /// journal, so that another copy cannot bring it back.
    fn explain_found_names(&mut self, was_unknown: impl Fn(u64, u64) -> bool) {
        let is_open = |it: &&Entry| {
            it.writer == Writer::Found && it.landed().is_some() && it.proof != Some(Proof::Stamped)
        };
        let mut found: Vec<Entry> = self.entries.iter().filter(is_open).cloned().collect();
        found.sort_by_key(|it| (it.began, it.id));
        for found in found {
            let seen = found.landed().unwrap_or_default();
            let earlier = (self.current()).filter(|it| it.id != found.id && it.began <= seen);
            let write = candidates(earlier, Default::default())
                .filter(|it| it.has_name(&found.name) && was_unknown(found.id, it.id))
                .max_by_key(|it| (it.landed().is_some(), it.writer != Writer::Found));
            // Of two reads that found one name, the first stays.
            let is_first = |it: &&Entry| {
                it.writer != Writer::Found || (it.began, it.id) < (found.began, found.id)
            };
            let Some(write) = write.filter(is_first).map(|it| it.id) else {
                continue;
            };
            for entry in &mut self.entries {
                if entry.id == write {
                    entry.see(&found.name, seen);
                } else if entry.id == found.id {
                    (entry.answer, entry.replaces) = (Answer::Rejected, Some(write));
                }
            }
        }
        self.follow_voided_entries();
    }

    /// An authorization for a voided entry, from any copy, is for the one that explains it.
    fn follow_voided_entries(&mut self) {
        for at in 0..self.entries.len() {
            let void = &self.entries[at];
            if void.writer == Writer::Found && void.answer == Answer::Rejected {
                let (id, explanation) = (Some(void.id), void.replaces);
                let links = self.entries.iter_mut().map(|entry| &mut entry.replaces);
                (links.filter(|link| **link == id)).for_each(|link| *link = explanation);
            }
        }
    }

    /// Writes go in their order of arrival. A found name goes after all that had landed before its
    /// read, and ahead of what was still unanswered.
    fn sort(&mut self) {
        self.entries.sort_by_key(|entry| entry.began);
        let is_found = |entry: &mut Entry| entry.writer == Writer::Found;
        let found: Vec<Entry> = self.entries.extract_if(.., is_found).collect();
        for entry in found {
            let precedes = |it: &Entry| {
                it.writer == Writer::Found || it.landed().is_some_and(|at| at < entry.began)
            };
            let place = self.entries.iter().rposition(precedes);
            self.entries.insert(place.map_or(0, |at| at + 1), entry);
        }
    }
}
