//! The watcher, which goes on where a write left something open or unknown.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use super::api::Api;
use super::budget::Ticket;
use super::held::{Full, Handover};
use super::open::{Key, OpenJournal};
use super::pace::Lane;
use super::put_back::Failure;
use super::reply::ApiFailure;
use super::sent::Ending;
use super::state::Guard;
use super::storage::StoreFailure;
use super::telemetry::{self, Raised};
use crate::naming::{Journal, Question, Writer};

/// How long a session is watched once the store knows all that its watcher does.
const WATCH: Duration = Duration::from_secs(2 * 60);
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// Puts a name back within five seconds of its loss, in under 30 reads.
const LONGEST_PAUSE: Duration = Duration::from_millis(4750);
/// By then an auto-title's message has usually reached the transcript.
const FIRST_QUESTION: Duration = Duration::from_millis(700);

/// The browsers' names that may be auto-titles. A found name can wait for an automatic write.
fn questions(journal: &Journal) -> Vec<Question> {
    let mut questions = journal.questions();
    questions.retain(|question| question.writer != Writer::Found);
    questions
}

/// Gives what a write knows to its session's watcher, starting one if there is none.
pub(super) fn hand_over(guard: &Arc<Guard>, key: Key, mut handover: Handover) {
    let lane = guard.pace.lane(&key.project);
    handover.api.inner = handover.api.inner.in_lane(lane.clone());
    let matters = (handover.unstored.as_ref()).is_some_and(|it| it.ending != Ending::Rejected)
        || handover.journal.as_ref().is_some_and(Journal::is_at_risk);
    match guard.held.hold(&key, handover) {
        Ok(Some(wake)) => {
            let watcher = Watcher::new(guard.clone(), key, lane, wake);
            guard.tasks.spawn(watcher.run());
        }
        Err(Full) if matters => {
            telemetry::count(telemetry::DROPPED);
            tracing::error!(target: "nameguard", session = &*key.session, "there is no room to watch a session");
        }
        Ok(None) | Err(Full) => {}
    }
}

/// Hands over an unanswered write once a read has named its project. Until then the caller may be
/// a stranger, so it stays within the budget for those.
pub(super) async fn hand_over_when_accepted(
    guard: Arc<Guard>,
    handover: Handover,
    ticket: Arc<Ticket>,
) {
    let project = async {
        let (began, mut pause) = (Instant::now(), SHORTEST_PAUSE);
        while began.elapsed() + pause < WATCH {
            sleep(pause).await;
            match handover.api.read().await.into_row() {
                Ok(row) => return Some(Ok(row.project)),
                Err(stranger @ ApiFailure::TurnedAway) => return Some(Err(stranger)),
                Err(failure) => pause = failure.wait().max(LONGEST_PAUSE.min(2 * pause)),
            }
        }
        None
    };
    let project = ticket.unless_shed(guard.draining.run_until_cancelled(project));
    match project.await.flatten().flatten() {
        Some(Ok(project)) => hand_over(&guard, Key::new(&handover.api.caller, &project), handover),
        Some(Err(_stranger)) => {}
        None => give_up(
            handover.api.caller.session(),
            "no read has named its project",
        ),
    }
}

fn give_up(session: &str, cause: &str) {
    tracing::warn!(target: "nameguard", session, cause, "gave up watching a session");
}

struct Watcher {
    guard: Arc<Guard>,
    key: Key,
    lane: Arc<Lane>,
    wake: Arc<Notify>,
    /// When it last had news, or something that the store did not.
    since: Instant,
    /// When it last began a look that neither the store nor the API's quota cut short.
    looked: Instant,
    pause: Duration,
    next_question: Instant,
    is_at_risk: bool,
}

impl Watcher {
    fn new(guard: Arc<Guard>, key: Key, lane: Arc<Lane>, wake: Arc<Notify>) -> Self {
        let now = Instant::now();
        Self {
            guard,
            key,
            lane,
            wake,
            since: now,
            looked: now,
            pause: SHORTEST_PAUSE,
            next_question: now,
            is_at_risk: true,
        }
    }

    async fn run(mut self) {
        let _watching = Raised::new(telemetry::WATCHERS);
        let guard = self.guard.clone();
        loop {
            self.rest().await;
            let is_draining = guard.draining.is_cancelled();
            // Boxed, so that a watcher at rest is small.
            let outcome = Box::pin(self.look()).await;
            let has_unstored = guard.held.has_unstored(&self.key);
            if has_unstored {
                self.since = Instant::now();
            }
            let cause = match outcome {
                Ok(false) => None,
                Err(StoreFailure::Unreadable(_)) => Some("the stored session cannot be read"),
                // What the store has never heard of is kept for as long as the outage lasts.
                _ if has_unstored => continue,
                _ if is_draining => Some("the gateway is stopping"),
                Ok(true) if guard.held.caller(&self.key).is_none() => {
                    Some("the API accepts none of its credentials")
                }
                _ if self.looked >= self.since + WATCH => Some("two minutes have passed"),
                _ => continue,
            };
            if guard.held.release(&self.key) {
                if let Some(cause) = cause.filter(|_| self.is_at_risk) {
                    give_up(&self.key.session, cause);
                }
                return;
            }
        }
    }

