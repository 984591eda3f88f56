//! Gateways, the API and the store, and the history of what they were asked.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use nameguard::NameGuardLayer;
use serde_json::Value;
use testkit::checker::{Author, Checker, History, Message, Timeline, Trouble, Write};
use testkit::standin::StandIn;
use testkit::{Caller, Reply, record};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tower::{Layer, ServiceExt, service_fn};

use crate::SESSION;
use crate::faults::{Fault, Faults, STALLED_AFTER};
use crate::link::Link;
use crate::memory::{Data, Memory};
use crate::weather::{Service, Weather, chance, delay, pick, up_to};

const HOUR: Duration = Duration::from_secs(3600);
const RECORD_LAG: Duration = Duration::from_millis(280);
/// Only strangers call this gateway, so it must never call the store.
const STRANGERS_GATEWAY: usize = 0;

pub(crate) struct World {
    pub(crate) api: StandIn,
    pub(crate) store: Memory,
    started: Instant,
    /// The transcript's time at the start.
    epoch: SystemTime,
    state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) outcome: Outcome,
    pub(crate) weather: Weather,
    /// For each write, its caller, and how the API serves it if not by the weather.
    pub(crate) callers: Vec<(Caller, Option<Service>)>,
    /// When the last call that is still on its way will have taken effect and been answered.
    pub(crate) busy_until: Duration,
    pub(crate) store_down_until: Duration,
    pub(crate) backups: Vec<(Duration, Data)>,
    /// Every gateway that was ever started, and whether it has crashed.
    gateways: Vec<(NameGuardLayer, CancellationToken)>,
    /// Each credential that was ever issued, by the caller that it is for.
    credentials: Vec<Option<String>>,
    /// Records on their way to the transcript, and when they get there.
    records: VecDeque<(Duration, Value)>,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) history: History,
    pub(crate) timeline: Timeline,
    pub(crate) faults: Faults,
    /// Reads and store calls, for whoever replays a seed.
    notes: Option<Vec<(Duration, String)>>,
}

impl Outcome {
    pub(crate) fn checker(&self) -> Checker<'_> {
        Checker {
            history: &self.history,
            timeline: &self.timeline,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let notes = self.notes.as_deref().unwrap_or_default();
        let notes: Vec<_> = notes.iter().cloned().chain(self.faults.notes()).collect();
        f.write_str(&self.checker().explain(&notes))
    }
}

