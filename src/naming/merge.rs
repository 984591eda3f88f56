//! What a journal learns from another copy of itself, and from a sender about its own write.
//!
//! A gateway holds a copy while it watches a session, and a dump is one too. Entries merge by their
//! ids, so merging the same copy again changes nothing.

use super::candidates::{LastRead, candidates};
use super::entry::{Author, Entry, Proof, Status, Writer};
use super::journal::Journal;
use super::time::Timestamp;

impl Journal {
    /// Takes in all that another copy knows: the store may have lost it, or never had it.
    pub(crate) fn merge(&mut self, other: &Self, now: Timestamp) {
        self.revise(|journal| {
            if !other.row.is_empty() {
                journal.meet_row(&other.row, other.row_since, other.row_since);
            }
            // A journal leaves the store once all its writes are turned down, so a copy that has only
            // writes in flight must not bring it back. Their senders store them again if need be.
            let is_pending = |it: &Entry| it.is_void() || matches!(it.status, Status::InFlight(_));
            let has_news = !other.entries.iter().all(is_pending);
            let mut missing = Vec::new();
            for entry in &other.entries {
                if !journal.absorb(entry) && has_news && !journal.has_moved_on_from(entry) {
                    missing.push(entry.clone());
                }
            }
            journal.last_read = journal.last_read.max(other.last_read);
            journal.trimmed_until = journal.trimmed_until.max(other.trimmed_until);
            journal.audited = journal.audited.max(other.audited);
            journal.add(missing, Some(other), now);
        });
    }

    /// Takes in what a sender knows of its write, and the id of the row in the API's answer.
    pub(crate) fn record(&mut self, entry: &Entry, row: Option<&str>, now: Timestamp) {
        let is_rename =
            entry.is_claim() && entry.landed().is_some() && entry.name != self.rightful().name();
        let revision = self.revision;
        self.revise(|journal| {
            let mut entry = entry.clone();
            let shown = row.zip(entry.landed());
            if shown.is_some_and(|(row, landed)| !journal.meet_row(row, entry.began, landed)) {
                // It landed on a row that has been deleted since.
                (entry.status, entry.name) = (Status::Rejected, Default::default());
            }
            let missing = (!journal.absorb(&entry)).then_some(entry);
            journal.add(Vec::from_iter(missing), None, now);
        });
        // A person's rename outdates an authorization, even if a later write has overtaken it.
        self.revision = self.revision.max(revision + u64::from(is_rename));
    }

    /// Takes in another account of an entry. False if the journal lacks it, and has not erased it.
    fn absorb(&mut self, other: &Entry) -> bool {
        let is_erased = other.time() < self.forgotten_at;
        is_erased || (self.entry_mut(other.id).map(|it| it.absorb(other))).is_some()
    }

    /// Whether an entry that the journal lacks is one that it has had, and let go.
    fn has_moved_on_from(&self, entry: &Entry) -> bool {
        // Format 1 keeps only the present state, so any other entry from that format is older.
        let is_outdated = entry.is_migrated() && self.landed().any(Entry::is_migrated);
        // A person's last write is never trimmed, so the store must have lost it.
        let is_persons = |it: &Entry| {
            it.author() == Author::Person && it.writer != Writer::Found && it.landed().is_some()
        };
        let is_persons_last = is_persons(entry)
            && !(self.entries.iter()).any(|it| is_persons(it) && it.began > entry.began);
        let is_trimmed = entry.began <= self.trimmed_until && !is_persons_last;
        is_outdated || is_trimmed || entry.is_on_row_before(self.row_since)
    }

    /// Notes the row that a call showed. The call began at `asked`, and the row's entries count from
    /// `since`. False if the journal has met a newer row meanwhile.
    pub(super) fn meet_row(&mut self, row: &str, asked: Timestamp, since: Timestamp) -> bool {
        if self.row == row {
            self.row_since = self.row_since.min(since);
        } else if asked >= self.row_since {
            if !self.row.is_empty() {
                // The session was made again under its id, so no old authorization may work.
                self.outrun_revisions(since);
            }
            (self.row, self.row_since) = (row.into(), since);
            self.erase_earlier_rows();
        }
        self.row == row
    }

    /// Unanswered writes stay, since they can land on the new row.
    pub(super) fn erase_earlier_rows(&mut self) {
        self.entries
            .retain(|it| !it.is_on_row_before(self.row_since));
    }

    /// Adds entries that the journal lacked, which came `from` a copy or else from a sender or a read,
    /// and puts all in order.
    pub(super) fn add(&mut self, missing: Vec<Entry>, from: Option<&Self>, now: Timestamp) {
        let added: Vec<u64> = missing.iter().map(|entry| entry.id).collect();
        for entry in missing {
            // Two entries can have the same time. Put a restored one first, so that every copy of the
            // journal trims the same entry.
            let is_restored = entry.began <= self.trimmed_until;
            let place = if is_restored { 0 } else { self.entries.len() };
            self.entries.insert(place, entry);
        }
        if !added.is_empty() {
            self.explain_found_names(|found, write| match added.contains(&found) {
                true => from.is_some_and(|finder| !finder.contains(write)),
                false => added.contains(&write),
            });
        }
        self.redirect_authorizations();
        self.sort();
        if !added.is_empty() {
            self.trim();
        }
        // Whoever knew of these entries may have given out later revisions.
        if (self.entries.iter()).any(|it| added.contains(&it.id) && !it.is_void()) {
            self.revision = self.revision.max(from.map_or(0, |other| other.revision));
            self.outrun_revisions(now);
        }
    }

    /// A name is found when no known write explains it. After an outage the journal may hear of one
    /// that does, which then takes the found entry's place. `was_unknown` says whether a found
    /// entry's reader had yet to hear of a write.
    fn explain_found_names(&mut self, was_unknown: impl Fn(u64, u64) -> bool) {
        let is_open = |it: &&Entry| it.writer == Writer::Found && it.proof != Some(Proof::Stamped);
        let mut found: Vec<Entry> = self.landed().filter(is_open).cloned().collect();
        found.sort_by_key(|it| (it.began, it.id));
        for found in found {
            let seen = found.time();
            let earlier = (self.entries.iter()).filter(|it| it.id != found.id && it.began <= seen);
            let write = candidates(earlier, LastRead::default())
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
                    entry.status = Status::ExplainedBy(write);
                }
            }
        }
    }

    /// An authorization for a found name is for the write that has turned out to explain it.
    fn redirect_authorizations(&mut self) {
        for at in 0..self.entries.len() {
            let Status::ExplainedBy(write) = self.entries[at].status else {
                continue;
            };
            let found = self.entries[at].id;
            for entry in &mut self.entries {
                if entry.replaces == Some(found) {
                    entry.replaces = Some(write);
                }
                if entry.status == Status::ExplainedBy(found) {
                    entry.status = Status::ExplainedBy(write);
                }
            }
        }
    }

    /// Writes go in their order of arrival. Nobody saw a found name arrive, so it goes after all that
    /// had landed before its read, and ahead of what was still unanswered.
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

impl Entry {
    /// Whether it ended before the present row was first seen, at `row_since`.
    fn is_on_row_before(&self, row_since: Timestamp) -> bool {
        !self.is_unanswered() && self.status != Status::Rejected && self.time() < row_since
    }
}
