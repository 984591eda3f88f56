//! Renames through real gateways while things break, and a checker of what became of each name.
//!
//! Each session gets a short burst of concurrent renames, every one with a name of its own. It is
//! then left alone until every repair is due, and judged by its history and the run's faults.

mod api;
mod checker;
mod history;
mod load;
mod timeline;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub use self::checker::{Finding, Limit, Violation};
use self::history::History;
use self::timeline::Timeline;
pub use self::timeline::Trouble;
use crate::Gateway;
use crate::standin::{Fault, Server, StandIn};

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
    sessions: BTreeMap<String, History>,
    started: u64,
    report: Report,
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
            self.route(number, &gateways[number]);
        }
        gateways
    }

    /// Sends a share of the load to this gateway, in place of any that had its number.
    pub fn route(&self, number: usize, gateway: &Gateway) {
        let gateways = &mut self.state().gateways;
        gateways.resize(gateways.len().max(number + 1), gateway.addr);
        gateways[number] = gateway.addr;
    }

    /// Tells the checker of a fault that lasts as long as the future does.
    pub async fn suffer<T>(&self, trouble: Trouble, fault: impl Future<Output = T>) -> T {
        let event = self.state().timeline.begin(trouble, self.now());
        let outcome = fault.await;
        self.state().timeline.end(event, self.now());
        outcome
    }

    /// How many renames a gateway has answered.
    pub fn answered(&self) -> u64 {
        let answers = &self.state().report.answers;
        answers
            .iter()
            .filter(|(answer, _)| !answer.ends_with(history::NO_ANSWER))
            .map(|(_, count)| count)
            .sum()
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