impl World {
    pub(crate) fn new(takes_notes: bool) -> Arc<Self> {
        // Some time from 2020 to 2040, whatever the machine's clock says.
        let store_time = SystemTime::UNIX_EPOCH + 50 * 8766 * HOUR + up_to(20 * 8766 * HOUR);
        let mut state = State::default();
        let mut epoch = store_time;
        if chance(0.15) {
            epoch = pick([store_time - HOUR, store_time + HOUR]);
            let timeline = &mut state.outcome.timeline;
            timeline.add(Trouble::WrongClock, Duration::ZERO, Duration::MAX);
        }
        state.outcome.notes = takes_notes.then(Vec::new);
        let world = Arc::new(Self {
            api: StandIn::legacy(),
            store: Memory::starting_at(store_time),
            started: Instant::now(),
            epoch,
            state: Mutex::new(state),
        });
        world.api.stop_logging();
        (0..4).for_each(|_| world.start_gateway());
        world
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(crate) fn history<T>(&self, act: impl FnOnce(&mut History) -> T) -> T {
        act(&mut self.state().outcome.history)
    }

    pub(crate) fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// Ends the run. The gateways hold the world, so they must go for it to be freed.
    pub(crate) fn finish(&self) -> Outcome {
        std::mem::take(&mut *self.state()).outcome
    }

    pub(crate) fn note(&self, what: impl FnOnce() -> String) {
        if let Some(notes) = &mut self.state().outcome.notes {
            notes.push((self.now(), what()));
        }
    }

    pub(crate) fn suffer(&self, trouble: Trouble, from: Duration, to: Duration) {
        self.state().outcome.timeline.add(trouble, from, to);
        self.is_busy_until(to);
    }

    pub(crate) fn count(&self, fault: Fault) {
        self.state().outcome.faults.add(fault, self.now());
    }

    /// Whether a write that this picks out was for the session, from a caller whom the API knows.
    pub(crate) fn concerns_session(&self, picks: impl Fn(usize, &Write) -> bool) -> bool {
        let is_outsider =
            |write: &Write| matches!(write.author, Author::Stranger | Author::Neighbour);
        self.history(|history| {
            let mut writes = history.writes.iter().enumerate();
            writes.any(|(number, write)| picks(number, write) && !is_outsider(write))
        })
    }

    pub(crate) fn is_busy_until(&self, time: Duration) {
        let busy_until = &mut self.state().busy_until;
        *busy_until = time.max(*busy_until);
    }

    /// Sends a rename through any running gateway. There is no answer if that crashes.
    pub(crate) async fn rename(
        self: &Arc<Self>,
        author: Author,
        caller: Caller,
        name: &str,
        service: Option<Service>,
    ) -> (usize, Option<Reply>) {
        let link = self.choose_gateway(author);
        let credential = self.credential(caller);
        let caller = caller.refreshed(credential as u64);
        let write = Write {
            name: name.into(),
            author,
            gateway: link.gateway,
            credential,
            sent: self.now(),
            ..Write::default()
        };
        let (write, request) = self.history(|history| history.send(write, caller, SESSION));
        self.state().callers.push((caller, service));

        let (layer, to_api) = (self.state().gateways[link.gateway].0.clone(), link.clone());
        let gateway = layer.layer(service_fn(move |call| to_api.clone().call_api(call)));
        let reply = async { Reply::read(gateway.oneshot(request).await.unwrap()).await };
        let reply = link
            .crash
            .run_until_cancelled(reply)
            .await
            .map(Result::unwrap);
        self.history(|history| history.end(write, self.now(), reply.as_ref()));
        // Right after an answer is the worst time to die.
        (0..8).for_each(|_| link.maybe_crash());
        (write, reply)
    }

    pub(crate) fn go_around(&self, name: &str) {
        self.api.write_around(SESSION, name);
        self.history(|history| history.go_around(name, self.now()));
        self.state().callers.push((Caller::SCRIPT, None));
    }

    /// A person's message, whose record takes this much longer than usual, or never arrives.
    pub(crate) fn say(&self, text: &str, lateness: Option<Duration>) {
        if lateness.is_none() {
            self.count(Fault::Record);
        }
        let message = Message {
            text: text.into(),
            sent: self.now(),
            recorded: lateness.map(|late| self.record_after(late, record::user_message(text))),
        };
        self.history(|history| history.messages.push(message));
    }

    pub(crate) fn record(&self, record: Value) {
        let lateness = delay(self.state().weather.late_records);
        if lateness >= STALLED_AFTER {
            self.count(Fault::Record);
        }
        self.record_after(lateness, record);
    }

    /// One worker stores the records, so they keep their order.
    fn record_after(&self, lateness: Duration, record: Value) -> Duration {
        let record = record::sent_at(self.epoch + self.now(), record);
        let previous = self.state().records.back().map(|(at, _)| *at);
        let at = (self.now() + RECORD_LAG + lateness).max(previous.unwrap_or_default());
        self.state().records.push_back((at, record));
        self.is_busy_until(at);
        at
    }

    pub(crate) fn deliver_records(&self) {
        let records = &mut self.state().records;
        let due = records.partition_point(|(at, _)| *at <= self.now());
        let due = records.drain(..due).map(|(_, record)| record);
        self.api.ingest(SESSION, due);
    }

    /// Callers of one kind share a credential until it expires.
    fn credential(&self, caller: Caller) -> usize {
        let owner = Some(format!("{:?}", caller.marked("")));
        let credentials = &mut self.state().credentials;
        credentials
            .iter()
            .position(|it| *it == owner)
            .unwrap_or_else(|| {
                credentials.push(owner);
                credentials.len() - 1
            })
    }

    pub(crate) fn expire_credential_of(&self, write: usize) {
        let credential = self.history(|history| history.writes[write].credential);
        if self.state().credentials[credential].take().is_some() {
            self.api.expire(self.state().callers[write].0);
            self.suffer(Trouble::Expiry(credential), self.now(), self.now());
            if self.concerns_session(|number, _| number == write) {
                self.count(Fault::Expiry);
            }
        }
    }

    pub(crate) fn start_gateway(self: &Arc<Self>) {
        let crash = CancellationToken::new();
        let link = Link {
            world: self.clone(),
            gateway: self.state().gateways.len(),
            crash: crash.clone(),
        };
        let layer = NameGuardLayer::new(Arc::new(link));
        self.state().gateways.push((layer, crash));
    }

    fn choose_gateway(self: &Arc<Self>, author: Author) -> Link {
        let gateways = &self.state().gateways;
        let running: Vec<_> = (0..gateways.len())
            .filter(|&gateway| gateway != STRANGERS_GATEWAY || author == Author::Stranger)
            .filter(|&gateway| !gateways[gateway].1.is_cancelled())
            .collect();
        let gateway = fastrand::choice(running).unwrap();
        Link {
            world: self.clone(),
            gateway,
            crash: gateways[gateway].1.clone(),
        }
    }
}
