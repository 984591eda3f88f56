//! The writes to one session of one project.

use arcstr::ArcStr;
use serde::{Deserialize, Serialize};

use super::candidates::{LastRead, candidates};
use super::entry::{Answer, Author, Entry, Proof, Writer};
use super::history;
use super::provenance::Question;
use super::rule::{Rightful, Standing};
use super::time::Timestamp;

/// The writes to one session of one project, with what is known of each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Journal {
    /// The project's id. A session id is unique only within its project.
    pub(crate) project: ArcStr,
    /// The row's id, which changes when the session is hard-deleted and made again.
    pub(crate) row: ArcStr,
    /// When that row was first seen. What landed before is only history.
    pub(super) row_since: Timestamp,
    /// Moves with every change of name and every authorization.
    pub(crate) revision: u64,
    /// In order of arrival.
    pub(crate) entries: Vec<Entry>,
    pub(super) last_read: LastRead,
    /// When the newest entry that has been dropped began, so that an old copy does not restore it.
    pub(super) dropped_until: Timestamp,
    /// When `audit` last read the transcript, which has no more to say until the session is active.
    pub(crate) audited: Timestamp,
    /// When an operator last erased it. No copy brings back what had happened by then.
    pub(crate) forgotten_at: Timestamp,
}

impl Journal {
    /// The rule, folded over the entries that landed.
    pub(crate) fn rightful(&self) -> Rightful<'_> {
        Rightful::of(self.under_rule())
    }

    fn under_rule(&self) -> impl Iterator<Item = &Entry> + Clone {
        let entries = &self.entries[self.start_of_rule().unwrap_or(0)..];
        entries.iter().filter(|it| self.has_landed(it))
    }

    /// Nothing before a person's write bears on the rule. Where no entry can protect a name,
    /// nothing before the last change of name does.
    fn start_of_rule(&self) -> Option<usize> {
        let counts = |it: &Entry| self.has_landed(it) && it.writer != Writer::PutBack;
        let may_protect = |it: &Entry| it.author() != Author::Automatic || it.replaces.is_some();
        let mut entries = self.entries.iter();
        if entries.clone().rev().any(may_protect) {
            return entries.rposition(|it| counts(it) && it.author() == Author::Person);
        }
        let last = entries.rfind(|it| counts(it))?;
        entries.rposition(|it| counts(it) && it.name != last.name)
    }

    pub(crate) fn standing(&self) -> Standing<'_> {
        Standing {
            rightful: self.rightful(),
            row: &self.row,
            revision: self.revision,
        }
    }

    /// The entries whose names the row could show now.
    pub(crate) fn candidates(&self) -> impl DoubleEndedIterator<Item = &Entry> + Clone {
        candidates(self.current(), self.last_read)
    }

    /// The writes that may yet land.
    pub(crate) fn unanswered(&self) -> impl Iterator<Item = &Entry> {
        self.candidates().filter(|entry| entry.is_unanswered())
    }

    /// Whether the row can only have the rightful name, short of a write that went round the gateway.
    pub(crate) fn is_settled(&self) -> bool {
        let name = self.rightful().name();
        (self.candidates()).all(|entry| !entry.is_unanswered() && entry.name == name)
    }

    /// Whether a person's name has a rival that the row has, or may yet get.
    pub(crate) fn is_contested(&self) -> bool {
        let rightful = self.rightful();
        rightful.is_persons() && (self.candidates()).any(|entry| !entry.has_name(rightful.name()))
    }

    /// Whether a person's name is contested, or may have given way to an auto-title.
    pub(crate) fn is_at_risk(&self) -> bool {
        let displaces = |it: &Question| it.writer != Writer::Found && it.over_protected.is_some();
        self.is_contested() || self.questions().iter().any(displaces)
    }

    /// Whether a name is at risk, or could come to be.
    pub(crate) fn needs_watching(&self) -> bool {
        self.unanswered().next().is_some() || self.is_at_risk()
    }

    /// The names over which Agenta's own guard may be overruled for this write: only with an
    /// authorization, or where the stamp is the gateway's doing.
    pub(crate) fn overrulable(&self, write: &Entry) -> Vec<ArcStr> {
        let may_overrule = write.replaces.is_some() || self.left_the_stamp();
        let shown = self
            .candidates()
            .filter(|it| may_overrule && it.landed().is_some());
        shown.map(|entry| entry.name.clone()).collect()
    }

    /// Whether a stamp in Agenta's own guard is the gateway's doing: it sent a write that leaves
    /// one, and has seen every name since.
    pub(crate) fn left_the_stamp(&self) -> bool {
        let last = (self.current().rev())
            .filter(|entry| entry.answer != Answer::Rejected)
            .find(|entry| entry.stamps || entry.writer == Writer::Found);
        last.is_some_and(|entry| entry.stamps)
    }

    /// What the transcript could say that would matter.
    pub(crate) fn questions(&self) -> Vec<Question> {
        let landed = self.landed().rev();
        let open = landed.take_while(|entry| entry.author() != Author::Person);
        let unproven = open.filter(|entry| entry.needs_proof());
        unproven.map(|entry| self.question(entry)).collect()
    }

    /// Asks who wrote this entry, or would if it came next.
    pub(crate) fn question(&self, entry: &Entry) -> Question {
        let before = Rightful::of(self.landed().take_while(|it| it.id != entry.id));
        // A transcript outlives a hard delete, so its first message may be another session's.
        let was_recreated = self.entries.len() > self.current().count();
        let over_a_clear = was_recreated || before.entry.is_some_and(|it| it.name.is_empty());
        let over_protected = before.entry.filter(|_| before.is_protected());
        // A lost name is given up only at a person's request, just as a protected one is.
        let is_browsers = matches!(entry.writer, Writer::Browser { .. });
        let over_protected = over_protected.or(before.lost.filter(|_| !is_browsers));
        let mut question = Question::new(entry, over_protected.map(|it| it.began), over_a_clear);
        let mut later = self.entries.iter().skip_while(|it| it.id != entry.id);
        question.was_repeated = later.any(|it| it.writer == Writer::Agent && it.name == entry.name);
        question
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
        self.drop_old_entries();
    }

    /// Records what the transcript has shown.
    pub(crate) fn prove(&mut self, id: u64, proof: Proof) {
        self.revise(|journal| {
            if let Some(entry) = journal.entry_mut(id) {
                entry.proof = entry.proof.max(Some(proof));
            }
        });
    }

    /// Makes a change, and moves the revision if the rightful name changes with it, or turns out to
    /// have been another for a time.
    pub(super) fn revise(&mut self, change: impl FnOnce(&mut Self)) {
        let (before, revision) = (self.rightful().entry, self.revision);
        let name = before.map(|it| it.name.clone()).unwrap_or_default();
        let renames = |journal: &Self| {
            let is_rename = |it: &&Entry| it.author() != Author::Automatic && it.name != name;
            journal.landed().filter(is_rename).count()
        };
        let earlier_renames = renames(self);
        change(self);
        // An authorized write moved it when it was admitted.
        let is_new = |entry: &Entry| entry.name != name && entry.replaces.is_none();
        let has_changed =
            self.rightful().entry.is_some_and(is_new) || renames(self) > earlier_renames;
        if self.revision == revision && has_changed {
            self.revision += 1;
        }
    }

    /// Moves past every revision that may have been given out and then forgotten.
    pub(super) fn outrun_revisions(&mut self, now: Timestamp) {
        self.revision = now.as_millis().max(self.revision + 1);
    }

    pub(super) fn drop_old_entries(&mut self) {
        let doubles = self.candidates().filter_map(|it| it.double(self.current()));
        let mut needed = history::turning_points(Rightful::steps(self.under_rule()));
        needed.extend(doubles.map(|entry| entry.id));
        let candidates: Vec<u64> = self.candidates().map(|entry| entry.id).collect();
        let dropped = history::shorten(&mut self.entries, &needed, &candidates);
        self.dropped_until = self.dropped_until.max(dropped);
    }

    pub(super) fn entry_mut(&mut self, id: u64) -> Option<&mut Entry> {
        self.entries.iter_mut().rfind(|entry| entry.id == id)
    }

    pub(crate) fn contains(&self, id: u64) -> bool {
        self.entries.iter().rev().any(|entry| entry.id == id)
    }

    /// The entries that concern the present row.
    pub(super) fn current(&self) -> impl DoubleEndedIterator<Item = &Entry> + Clone {
        let entries = self.entries.iter();
        entries.filter(|entry| entry.landed().unwrap_or(Timestamp::NEVER) >= self.row_since)
    }

    pub(super) fn landed(&self) -> impl DoubleEndedIterator<Item = &Entry> + Clone {
        self.entries.iter().filter(|entry| self.has_landed(entry))
    }

    /// Whether the entry landed on the present row.
    pub(super) fn has_landed(&self, entry: &Entry) -> bool {
        entry.landed() >= Some(self.row_since)
    }
}
