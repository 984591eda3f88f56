//! The stamp, with which Agenta's own guard marks a name as a person's.
//!
//! That guard takes an unmarked write for a person's, and a legacy replica clears a name without
//! lifting the stamp. So a stamp can be the gateway's own doing. No other is ever overruled.

use super::entry::{Entry, Proof, Writer};
use super::journal::Journal;
use super::time::Timestamp;

impl Journal {
    /// Whether any stamp is the gateway's doing: it sent a write that leaves one, and has seen every
    /// name since.
    pub(super) fn left_the_stamp(&self) -> bool {
        let mut entries = self.entries.iter().filter(|entry| !entry.is_void());
        let last = entries.rfind(|entry| entry.stamps || entry.writer == Writer::Found);
        last.is_some_and(|entry| entry.stamps)
    }

    /// Whether a write that Agenta refused, so as to keep the name `kept`, may be sent again over it.
    pub(crate) fn may_overrule(&self, write: &Entry, kept: &str) -> bool {
        // A person may have pinned that very name while the write was on its way.
        let mut later = self.entries.iter().rev().take_while(|it| it.id != write.id);
        let is_overtaken = later.any(|it| it.is_claim() && !it.is_void());
        let is_known = (self.candidates()).any(|it| it.landed().is_some() && it.name == kept);
        (write.replaces.is_some() || self.left_the_stamp())
            && is_known
            && !is_overtaken
            && self.would_stand(write)
    }

    /// Takes in Agenta's refusal of a write that `began` then: a person controls the name `kept`.
    pub(crate) fn learn_of_stamp(&mut self, kept: &str, began: Timestamp, now: Timestamp) {
        let rightful = self.rightful();
        let is_known = rightful.is_certain() && rightful.name() == kept;
        // The gateway knows its own late writes, and the stamps that they left, better than the API.
        let is_own = |it: &Entry| it.has_name(kept) && (it.stamps || self.left_the_stamp());
        if !is_known && !self.candidates().any(is_own) {
            self.find(kept, Some(Proof::Stamped), began, now);
        }
    }

    /// For a name that is not protected: the least revision at which a stamp is the gateway's doing.
    /// An export stamps with a revision of at least its own Unix milliseconds.
    #[cfg(feature = "cli")]
    pub(crate) fn wrong_stamp_from(&self) -> Option<u64> {
        let was_unproven = self.landed().rfind(|entry| entry.writer == Writer::Found);
        let was_unproven = was_unproven.filter(|it| it.name == self.rightful().name());
        match self.left_the_stamp() {
            true => Some(0),
            false => was_unproven?.landed().map(Timestamp::as_millis),
        }
    }
}
