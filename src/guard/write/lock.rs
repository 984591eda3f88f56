//! Getting a write into the journal, once it is its turn and the rule allows it.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::read::Read;
use super::{Stop, Write};
use crate::agenta::Problem;
use crate::guard::line::Place;
use crate::guard::open::{Key, OpenJournal};
use crate::guard::storage::StoreFailure;
use crate::guard::telemetry;
use crate::naming::{LOCK_PATIENCE, LOCK_TERM, Proof};

/// How long a write may take to get the lock, its reads included. The rest of its caller's
/// patience is for the API's answer.
const PREPARATION: Duration = Duration::from_secs(18);
const LAST_TRIES: Duration = Duration::from_secs(1);
const LONGEST_POLL: Duration = Duration::from_millis(50);

/// A journal with this write stored in it.
pub(super) struct Lock {
    pub(super) open: OpenJournal,
    /// Keeps this process's other writes from asking the store in vain.
    pub(super) place: Option<Place>,
}

fn busy() -> Stop {
    Stop::UnlessPerson(Problem::SESSION_BUSY.into())
}

impl Write {
    pub(super) async fn take_lock(&mut self) -> Result<Lock, Stop> {
        self.check_standalone_agent().await?;
        let (key, read) = self.authenticate().await?;
        let deadline = self.started + PREPARATION;
        let mut place = self.line_up(&key, deadline).await?;
        let loaded = self.guard.load(&key).await;
        let (mut open, _) = loaded.inspect_err(|_| place.note_store_failure())?;
        let locked = timeout_at(deadline, self.judge_and_lock(&mut open, read, place.joined));
        let locked = match locked.await.unwrap_or(Ok(false)) {
            Ok(false) => Box::pin(self.lock_out_of_turn(&mut open)).await,
            locked => locked.map(drop),
        };
        let Err(stop) = locked else {
            let place = Some(place);
            return Ok(Lock { open, place });
        };
        if let Stop::NoStore = stop {
            place.note_store_failure();
        }
        // The watcher gets what was learned, and word of a write that will now not be sent.
        self.hand_over(
            Some(&open),
            self.withdrawn().filter(|_| self.can_be_stopped()),
        );
        Err(stop)
    }

    async fn line_up(&self, key: &Key, deadline: Instant) -> Result<Place, Stop> {
        let place = self.guard.lines.join((key.clone(), self.can_be_stopped()));
        let mut place = place.ok_or_else(|| self.turn_away(Problem::SESSION_BUSY))?;
        if !place.is_first() {
            place
                .wait_until(deadline.min(place.joined + LOCK_PATIENCE))
                .await;
            telemetry::lock_took(place.joined.elapsed());
        }
        if place.has_store_failed() {
            Err(Stop::NoStore)
        } else if !place.is_first() && self.can_be_stopped() {
            Err(busy())
        } else {
            Ok(place)
        }
    }

    /// Any change to the journal sends the write back to be judged again. False if time runs out.
    async fn judge_and_lock(
        &mut self,
        open: &mut OpenJournal,
        mut read: Option<Read>,
        joined: Instant,
    ) -> Result<bool, Stop> {
        let mut has_read_again = false;
        while joined.elapsed() <= LOCK_PATIENCE + LOCK_TERM {
            self.wait_for_lock(open, joined).await?;
            if !self.catch_up(open, &mut read).await? || self.must_wait(open, joined) {
                continue;
            }
            let row = read.as_ref().map(|read| &read.row);
            match self.judge(open, row).await? {
                // The person whom the transcript shows may have renamed since the read.
                Some(_) if !has_read_again && self.has_found_a_dispute(open) => {
                    (read, has_read_again) = (None, true);
                }
                // A refusal gives out a revision, so the store must have it.
                Some(refusal) if open.save().await? => {
                    return Err(Stop::Answer(self.refusal(refusal, open)));
                }
                None if self.can_be_stopped() && open.is_full() => return Err(busy()),
                None if !self.must_wait(open, joined) && self.lock(open).await? => return Ok(true),
                _ => {}
            }
        }
        Ok(false)
    }

    /// A person who is out of time goes ahead, but the store still hears of their write first.
    async fn lock_out_of_turn(&mut self, open: &mut OpenJournal) -> Result<(), Stop> {
        self.check_title(Some(open)).await;
        let began = Instant::now();
        while !self.is_automatic() && began.elapsed() < LAST_TRIES {
            if self.lock(open).await? {
                return Ok(());
            }
        }
        Err(busy())
    }

    async fn lock(&mut self, open: &mut OpenJournal) -> Result<bool, StoreFailure> {
        self.entry.stamps = self.stamps();
        open.lock(&mut self.entry).await
    }

    fn has_found_a_dispute(&self, open: &OpenJournal) -> bool {
        let entry = open.rightful().entry;
        entry.is_some_and(|it| {
            it.proof == Some(Proof::Disputed) && self.asked_about.contains(&it.id)
        })
    }

    async fn wait_for_lock(&self, open: &mut OpenJournal, joined: Instant) -> Result<(), Stop> {
        let (began, mut pause) = (Instant::now(), Duration::ZERO);
        while self.must_wait(open, joined) {
            if joined.elapsed() >= LOCK_PATIENCE {
                return Err(busy());
            }
            pause = (2 * pause).clamp(Duration::from_millis(1), LONGEST_POLL);
            sleep(pause).await;
            open.refresh().await?;
        }
        if !pause.is_zero() {
            telemetry::lock_took(began.elapsed());
        }
        Ok(())
    }

    fn must_wait(&self, open: &OpenJournal, joined: Instant) -> bool {
        match self.can_be_stopped() {
            true => open.is_locked(),
            false => open.keeps_person_waiting(joined.elapsed(), open.now()),
        }
    }
}
