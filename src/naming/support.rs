//! What an operator's commands ask of a journal.

use super::entry::{Author, Entry, Proof, Writer};
use super::journal::Journal;
use super::name::Digest;
use super::observe::Row;
use super::provenance::Question;
use super::time::Timestamp;

impl Journal {
    /// A person's name that the row should have and does not.
    pub(crate) fn lost_name(&self, row: &Row) -> Option<&str> {
        let lost = self.rightful().lost.map(|entry| &*entry.name);
        let lost = lost.filter(|name| self.row == row.id && *name != row.name());
        lost.or(self.name_to_put_back(row))
    }

    /// What an audit asks. An agent that is not refused brings no authorization, even when asked.
    pub(crate) fn audit_questions(&self) -> Vec<Question> {
        let lost = self.rightful().lost.map(|entry| entry.id);
        let since_lost = self.landed().skip_while(|entry| Some(entry.id) != lost);
        let agents = since_lost
            .skip(1)
            .filter(|it| it.writer == Writer::Agent && it.proof.is_none());
        let mut questions = self.questions();
        questions.extend(agents.map(|entry| self.question(entry)));
        questions
    }

    /// The last name of a person's that was replaced. One that has been restored is given again,
    /// so that restoring twice does not go further back.
    pub(crate) fn name_to_restore(&self, row: &Row) -> Option<&str> {
        let is_persons = |entry: &&Entry| {
            let is_chosen = entry.author() != Author::Automatic || self.was_asked_for(entry);
            is_chosen && !entry.name.is_empty()
        };
        let is_shown = |entry: &&Entry| entry.name == row.name();
        let landed = self.entries.iter().rev().filter(|it| it.landed().is_some());
        let mut latest = landed.clone().take_while(is_shown);
        let put_back = latest.find(|it| it.writer == Writer::PutBack && !it.name.is_empty());
        let mut earlier = landed.skip_while(is_shown).filter(is_persons);
        let restored = put_back.or(earlier.clone().find(is_shown));
        let entry = restored.or(earlier.next());
        self.lost_name(row).or(entry.map(|entry| &*entry.name))
    }

    /// Whether a person had an agent replace their name with this one.
    fn was_asked_for(&self, entry: &Entry) -> bool {
        let is_in_transcript = entry.proof == Some(Proof::Renamed) && self.has_landed(entry);
        entry.replaces.is_some()
            || (is_in_transcript && self.question(entry).over_protected.is_some())
    }

    /// Whether an agent gave the name behind the back of a gateway that already knew the session.
    pub(crate) fn was_bypassed(&self) -> bool {
        let is_agents = |entry: &Entry| {
            use Proof::{Asked, Overwrote, Renamed};
            entry.writer == Writer::Found
                && matches!(entry.proof, Some(Renamed | Overwrote | Asked))
        };
        let mut landed = self.landed();
        landed.next_back().is_some_and(is_agents) && landed.next().is_some()
    }

    /// For a name that is not protected: the least revision at which a stamp in Agenta's own guard
    /// is the gateway's doing. An export gives a revision of at least its Unix milliseconds.
    pub(crate) fn wrong_stamp_from(&self) -> Option<u64> {
        let was_unproven = self.rightful().entry.filter(|entry| entry.proof.is_some());
        match self.left_the_stamp() {
            true => Some(0),
            false => was_unproven?.landed().map(Timestamp::as_millis),
        }
    }

    /// Erases every name. The writes that may yet land stay, known only by their digests.
    pub(crate) fn forget(&self, now: Timestamp) -> Self {
        let nameless = |entry: &Entry| Entry {
            name: Default::default(),
            digest: Some(entry.digest.unwrap_or(Digest::of(&entry.name))),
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

impl Entry {
    /// What an operator knows it by. Unlike its place, that stays as older entries are dropped.
    pub(crate) fn number(&self) -> u64 {
        self.id % 1_000_000
    }

    /// `None` if only its digest is known.
    pub(crate) fn known_name(&self) -> Option<&str> {
        self.digest.is_none().then_some(&self.name)
    }
}
