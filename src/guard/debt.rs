//! What a sender knows about its writes that the store must still learn, or could forget.

use crate::naming::{Claim, Doubt, Doubts};

/// How many unrecorded writes to one session a process remembers.
const LIMIT: usize = 64;

/// What became of a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// It was not sent, or was turned down.
    Void,
    /// The API has answered it, so it cannot land later.
    Answered,
    /// It may land at any time.
    Unknown,
}

#[derive(Debug, Default)]
pub(super) struct Debt {
    /// Writes that the store has not heard the last of.
    writes: Vec<(Doubt, Fate)>,
    /// The person's write that must stand.
    pub(super) claim: Option<Claim>,
    /// Whether to go on settling while the session has doubts.
    pub(super) vigilant: bool,
    /// The session's doubts at the last commit, kept in case the store loses them.
    pub(super) watched: Doubts,
}

impl Debt {
    /// Notes a write's fate. A write starts as void, until it is sent.
    pub(super) fn note(&mut self, write: Doubt, fate: Fate) {
        self.writes.retain(|&(earlier, fate)| {
            !(earlier.sender == write.sender && (fate == Fate::Void || earlier == write))
        });
        self.writes.push((write, fate));
        self.writes.drain(..self.writes.len().saturating_sub(LIMIT));
    }

    /// Brings a ledger's doubts up to date. An answered write is in doubt until a row is in step.
    pub(super) fn tell(&self, doubts: &mut Doubts, in_step: bool) {
        for (write, _) in &self.writes {
            doubts.end(write.sender);
        }
        for &(write, fate) in &self.writes {
            if fate == Fate::Unknown || (fate == Fate::Answered && !in_step) {
                doubts.add(write);
            }
        }
    }

    /// Drops what a commit has dealt with.
    pub(super) fn committed(&mut self, doubts: Doubts, in_step: bool) {
        self.writes
            .retain(|&(_, fate)| fate == Fate::Answered && !in_step);
        if let Some(claim) = &mut self.claim {
            claim.proven |= in_step;
        }
        if self.vigilant {
            self.watched = doubts;
        }
    }

    pub(super) fn is_unrecorded(&self) -> bool {
        !self.writes.is_empty()
    }

    /// Whether a write may be in the row without the record agreeing.
    pub(super) fn has_landed(&self) -> bool {
        self.writes.iter().any(|&(_, fate)| fate == Fate::Answered)
    }

    /// Whether there is nothing to report but that writes were not sent, or were turned down.
    pub(super) fn is_void(&self) -> bool {
        self.watched.is_empty() && self.writes.iter().all(|&(_, fate)| fate == Fate::Void)
    }

    pub(super) fn is_paid(&self) -> bool {
        !self.is_unrecorded() && self.watched.is_empty()
    }

    /// Takes on another debt for the same session. Returns whether its caller is now the one to use.
    pub(super) fn merge(&mut self, other: Self) -> bool {
        other
            .writes
            .into_iter()
            .for_each(|(write, fate)| self.note(write, fate));
        other
            .watched
            .iter()
            .for_each(|doubt| self.watched.add(*doubt));
        let arrived = |claim: &Option<Claim>| claim.as_ref().map(|claim| claim.arrived);
        let supersedes = arrived(&other.claim) >= arrived(&self.claim);
        if supersedes {
            self.claim = other.claim;
        }
        supersedes
    }
}
