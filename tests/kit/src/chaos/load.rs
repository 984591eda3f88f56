//! The life of each session: a burst of renames, a wait for repairs, and a verdict.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use super::{Run, Session};
use crate::checker::{Author, Checker, Finding, History, Message, Probe, STORE_TIME, Write};
use crate::record::Harness;
use crate::{Caller, PATIENCE, client, patiently, record};

const WRITERS: usize = 3;
const RENAMES_EACH: usize = 3;
const MESSAGE: &str = "Plan the launch";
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
            state.sessions.insert(id.clone(), Session::default());
            let dice = Rng::with_seed(self.seed.rotate_left(32) ^ state.started);
            (id, dice)
        };
        self.with(&id, |session| session.history.round_trip = STORE_TIME);
        self.say(&id, MESSAGE);
        if dice.bool() {
            self.api.heartbeat(&id, MESSAGE);
        }
        join_all((0..WRITERS).map(|writer| self.writer(&id, writer, dice.fork()))).await;
        drop(burst);
        self.close(&id, &mut dice).await;

        let state = &mut *self.state();
        let history = &state.sessions.remove(&id).unwrap().history;
        let timeline = &state.timeline;
        let checker = Checker { history, timeline };
        let finding = checker.judge();
        *state.report.findings.entry(finding).or_default() += 1;
        state.report.repairs.extend(repairs(history));
        let cases = match finding {
            Finding::NothingToKeep | Finding::Kept => return,
            Finding::Limit(_) => &mut state.report.limits,
            Finding::Violation(_) => &mut state.report.violations,
        };
        cases.push(format!("{id}: {finding:?}\n{}", checker.explain(&[])));
    }

    async fn writer(&self, id: &str, writer: usize, mut dice: Rng) {
        for turn in 0..RENAMES_EACH {
            let longest_pause = dice.choice([10, 300, 3000]).unwrap();
            sleep(Duration::from_millis(dice.u64(..longest_pause))).await;
            // Any of the session's refusals will do, so an authorization may be stale.
            let refused = self.with(id, |session| {
                let writes = session.history.writes.iter().enumerate();
                let refused = writes.filter(|(_, write)| write.refusal().is_some());
                dice.choice(
                    refused
                        .map(|(at, it)| (at, it.refusal().unwrap().marker.is_some()))
                        .collect::<Vec<_>>(),
                )
            });
            let (author, caller) = match (dice.u8(..10), refused) {
                (0..3, _) => (Author::Person, dice.choice(PEOPLE).unwrap()),
                (3..5, Some((refused, false))) => (Author::Asked(refused), Caller::AGENT),
                (3..5, Some((refused, true))) => (Author::Asked(refused), Caller::LEGACY_AGENT),
                _ => (Author::Automatic, dice.choice(AGENTS).unwrap()),
            };
            // Without a message since the person's rename, every authorization would be refused.
            if matches!(author, Author::Asked(_)) && dice.bool() {
                self.say(id, "Rename it, please");
            }
            let name = format!("name {writer}.{turn}");
            let write = self.send(id, name, author, caller, &mut dice).await;
            let mut state = self.state();
            state.answered += u64::from(write.answer.is_some());
            *state.report.answers.entry(write.summary()).or_default() += 1;
        }
    }

    fn say(&self, id: &str, text: &str) {
        self.api.ingest(id, [record::user_message(text)]);
        let message = Message {
            text: text.into(),
            sent: self.now(),
            recorded: Some(self.now()),
        };
        self.with(id, |session| session.history.messages.push(message));
    }

    /// Waits until every repair is due, then sends one more stale rename.
    async fn close(&self, id: &str, dice: &mut Rng) {
        let due = || {
            let quiet_since = self.with(id, |session| session.quiet_since());
            self.check(id, |checker| checker.due(quiet_since))
        };
        while self.now() < due() {
            sleep(POLL).await;
        }
        // A busy machine makes a repair slow, which is no broken promise.
        let patience = Instant::now() + PATIENCE;
        let is_awaited = |checker: Checker<'_>| checker.awaits_repair(&self.name(id), self.now());
        while self.check(id, is_awaited) && Instant::now() < patience {
            sleep(POLL).await;
        }
        self.with(id, |session| session.is_closing = true);

        let (before, at) = (self.name(id), self.now());
        patiently("a verdict on the last rename", async {
            loop {
                let name = "last stale rename".into();
                let probe = self.send(id, name, Author::Automatic, Caller::AGENT, dice);
                if matches!(probe.await.status(), Some(200 | 409)) {
                    break;
                }
                sleep(POLL).await;
            }
        })
        .await;
        let after = self.name(id);
        self.with(id, |it| it.history.probe = Probe { at, before, after });
    }

    async fn send(
        &self,
        id: &str,
        name: String,
        author: Author,
        caller: Caller,
        dice: &mut Rng,
    ) -> Write {
        let (gateway, address) = {
            let gateways = &self.state().gateways;
            let gateway = dice.usize(..gateways.len());
            (gateway, gateways[gateway])
        };
        let write = Write {
            name,
            author,
            gateway,
            sent: self.now(),
            ..Write::default()
        };
        let arguments = self.with(id, |session| session.history.arguments(&write.name, author));
        let (write, request) = self.with(id, |session| session.history.send(write, caller, id));
        // An agent's call and its result are in the transcript, as the runner leaves them.
        let (call, is_agent) = (format!("call-{write}"), author != Author::Person);
        let record = |record| self.api.ingest(id, is_agent.then_some(record));
        record(record::rename_call_with(Harness::Pi, &call, arguments));
        let reply = patiently("an answer", client::try_send(address, request)).await;
        record(match &reply {
            Ok(reply) => record::answered(Harness::Pi, &call, reply),
            Err(_) => record::tool_failure(&call, "direct tool call failed: fetch failed"),
        });
        self.with(id, |Session { history, .. }| {
            history.end(write, self.now(), reply.as_ref().ok());
            history.writes[write].clone()
        })
    }

    fn with<T>(&self, id: &str, act: impl FnOnce(&mut Session) -> T) -> T {
        act(self.state().sessions.get_mut(id).unwrap())
    }

    fn check<T>(&self, id: &str, ask: impl FnOnce(Checker<'_>) -> T) -> T {
        let state = self.state();
        ask(Checker {
            history: &state.sessions[id].history,
            timeline: &state.timeline,
        })
    }

    fn name(&self, id: &str) -> String {
        self.api.name(id).unwrap_or_default()
    }
}

impl Session {
    /// The last time that anything happened to it.
    fn quiet_since(&self) -> Duration {
        let ends = self.history.writes.iter().map(|write| write.ended);
        let landings = self.history.landings.iter().map(|(at, _)| *at);
        ends.chain(landings).fold(self.disturbed, Duration::max)
    }
}

/// How long each agent's name stood over a person's, until a watcher put that back.
fn repairs(history: &History) -> impl Iterator<Item = Duration> {
    let landings = history.landings.array_windows();
    landings.filter_map(|[(_, kept), (lost, late), (back, repair)]| {
        let [kept, late, repair] = [kept, late, repair].map(|call| &history.calls[*call]);
        let is_undone = repair.is_put_back
            && repair.name == kept.name
            && !late.is_put_back
            && history.writes[late.write].author == Author::Automatic;
        (is_undone && *back < history.probe.at).then(|| *back - *lost)
    })
}
