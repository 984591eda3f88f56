//! What becomes of a write that does not get the lock in the ordinary way.

use std::time::Duration;

use tokio::time::Instant;

use super::Write;
use crate::agenta::Problem;
use crate::guard::open::OpenJournal;
use crate::guard::outcome::{Outcome, Verdict};
use crate::guard::storage::StoreFailure;

/// How long a write that goes ahead out of turn keeps trying to tell the store first.
const LAST_TRIES: Duration = Duration::from_secs(1);

/// Why a write stopped short of the lock.
pub(super) enum Stop {
    /// Nobody's write can go on: the caller is a stranger, the session is killed, or there is no room.
    Anyone(Outcome),
    /// An automatic write may not go on: it is refused, or cannot be judged now.
    Automatic(Outcome),
    /// The same, for want of the store.
    NoStore,
    /// There is no row to judge the write by, and so no name for it to replace.
    NoRow,
}

impl Stop {
    pub(super) fn busy() -> Self {
        Self::Automatic(Problem::SESSION_BUSY.into())
    }
}

impl From<StoreFailure> for Stop {
    fn from(_: StoreFailure) -> Self {
        Self::NoStore
    }
}

impl Write {
    /// Ends the write, or forwards it all the same. This is where people differ from agents, and
    /// `observe` mode from `enforce`.
    pub(super) async fn stopped(&mut self, stop: Stop, open: Option<OpenJournal>) -> Outcome {
        if let Stop::NoStore = stop {
            self.note_outage();
        }
        if let Stop::Automatic(_) | Stop::NoStore = stop {
            // Any name may be at stake, so a legacy auto-title must not pass for a person's rename.
            self.check_title(open.as_ref()).await;
        }
        let may_lock = matches!(stop, Stop::Automatic(_));
        let ending = match stop {
            Stop::Anyone(outcome) if self.guard.mode.may_stop() => Some(outcome),
            Stop::Automatic(outcome) if self.can_be_stopped() => Some(outcome),
            Stop::NoStore if self.can_be_stopped() => Some(Problem::STORE_UNAVAILABLE.into()),
            Stop::Automatic(refusal) if refusal.verdict == Verdict::Refused => {
                self.report.would_refuse = refusal.code;
                None
            }
            _ => None,
        };
        let Some(outcome) = ending else {
            return Box::pin(self.go_ahead(open, may_lock)).await;
        };
        self.hand_over(open.as_deref(), self.withdrawn());
        outcome
    }

    /// Forwards a write that stopped, with the lock if it `may_lock` and can get that out of turn.
    async fn go_ahead(&mut self, mut open: Option<OpenJournal>, may_lock: bool) -> Outcome {
        // An empty journal may be of a session that does not exist, and must leave no key.
        let lockable = open
            .as_mut()
            .filter(|it| may_lock && !it.entries.is_empty());
        let is_locked = match lockable {
            Some(open) => self.lock_out_of_turn(open).await,
            None => false,
        };
        if !is_locked {
            self.hand_over(open.take().as_deref(), None);
            self.place = None;
        }
        let reply = self.forward(open.as_mut()).await;
        self.record(open, reply).await
    }

    /// The store still hears of the write before it is sent, if it can.
    async fn lock_out_of_turn(&mut self, open: &mut OpenJournal) -> bool {
        let began = Instant::now();
        while began.elapsed() < LAST_TRIES && !self.has_met_outage {
            match self.offer(open).await {
                Ok(true) => return true,
                Ok(false) => {}
                Err(_) => self.note_outage(),
            }
        }
        false
    }

    fn note_outage(&mut self) {
        self.has_met_outage = true;
        if let Some(place) = &mut self.place {
            place.note_store_failure();
        }
    }
}
