//! Renames through real gateways while things break, for the [checker](crate::checker) to judge.
//!
//! Each session gets a short burst of concurrent renames, every one with a name of its own. It is
//! then left alone until every repair is due, and judged by its history and the run's faults.

mod api;
mod load;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::Gateway;
pub use crate::checker::{Finding, Limit, Trouble, Violation};
use crate::checker::{History, Timeline};
use crate::standin::{Fault, Server, StandIn};

/// How far a replica may be behind its primary when a failover begins.
const REPLICATION_LAG: Duration = Duration::from_secs(1);

/// An API, the load on it and the verdicts so far. Clones are the same run.
#[derive(Clone)]
pub struct Run {
    api: StandIn,
    seed: u64,
    began: Instant,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    gateways: Vec<SocketAddr>,
    timeline: Timeline,
    /// Those not judged yet.
    sessions: BTreeMap<String, Session>,
    started: u64,
    answered: u64,
    report: Report,
}

#[derive(Default)]
struct Session {
    history: History,
    /// When the API last let go of a call that it mishandled. It may be in the future.
    disturbed: Duration,
    /// Whether the API is to behave from now on.
    is_closing: bool,
}

#[derive(Debug, Default)]
pub struct Report {
    /// Renames by their author, status and `nameguard` header.
    pub answers: BTreeMap<String, u64>,
    pub api_faults: BTreeMap<&'static str, u64>,
    /// Sessions by what became of their name.
    pub findings: BTreeMap<Finding, u64>,
    /// How long each late automatic write stood over a person's name, where a watcher undid it.
    pub repairs: Vec<Duration>,
    /// The history of each session that broke a promise.
    pub violations: Vec<String>,
    /// The history of each session that met a limit.
    pub limits: Vec<String>,
}

/// Keeps the API up.
pub struct Api {
    pub server: Server,
    _faults: Fault,
}

impl Run {
    /// The API mishandles `fault_rate` of the calls that it gets.
    pub fn start(seed: u64, fault_rate: f64) -> (Self, Api) {
        let api = StandIn::legacy();
        api.stop_logging();
        let run = Self {
            api,
            seed,
            began: Instant::now(),
            state: Arc::default(),
        };
        let api = Api {
            server: run.api.serve(),
            _faults: run.disturb_api(fault_rate),
        };
        (run, api)
    }

    /// Starts three gateways of two workers each on this Redis, and shares the load among them.
    pub async fn start_gateways(&self, binary: &str, api: &Api, redis: &str) -> Vec<Gateway> {
        let upstream = api.server.url();
        let args = ["--upstream", &upstream, "--redis", redis, "--workers", "2"];
        let mut gateways = Vec::new();
        for number in 0..3 {
            gateways.push(Gateway::start(binary, args).await);
            self.route(number, gateways[number].addr);
        }
        gateways
    }

    /// Sends a share of the load to the gateway at this address, in place of any that had its number.
    pub fn route(&self, number: usize, address: SocketAddr) {
        let gateways = &mut self.state().gateways;
        gateways.resize(gateways.len().max(number + 1), address);
        gateways[number] = address;
    }

    /// Tells the checker of a fault that lasts as long as the future does.
    pub async fn suffer<T>(&self, trouble: Trouble, fault: impl Future<Output = T>) -> T {
        let from = match trouble {
            Trouble::RollBack => self.now().saturating_sub(REPLICATION_LAG),
            _ => self.now(),
        };
        let event = {
            let timeline = &mut self.state().timeline;
            timeline.add(trouble, from, Duration::MAX);
            timeline.0.len() - 1
        };
        let outcome = fault.await;
        self.state().timeline.0[event].to = self.now();
        outcome
    }

    /// How many renames a gateway has answered.
    pub fn answered(&self) -> u64 {
        self.state().answered
    }

    pub fn take_report(&self) -> Report {
        std::mem::take(&mut self.state().report)
    }

    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}
