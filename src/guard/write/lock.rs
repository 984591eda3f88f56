//! Loading the journal, and getting a write into it once it is its turn.

use std::time::Duration;

use super::{PREPARATION, Stop, Write};
use crate::agenta::Problem;
use crate::guard::open::{Key, OpenJournal};
use crate::guard::storage::StoreFailure;
use crate::guard::telemetry;
use crate::naming::{Author, LOCK_PATIENCE, LOCK_TERM};

impl Write {
    /// Loads the journal, after this process's earlier writes to the session.
    pub(super) async fn load(&mut self, key: &Key) -> Result<OpenJournal, Stop> {
        let can_be_stopped = self.can_be_stopped();
        let Some(place) = self.guard.lines.join((key.clone(), can_be_stopped)) else {
            return Err(Stop::Anyone(Problem::SESSION_BUSY.into()));
        };
        let place = self.place.insert(place);
        if !place.is_first() {
            let deadline = (self.started + PREPARATION).min(place.joined + LOCK_PATIENCE);
            Box::pin(place.wait_until(deadline)).await;
            telemetry::lock_took(place.joined.elapsed());
        }
        if place.has_store_failed() {
            // Only the write that met the failure passes it on, or it would never be tried again.
            self.place = None;
            return Err(Stop::NoStore);
        }
        if !place.is_first() && can_be_stopped {
            return Err(Stop::busy());
        }
        Ok(self.guard.load(key).await?.0)
    }

    pub(super) async fn wait_for_lock(&self, open: &mut OpenJournal) -> Result<(), Stop> {
        // One that has started over this often is not going to get its turn.
        let is_out_of_time = self.waited() > LOCK_PATIENCE + LOCK_TERM || self.patience().is_zero();
        if is_out_of_time {
            return Err(Stop::busy());
        }
        if self.must_wait(open) {
            let left = LOCK_PATIENCE.saturating_sub(self.waited());
            let left = left.min(PREPARATION.saturating_sub(self.started.elapsed()));
            if !Box::pin(open.wait_while(|open| self.must_wait(open), left)).await? {
                return Err(Stop::busy());
            }
        }
        Ok(())
    }

    pub(super) fn must_wait(&self, open: &OpenJournal) -> bool {
        match self.can_be_stopped() {
            true => open.is_locked(),
            false => open.keeps_person_waiting(self.waited(), open.now()),
        }
    }

    fn waited(&self) -> Duration {
        (self.place.as_ref()).map_or(Duration::ZERO, |place| place.joined.elapsed())
    }

    /// Takes the lock, if the journal is still the one that was judged.
    pub(super) async fn lock(&mut self, open: &mut OpenJournal) -> Result<bool, Stop> {
        Ok(!self.must_wait(open) && self.offer(open).await?)
    }

    /// Offers the entry to the store.
    pub(super) async fn offer(&mut self, open: &mut OpenJournal) -> Result<bool, StoreFailure> {
        self.describe_entry();
        self.is_offered = true;
        self.is_offered = open.lock(&mut self.entry).await?;
        Ok(self.is_offered)
    }

    /// Notes in the entry how the write is going to be sent.
    pub(super) fn describe_entry(&mut self) {
        let (entry, mode) = (&mut self.entry, self.guard.mode);
        entry.observed = !mode.may_stop() && entry.author() != Author::Person;
        // Agenta's own guard takes an unmarked write for a person's.
        let is_unmarked = !mode.may_write() && !self.api.caller.is_marked();
        entry.stamps = !entry.name.is_empty() && (entry.is_claim() || is_unmarked);
    }
}
