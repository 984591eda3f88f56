//! The life of each session: a burst of renames, a wait for repairs, and a verdict.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use super::Run;
use super::checker::{Checker, Ending, Finding};
use super::history::{Author, History, Write};
use crate::{Caller, PATIENCE, Reply, client, patiently, record};

const WRITERS: usize = 3;
const RENAMES_EACH: usize = 3;
const POLL: Duration = Duration::from_millis(250);
const PEOPLE: [Caller; 3] = [Caller::BROWSER, Caller::LEGACY_BROWSER, Caller::PYTHON];
const AGENTS: [Caller; 2] = [Caller::AGENT, Caller::LEGACY_AGENT];

impl Run {
    /// Sends this many renames a second until `stop` ends, then waits for the last verdict.
    pub async fn load(&self, rate: u32, stop: impl Future<Output = ()>) {
        let mut sessions = JoinSet::new();
        let mut ticks = interval(Duration::from_secs((WRITERS * RENAMES_EACH) as u64) / rate);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // A machine that cannot keep up gets less load, not an ever longer queue.
        let bursts = Arc::new(Semaphore::new(rate as usize));
        let start_sessions = async {
            loop {
                ticks.tick().await;
                let burst = bursts.clone().acquire_owned().await.unwrap();
                sessions.spawn(self.clone().session(burst));
                while let Some(done) = sessions.try_join_next() {
                    done.unwrap();
                }
            }
        };
        tokio::select! {
            () = start_sessions => {}
            () = stop => {}
        }
        sessions.join_all().await;
    }

    async fn session(self, burst: OwnedSemaphorePermit) {
        let (id, mut dice) = {
            let mut state = self.state();
            state.started += 1;
            let id = format!("session-{}", state.started);
            state.sessions.insert(id.clone(), History::default());
            (
                id,
                Rng::with_seed(self.seed.rotate_left(32) ^ state.started),
            )
        };
        self.api
            .ingest(&id, [record::user_message("Plan the launch")]);
        if dice.bool() {
            self.api.heartbeat(&id, "Plan the launch");
        }
        let pairs = Mutex::default();
        join_all((0..WRITERS).map(|writer| self.writer(&id, writer, dice.fork(), &pairs))).await;
        drop(burst);
        let ending = self.close(&id, &mut dice).await;

        let state = &mut *self.state();
        let history = state.sessions.remove(&id).unwrap();
        let checker = Checker {
            history: &history,
            timeline: &state.timeline,
        };
        let finding = checker.judge(&ending);
        *state.report.findings.entry(finding).or_default() += 1;
        state.report.repairs.extend(checker.repairs(ending.probed));
        let cases = match finding {
            Finding::NothingToKeep | Finding::Kept => return,
            Finding::Limit(_) => &mut state.report.limits,
            Finding::Violation(_) => &mut state.report.violations,
        };
        let since = history.writes.iter().map(|write| write.sent).min().unwrap();
        let events = state.timeline.between(since, ending.probed);
        let events: String = events.map(|event| format!("  {event:.3?}\n")).collect();
        cases.push(format!("{id}: {finding:?}, {ending:?}\n{history}{events}"));
    }

    /// `pairs` holds what the session's refusals have said, so an authorization may be stale.
    async fn writer(
        &self,
        id: &str,
        writer: usize,
        mut dice: Rng,
        pairs: &Mutex<Vec<(String, u64)>>,
    ) {
        for turn in 0..RENAMES_EACH {
            let longest_pause = dice.choice([10, 300, 3000]).unwrap();
            sleep(Duration::from_millis(dice.u64(..longest_pause))).await;
            let name = format!("name {writer}.{turn}");
            let pair = dice.choice(pairs.lock().unwrap().clone());
            let (author, request) = match (dice.u8(..10), pair) {
                (0..3, _) => (
                    Author::Person,
                    dice.choice(PEOPLE).unwrap().rename(id, &name),
                ),
                (3..5, Some(pair)) => (
                    Author::Asked(pair.clone()),
                    Caller::AGENT.replace(id, &name, &pair),
                ),
                _ => (
                    Author::Agent,
                    dice.choice(AGENTS).unwrap().rename(id, &name),
                ),
            };
            let sent = self.now();
            let (gateway, reply) = self.send(request, &mut dice).await;
            if let Some(refusal) = reply.as_ref().filter(|reply| reply.status == 409) {
                pairs.lock().unwrap().push(refusal.pair());
            }
            let answer =
                reply.map(|reply| (reply.status, reply.verdict().unwrap_or("").to_owned()));
            let write = Write {
                name,
                author,
                gateway,
                sent,
                ended: self.now(),
                answer,
            };
            let mut state = self.state();
            *state.report.answers.entry(write.summary()).or_default() += 1;
            state.sessions.get_mut(id).unwrap().writes.push(write);
        }
    }

    /// Waits until every repair is due, then sends one more stale rename.
    async fn close(&self, id: &str, dice: &mut Rng) -> Ending {
        while self.now() < self.check(id, |checker| checker.due()) {
            sleep(POLL).await;
        }
        // A busy machine makes a repair slow, which is no broken promise.
        let patience = Instant::now() + PATIENCE;
        let is_awaited = |checker: Checker<'_>| checker.awaits_repair(&self.name(id));
        while self.check(id, is_awaited) && Instant::now() < patience {
            sleep(POLL).await;
        }
        self.state().sessions.get_mut(id).unwrap().is_closing = true;

        let (before, probed) = (self.name(id), self.now());
        patiently("a verdict on the last rename", async {
            loop {
                let (_, reply) = self
                    .send(Caller::AGENT.rename(id, Ending::PROBE), dice)
                    .await;
                if reply.is_some_and(|reply| [200, 409].contains(&reply.status)) {
                    return Ending {
                        before,
                        probed,
                        after: self.name(id),
                    };
                }
                sleep(POLL).await;
            }
        })
        .await
    }

    async fn send(&self, request: client::Request, dice: &mut Rng) -> (usize, Option<Reply>) {
        let (gateway, address) = {
            let gateways = &self.state().gateways;
            let gateway = dice.usize(..gateways.len());
            (gateway, gateways[gateway])
        };
        (
            gateway,
            patiently("an answer", client::try_send(address, request))
                .await
                .ok(),
        )
    }

    fn check<T>(&self, id: &str, ask: impl FnOnce(Checker<'_>) -> T) -> T {
        let state = self.state();
        ask(Checker {
            history: &state.sessions[id],
            timeline: &state.timeline,
        })
    }

    fn name(&self, id: &str) -> String {
        self.api.name(id).unwrap_or_default()
    }
}
