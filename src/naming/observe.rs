//! What a journal learns from the row, and when the row must be repaired.

use arcstr::ArcStr;
use uuid::Uuid;

use super::candidates::LastRead;
use super::entry::{Answer, Author, Entry, Proof, Writer};
use super::journal::Journal;
use super::name::Digest;
use super::rule::Rightful;
use super::time::Timestamp;

/// A session as the API shows it: the truth about its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Row {
    /// Changes when the session is hard-deleted and made again.
    pub(crate) id: ArcStr,
    /// The project that the caller's credential stands for.
    pub(crate) project: ArcStr,
    /// Trimmed. `None` until the session is first named.
    pub(crate) name: Option<ArcStr>,
    /// Who changed the row last. Only in the answer to a write does that say who named it.
    pub(crate) user: Option<Uuid>,
}

impl Row {
    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }
}

/// What a read showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Finding {
    /// A name that the journal explains, or the first that it has heard of.
    Expected,
    /// A recorded name was replaced by a write that the gateway never saw.
    Unseen,
    /// Nothing: too much has happened since the read began.
    Outdated,
}

impl Journal {
    /// Whether the row is just as the journal says, so that a read of any age can be believed.
    pub(crate) fn agrees_with(&self, row: &Row) -> bool {
        self.row == row.id && self.rightful().name() == row.name() && self.is_settled()
    }

    /// Whether a read of any age has nothing to add to the history.
    pub(crate) fn has_heard_of(&self, row: &Row) -> bool {
        row.name.is_none() || self.entries.iter().any(|entry| entry.has_name(row.name()))
    }

    /// Takes in a read that `began` after the copy `before` was loaded, and before this one was.
    pub(crate) fn observe(
        &mut self,
        row: &Row,
        before: &Self,
        began: Timestamp,
        now: Timestamp,
    ) -> Finding {
        let was_overrun = self.dropped_until > before.latest()
            || before.candidates().any(|entry| !self.contains(entry.id));
        if was_overrun || !self.meet_row(&row.id, began, began) {
            return Finding::Outdated;
        }
        let had_name = !self.rightful().name().is_empty();
        if let Some(name) = &row.name {
            let Some(id) = self.explanation(name, before) else {
                self.find(name, None, began, now);
                return if had_name {
                    Finding::Unseen
                } else {
                    Finding::Expected
                };
            };
            self.revise(|journal| {
                if let Some(entry) = journal.entry_mut(id) {
                    entry.see(name, now);
                }
            });
        }
        let showed = row.name.as_deref().map(Digest::of);
        // Only a read that rules something out is worth a write to the store.
        let (earlier, candidates) = (self.last_read, self.candidates().count());
        self.last_read = earlier.max(LastRead { began, showed });
        if self.candidates().count() == candidates {
            self.last_read = earlier;
        }
        Finding::Expected
    }

    /// Takes in a `read` from before a write that `began` then, and that the store heard of only
    /// afterwards. If the journal goes back no further, nothing else knows what was replaced.
    pub(crate) fn inherit(&mut self, row: &Row, read: Timestamp, began: Timestamp) {
        let is_first = self.entries.iter().all(|entry| entry.began >= began);
        let (read, seen) = (read.min(began.just_before()), began.just_before());
        if is_first && !row.name().is_empty() && self.meet_row(&row.id, read, read) {
            self.find(row.name(), None, read, seen);
        }
    }

    /// Takes in Agenta's own refusal of a write that `began` then: a person controls the row's name.
    pub(crate) fn observe_stamp(&mut self, name: &str, began: Timestamp, now: Timestamp) {
        let rightful = self.rightful();
        let is_known = rightful.is_certain && rightful.name() == name;
        // The gateway knows its own late writes, and the stamps that they left, better than the API.
        let is_own = |it: &Entry| it.has_name(name) && (it.stamps || self.left_the_stamp());
        if !is_known && !self.candidates().any(is_own) {
            self.find(name, Some(Proof::Stamped), began, now);
        }
    }

    /// The one repair: the person's name to put back, if a known write has replaced it in the row.
    pub(crate) fn name_to_put_back(&self, row: &Row) -> Option<&str> {
        let rightful = self.rightful();
        let is_wrong = self.row == row.id && rightful.is_persons() && rightful.name() != row.name();
        let still_shows = |entry: &Entry| entry.landed().is_some() && entry.name == row.name();
        (is_wrong && self.candidates().any(still_shows)).then(|| rightful.name())
    }

    /// The entry that put this name in the row: one that has landed, or else one that the rule
    /// allows, or else a person's.
    fn explanation(&self, name: &str, before: &Self) -> Option<u64> {
        // Two reads that overlap do not show which name came first, so a later one decides.
        let has_found_another = (self.rightful().entry)
            .is_some_and(|entry| entry.writer == Writer::Found && entry.name != name);
        let could_show = |entry: &&Entry| {
            let was_candidate = before.candidates().any(|it| it.id == entry.id);
            entry.answer != Answer::Rejected && (was_candidate || !before.contains(entry.id))
        };
        // With nothing else to go by, an agent's write may only have repeated a person's name.
        let is_blank = self.rightful().entry.is_none() && self.row_since > before.latest();
        let is_allowed = |entry: &Entry| {
            let landed = (self.current()).filter(|it| it.landed().is_some() || it.id == entry.id);
            let rightful = Rightful::of(landed).entry;
            rightful.is_some_and(|it| it.id == entry.id || it.name == name)
        };
        let is_persons = |entry: &Entry| entry.author() != Author::Automatic;
        (self.current())
            .filter(|entry| entry.has_name(name))
            .filter(could_show)
            .filter(|entry| entry.writer != Writer::Found || !has_found_another)
            .filter(|entry| !is_blank || is_persons(entry) || entry.digest.is_none())
            .max_by_key(|entry| {
                (
                    entry.landed().is_some(),
                    is_allowed(entry),
                    is_persons(entry),
                )
            })
            .map(|entry| entry.id)
    }

    fn find(&mut self, name: &str, proof: Option<Proof>, began: Timestamp, now: Timestamp) {
        let mut entry = Entry::new(Writer::Found, name);
        (entry.proof, entry.began, entry.answer) = (proof, began, Answer::Seen(now));
        self.add(vec![entry], None, now);
    }
}
