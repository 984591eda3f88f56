//! Getting a write into the journal, once it is its turn and the rule allows it.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::read::Read;
use super::{Stop, Write};
use crate::agenta::Problem;
use crate::guard::api::CALLERS_PATIENCE;
use crate::guard::line::Place;
use crate::guard::open::OpenJournal;
use crate::guard::telemetry;
use crate::naming::{Author, LOCK_TERM};

/// How long a write waits for its turn.
const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_POLL: Duration = Duration::from_millis(50);

fn busy() -> Stop {
    Stop::UnlessPerson(Problem::session_busy().into())
}

impl Write {
    pub(super) async fn read_judge_and_lock(&mut self) -> Result<(), Stop> {
        self.check_standalone_agent().await?;
        let (project, read) = self.authenticate().await?;
        let mut place = self.line_up(&project).await?;

        let key = (self.api.caller.session().to_owned(), project);
        let loaded = OpenJournal::load(&self.guard.storage, &key.0, &key.1).await;
        let mut open = loaded.inspect_err(|_| place.note_store_failure())?;
        self.guard.held.tell(&key, &mut open);

        let locked = self.judge_and_lock(&mut open, read, place.joined).await;
        if matches!(locked, Err(Stop::StoreDown)) {
            place.note_store_failure();
        }
        (self.open, self.place) = (Some(open), Some(place));
        locked
    }

    async fn line_up(&self, project: &str) -> Result<Place, Stop> {
        let session = self.api.caller.session().to_owned();
        let place = (self.guard.lines).join((session, project.to_owned(), self.can_be_stopped()));
        let mut place = place.ok_or_else(|| self.turn_away(Problem::session_busy()))?;
        if !place.is_first() {
            place.wait_until(place.joined + PATIENCE).await;
            telemetry::lock_took(place.joined.elapsed());
        }
        if place.has_store_failed() {
            Err(Stop::StoreDown)
        } else if !place.is_first() && self.can_be_stopped() {
            Err(busy())
        } else {
            Ok(place)
        }
    }

    /// Any change to the journal sends the write back to be judged again.
    async fn judge_and_lock(
        &mut self,
        open: &mut OpenJournal,
        mut read: Option<Read>,
        joined: Instant,
    ) -> Result<(), Stop> {
        loop {
            self.wait_for_lock(open, joined).await?;
            let is_current = match self.catch_up(open, &mut read).await {
                // A person needs no second read. Only the title check depended on it.
                Err(Stop::UnlessPerson(it)) if !self.can_be_stopped() => {
                    Box::pin(self.check_title(Some(open))).await;
                    if self.can_be_stopped() {
                        return Err(Stop::Answer(it));
                    }
                    true
                }
                caught_up => caught_up?,
            };
            if is_current && !self.must_wait(open, joined) {
                let refusal = self
                    .judge(open, read.as_ref().map(|read| &read.row))
                    .await?;
                self.entry.stamps = self.stamps();
                match refusal {
                    // A refusal gives out a revision, so the store must have it.
                    Some(refusal) if open.save().await? => {
                        return Err(Stop::Answer(self.refusal(refusal, &open.journal)));
                    }
                    None if self.may_not_be_sent(open) => return Err(busy()),
                    None if !self.must_wait(open, joined) && open.lock(&mut self.entry).await? => {
                        return Ok(());
                    }
                    _ => {}
                }
            }
            if joined.elapsed() > PATIENCE + LOCK_TERM {
                return Err(busy());
            }
        }
    }

    /// Its caller has been told that time is up, or too many like it have had no answer.
    fn may_not_be_sent(&self, open: &OpenJournal) -> bool {
        self.can_be_stopped()
            && (self.started.elapsed() >= CALLERS_PATIENCE || open.journal.is_full())
    }

    async fn wait_for_lock(&self, open: &mut OpenJournal, joined: Instant) -> Result<(), Stop> {
        let (began, mut pause) = (Instant::now(), Duration::ZERO);
        while self.must_wait(open, joined) {
            if joined.elapsed() >= PATIENCE {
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

    /// A person goes ahead of a holder that has had its term, and never waits longer for agents.
    fn must_wait(&self, open: &OpenJournal, joined: Instant) -> bool {
        open.lock_holder().is_some_and(|holder| {
            let patience = match holder.author() {
                Author::Automatic => LOCK_TERM,
                Author::Person | Author::Unproven => PATIENCE,
            };
            let is_prompt = holder.began.until(open.now()) < LOCK_TERM;
            self.can_be_stopped() || (is_prompt && joined.elapsed() < patience)
        })
    }
}
