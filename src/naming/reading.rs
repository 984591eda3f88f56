//! What a journal learns from a read of the row, and when a name must be put back.

use arcstr::ArcStr;
use uuid::Uuid;

use super::candidates::LastRead;
use super::entry::{Entry, Proof, Status, Writer};
use super::journal::Journal;
use super::name::Digest;
use super::time::Timestamp;

/// A session as the API shows it: the truth about its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Row {
    /// Changes when the session is deleted and made again.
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
    /// A write that bypassed the gateway has changed the name.
    Bypassed,
    /// Nothing: too much has happened since the read began.
    Outdated,
}

impl Journal {
    /// Whether the row is just as the journal says, so that a read of any age can be believed.
    pub(crate) fn agrees_with(&self, row: &Row) -> bool {
        self.row == row.id && self.rightful().name() == row.name() && self.is_settled()
    }

    /// Whether a read of any age has no name to add to the journal.
    pub(crate) fn has_heard_of(&self, row: &Row) -> bool {
        let has_it = |entry: &Entry| !entry.is_void() && entry.has_name(row.name());
        self.row == row.id && (row.name.is_none() || self.entries.iter().any(has_it))
    }

    /// Takes in a read that `began` after the copy `before` was loaded, and ended before this one was.
    /// Between them, the two copies know of every write that the read could have shown.
    pub(crate) fn take_in_read(
        &mut self,
        row: &Row,
        before: &Self,
        began: Timestamp,
        now: Timestamp,
    ) -> Finding {
        let was_trimmed = self.trimmed_until > before.latest()
            || before.candidates().any(|entry| !self.contains(entry.id));
        if was_trimmed || !self.meet_row(&row.id, began, began) {
            return Finding::Outdated;
        }
        if let Some(name) = &row.name {
            let Some(id) = self.explanation(name, before) else {
                let had_name = !self.rightful().name().is_empty();
                self.find(name, None, began, now);
                return if had_name {
                    Finding::Bypassed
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
        // Only a read that rules a candidate out is worth a write to the store.
        let (earlier, candidates) = (self.last_read, self.candidates().count());
        self.last_read = earlier.max(LastRead { began, showed });
        if self.candidates().count() == candidates {
            self.last_read = earlier;
        }
        Finding::Expected
    }

    /// Takes in the `read` that came before a write which `began` during an outage. If the journal
    /// goes back no further than that write, only the read knows which name it replaced.
    pub(crate) fn inherit(&mut self, row: &Row, read: Timestamp, began: Timestamp) {
        let is_first = self.entries.iter().all(|entry| entry.began >= began);
        let (read, seen) = (read.min(began.just_before()), began.just_before());
        if is_first && !row.name().is_empty() && self.meet_row(&row.id, read, read) {
            self.find(row.name(), None, read, seen);
        }
    }

    /// The person's name, if the row shows that a known write has landed on top of it.
    pub(crate) fn name_to_put_back(&self, row: &Row) -> Option<&str> {
        let rightful = self.rightful();
        let is_wrong = self.row == row.id && rightful.is_chosen() && rightful.name() != row.name();
        let is_shown = |entry: &Entry| entry.landed().is_some() && entry.name == row.name();
        (is_wrong && self.candidates().any(is_shown)).then(|| rightful.name())
    }

    /// The entry that put this name in the row.
    fn explanation(&self, name: &str, before: &Self) -> Option<u64> {
        let rightful = self.rightful().entry;
        let could_show = |entry: &&Entry| {
            let was_candidate = before.candidates().any(|it| it.id == entry.id);
            !entry.is_void() && (was_candidate || !before.contains(entry.id))
        };
        // Two reads that overlap do not show which of their names came first. If the row shows the
        // one that was put first, it is found again and so goes last.
        let has_found_another =
            rightful.is_some_and(|it| it.writer == Writer::Found && it.name != name);
        // After `forget`, an agent's nameless write may only have repeated a person's name.
        let is_blank = rightful.is_none() && self.row_since > before.latest();
        let is_doubtful = |it: &Entry| is_blank && it.digest.is_some() && !it.is_claim();
        (self.entries.iter())
            .filter(|entry| entry.has_name(name))
            .filter(could_show)
            .filter(|entry| !(entry.writer == Writer::Found && has_found_another))
            .filter(|entry| !is_doubtful(entry))
            // Of several, take the one that leaves the name standing.
            .max_by_key(|it| (it.landed().is_some(), self.would_stand(it), it.is_claim()))
            .map(|entry| entry.id)
    }

    pub(super) fn find(
        &mut self,
        name: &str,
        proof: Option<Proof>,
        began: Timestamp,
        now: Timestamp,
    ) {
        let mut entry = Entry::new(Writer::Found, name);
        (entry.proof, entry.began, entry.status) = (proof, began, Status::Seen(now));
        self.add(vec![entry], None, now);
    }
}
