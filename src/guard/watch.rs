//! The watcher, which goes on where a write left something open or unknown.

use std::sync::Arc;
use std::time::Duration;

use arcstr::ArcStr;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use super::api::{Api, ApiFailure};
use super::budget::Ticket;
use super::held::{Full, Handover};
use super::open::{Key, OpenJournal};
use super::repair::{Failure, prove, repair};
use super::state::Guard;
use super::storage::StoreFailure;
use super::telemetry::{self, Raised};
use crate::naming::{Answer, Journal, Question, Writer};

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
pub(super) fn hand_over(guard: &Arc<Guard>, project: &ArcStr, handover: Handover) {
    let key = handover.api.key(project);
    let matters = (handover.unstored.as_ref())
        .is_some_and(|it| it.entry.answer != Answer::Rejected)
        || handover.journal.as_ref().is_some_and(Journal::is_at_risk);
    match guard.held.hold(&key, handover) {
        Ok(Some(wake)) => {
            let watcher = Watcher::new(guard.clone(), key);
            guard.tasks.spawn(watcher.run(wake));
        }
        Err(Full) if matters => {
            telemetry::count(telemetry::DROPPED);
            tracing::error!(target: "nameguard", session = &*key.session, "the repair queue is full; dropping a repair");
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
        Some(Ok(project)) => hand_over(&guard, &project, handover),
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
    /// When it last had news, or something that the store did not.
    since: Instant,
    pause: Duration,
    next_question: Instant,
    /// The end of the API's `Retry-After`.
    hold_off: Instant,
    is_at_risk: bool,
}

impl Watcher {
    fn new(guard: Arc<Guard>, key: Key) -> Self {
        let now = Instant::now();
        Self {
            guard,
            key,
            since: now,
            pause: SHORTEST_PAUSE,
            next_question: now,
            hold_off: now,
            is_at_risk: true,
        }
    }

    async fn run(mut self, wake: Arc<Notify>) {
        let _watching = Raised::new(telemetry::WATCHERS);
        let guard = self.guard.clone();
        loop {
            self.rest(&wake).await;
            let is_draining = guard.draining.is_cancelled();
            let outcome = self.look().await;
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
                _ if self.since.elapsed() >= WATCH => Some("two minutes have passed"),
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
    async fn rest(&mut self, wake: &Notify) {
        let began = Instant::now();
        tokio::select! {
            biased;
            () = self.guard.draining.cancelled() => {}
            () = wake.notified() => {}
            () = sleep(self.pause) => {}
        }
        sleep_until(began + SHORTEST_PAUSE).await;
        if self.guard.held.take_news(&self.key) {
            (self.since, self.pause) = (began, SHORTEST_PAUSE);
            self.next_question = began + FIRST_QUESTION;
        }
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
    }

    /// Stores what is held, and does what the journal calls for. Returns whether to go on.
    async fn look(&mut self) -> Result<bool, StoreFailure> {
        let (guard, key) = (self.guard.clone(), self.key.clone());
        let _turn = guard.watchers.acquire().await;
        let (mut open, unstored) = guard.load(&key).await?;
        open.commit().await?;
        guard.held.update(&key, &open, &unstored);

        while let Some(api) = guard.held.caller(&key)
            && self.hold_off <= Instant::now()
        {
            let attended = async {
                let asked = self.ask(&api, &mut open).await;
                // A name that is known to be wrong must not wait for a failing transcript.
                if guard.enforces() && open.is_contested() {
                    repair(&guard, &api, &mut open).await?;
                }
                asked
            };
            match attended.await {
                Ok(()) => break,
                Err(Failure::Api(ApiFailure::TurnedAway)) => guard.held.drop_caller(&key, &api),
                Err(Failure::Api(failure)) => {
                    self.hold_off = Instant::now() + failure.wait();
                    break;
                }
                Err(Failure::Store(failure)) => {
                    // A put-back may be on its way, and the store may come back without it.
                    guard.held.update(&key, &open, &[]);
                    return Err(failure);
                }
            }
        }
        guard.held.update(&key, &open, &[]);
        self.is_at_risk = guard.enforces() && open.is_at_risk();
        Ok(open.needs_watching() || !questions(&open).is_empty())
    }

    /// Asks at every look while a protected name is displaced, and ever more rarely otherwise.
    async fn ask(&mut self, api: &Api, open: &mut OpenJournal) -> Result<(), Failure> {
        let (questions, now) = (questions(open), Instant::now());
        let is_urgent = questions.iter().any(|it| it.over_protected.is_some());
        let is_due = now >= self.next_question
            || (is_urgent && now >= self.since + FIRST_QUESTION)
            || self.guard.draining.is_cancelled();
        if questions.is_empty() || !is_due {
            return Ok(());
        }

        let evidence = api.ask_once(questions).await;
        self.next_question = match is_urgent || matches!(evidence, Err(ApiFailure::TurnedAway)) {
            true => now,
            // The reads take all the calls that a watch may make, and a put-back asks again.
            false if open.is_contested() => now + 2 * WATCH,
            false => now + 2 * self.since.elapsed(),
        };
        prove(open, &evidence?);
        Ok(open.commit().await?)
    }
}
