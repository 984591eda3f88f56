//! What an operator's commands may conclude about a person's name that the row no longer has.

use super::entry::{Entry, Proof, Writer};
use super::journal::Journal;
use super::name::Digest;
use super::provenance::CLOCK_SKEW;
use super::reading::Row;
use super::title::TITLE_LENGTH;
use super::transcript::{CallResult, Transcript};

impl Journal {
    /// The entry with the person's name, if the row has an automatic one in its place: because a
    /// write landed late, or because the gateway could not stop one.
    pub(crate) fn displaced(&self, row: &Row) -> Option<&Entry> {
        let rightful = self.rightful();
        let is_late = self.name_to_put_back(row).is_some();
        let is_replaced = self.row == row.id && rightful.replaced().is_some();
        (rightful.chosen).filter(|it| (is_late || is_replaced) && it.name != row.name())
    }

    /// That entry, if a person is known to have chosen its name.
    pub(crate) fn restorable(&self, row: &Row) -> Option<&Entry> {
        // An agent that bypassed the gateway may have replayed an authorization that nobody checked.
        let is_known = |it: &&Entry| self.rightful().is_proven && it.proof != Some(Proof::Asked);
        self.displaced(row).filter(is_known)
    }

    /// Whether the displaced name is lost: the facts show that nobody asked for the row's.
    pub(crate) fn has_lost_a_name(&self, row: &Row, transcript: &Transcript) -> bool {
        let rightful = self.rightful();
        let is_auto_title = |it: &Entry| {
            let is_title = it.writer == Writer::AutoTitle || it.proof == Some(Proof::Title);
            is_title && it.writer != Writer::Found && it.name == row.name()
        };
        let was_parked = rightful.renamed_at().is_some_and(|renamed_at| {
            let last = (transcript.ended.iter()).rfind(|it| it.result == CallResult::Ran);
            last.filter(|it| transcript.is_whole && it.call.name == Digest::of(row.name()))
                .and_then(|it| Some(it.first_called?..it.at))
                .is_some_and(|parked| parked.contains(&renamed_at))
        });
        let is_replaced_unasked = was_parked || rightful.replaced_by.is_some_and(is_auto_title);
        self.name_to_put_back(row).is_some()
            || (self.restorable(row).is_some() && is_replaced_unasked)
    }

    /// The start of the person's last message before the session got its present name.
    pub(crate) fn message_before_rename(&self, transcript: &Transcript) -> Option<String> {
        let rightful = self.rightful();
        let is_present = |it: &&Entry| it.name == rightful.name();
        let began = self.landed().rev().take_while(is_present).last()?.began;
        // A name can be found long after it was written, so the agent's own record is the better time.
        let name = Digest::of(rightful.name());
        let mut renames = (transcript.ended.iter()).filter(|it| it.result == CallResult::Ran);
        let rename = renames.rfind(|it| it.call.name == name && it.at <= began + CLOCK_SKEW);
        let changed_at = match rightful.entry?.writer {
            Writer::Found => rename.map_or(began, |it| it.at),
            _ => began,
        };
        let message = (transcript.messages.iter()).rfind(|it| it.at <= changed_at)?;
        Some(message.texts.last()?.chars().take(TITLE_LENGTH).collect())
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
}

impl Entry {
    /// What an operator knows it by. Unlike its place, that stays as the journal is trimmed.
    pub(crate) fn number(&self) -> u64 {
        self.id % 1_000_000
    }

    /// `None` if the name was erased, or the API turned it down.
    pub(crate) fn known_name(&self) -> Option<&str> {
        (self.digest.is_none() && !self.is_void()).then_some(&self.name)
    }
}