    /// Backs off, and starts afresh whenever a write hands something over.
    async fn rest(&mut self) {
        let began = Instant::now();
        tokio::select! {
            biased;
            () = self.guard.draining.cancelled() => {}
            () = self.wake.notified() => {}
            () = sleep(self.pause) => {}
        }
        sleep_until(began + SHORTEST_PAUSE).await;
        if self.guard.held.take_news(&self.key) {
            (self.since, self.pause) = (began, SHORTEST_PAUSE);
            self.next_question = began + FIRST_QUESTION;
        }
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
    }

    /// Stores what is held, and makes the calls that the journal calls for. Returns whether to go on.
    async fn look(&mut self) -> Result<bool, StoreFailure> {
        let (mut open, mut began) = (self.store().await?, Instant::now());
        if self.must_read(&open) || !self.due_questions(&open).is_empty() {
            let lane = self.lane.clone();
            let mut waiting = pin!(lane.turn());
            let mut turn = waiting.as_mut().now_or_never();
            // The turn may be minutes away, and the store must hear of new writes meanwhile.
            while turn.is_none() {
                drop(open);
                turn = tokio::select! {
                    biased;
                    turn = &mut waiting => Some(turn),
                    () = self.rest() => None,
                };
                (open, began) = (self.store().await?, Instant::now());
            }
            let attended = self.attend(&mut open).await;
            // Even after a failure: a put-back may be on its way, and the store may lose it.
            self.guard.held.update(&self.key, &open, &[]);
            attended?;
        }
        if self.lane.held_off().is_none() {
            self.looked = began;
        }
        self.is_at_risk = self.guard.mode.may_write() && open.is_at_risk();
        Ok(open.needs_watching() || !questions(&open).is_empty())
    }

    /// Gives the store all that this process holds of the session.
    async fn store(&self) -> Result<OpenJournal, StoreFailure> {
        let (mut open, unstored) = self.guard.load(&self.key).await?;
        open.commit().await?;
        self.guard.held.update(&self.key, &open, &unstored);
        Ok(open)
    }

    /// Calls the API with the newest credential that it accepts.
    async fn attend(&mut self, open: &mut OpenJournal) -> Result<(), StoreFailure> {
        while let Some(api) = self.guard.held.caller(&self.key) {
            let attended = async {
                let asked = self.ask(&api, open).await;
                // A name that is known to be wrong must not wait for a failing transcript.
                if self.must_read(open) {
                    self.guard.check_row(&api, open).await?;
                }
                asked
            };
            match attended.await {
                Err(Failure::Api(ApiFailure::TurnedAway | ApiFailure::NotOwner)) => {
                    self.guard.held.drop_caller(&self.key, &api);
                }
                Err(Failure::Store(failure)) => return Err(failure),
                Ok(()) | Err(Failure::Api(_)) => break,
            }
        }
        Ok(())
    }

    fn must_read(&self, journal: &Journal) -> bool {
        self.guard.mode.may_write() && journal.is_contested()
    }

    /// It asks at every look while a protected name is displaced, and ever more rarely otherwise.
    fn due_questions(&self, journal: &Journal) -> Vec<Question> {
        let (questions, now) = (questions(journal), Instant::now());
        let is_due = now >= self.next_question
            || (is_urgent(&questions) && now >= self.since + FIRST_QUESTION)
            || self.guard.draining.is_cancelled();
        if is_due { questions } else { Vec::new() }
    }

    async fn ask(&mut self, api: &Api, open: &mut OpenJournal) -> Result<(), Failure> {
        let (questions, now) = (self.due_questions(open), Instant::now());
        if questions.is_empty() {
            return Ok(());
        }
        let was_contested = open.is_contested();
        let asked = self.guard.learn_authors(api, open, &questions).await;
        self.next_question = if is_urgent(&questions) || asked == Err(ApiFailure::TurnedAway) {
            now
        } else if was_contested {
            // Its reads use up a watch's calls, and it asks again before any put-back.
            now + 2 * WATCH
        } else {
            now + 2 * self.since.elapsed()
        };
        asked?;
        Ok(open.commit().await?)
    }
}

fn is_urgent(questions: &[Question]) -> bool {
    questions.iter().any(|it| it.over_protected.is_some())
}
