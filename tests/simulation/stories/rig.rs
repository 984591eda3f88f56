//! One deployment in memory: the stand-in API, a store, and any number of gateways.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use nameguard::store::{Change, Error, Snapshot, Store};
use nameguard::{Mode, NameGuardLayer};
use testkit::Caller;
use testkit::session::Session;
use testkit::standin::{Fault, On, StandIn};
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt, service_fn};

use crate::SESSION;
use crate::memory::Memory;

/// Longer than any watch.
pub(crate) const A_LONG_WHILE: f64 = 200.0;

pub(crate) const PEOPLE: [Caller; 3] = [Caller::BROWSER, Caller::LEGACY_BROWSER, Caller::PYTHON];
/// The first retries with a pair, and the second with a marker.
pub(crate) const AGENTS: [Caller; 2] = [Caller::AGENT, Caller::LEGACY_AGENT];

pub(crate) async fn wait(seconds: f64) {
    sleep(Duration::from_secs_f64(seconds)).await;
}

/// The future's output, and how many seconds it took.
pub(crate) async fn timed<T>(future: impl Future<Output = T>) -> (T, f64) {
    let started = Instant::now();
    (future.await, started.elapsed().as_secs_f64())
}

/// Where in a slow call the time goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Delay {
    BeforeItActs,
    AfterItActs,
}

pub(crate) const DELAYS: [Delay; 2] = [Delay::BeforeItActs, Delay::AfterItActs];

pub(crate) struct Rig {
    pub(crate) api: StandIn,
    pub(crate) store: Arc<Shared>,
    pub(crate) gateway: Gateway,
}

impl Rig {
    /// A deployment, and a session of it that does not exist yet.
    pub(crate) fn start() -> (Self, Session) {
        let api = StandIn::legacy();
        let store = Arc::new(Shared {
            memory: Memory::starting_at(api.clock().now()),
            is_down: AtomicBool::new(false),
            is_frozen: AtomicBool::new(false),
            confirms_late: AtomicBool::new(false),
            loads: AtomicUsize::new(0),
            writes: AtomicUsize::new(0),
        });
        let gateway = Gateway::new(&api, &store, Mode::Enforce);
        let session = gateway.session(SESSION);
        (
            Self {
                api,
                store,
                gateway,
            },
            session,
        )
    }

    /// The session, through one more gateway on the same store.
    pub(crate) fn replica(&self) -> Session {
        Gateway::new(&self.api, &self.store, Mode::Enforce).session(SESSION)
    }

    /// The session, through one more gateway on the same store, in `observe` mode.
    pub(crate) fn observer(&self) -> Session {
        Gateway::new(&self.api, &self.store, Mode::Observe).session(SESSION)
    }

    /// Ends the first gateway without warning, and gives the session through a new one.
    pub(crate) fn crash(&self) -> Session {
        self.gateway.life.0.store(false, SeqCst);
        self.replica()
    }

    pub(crate) fn slow(&self, on: On, seconds: f64, delay: Delay) -> Fault {
        self.api.every(on, move |mut call| {
            if delay == Delay::AfterItActs {
                call.commit();
            }
            call.release_after(Duration::from_secs_f64(seconds));
        })
    }
}

/// The store, with its faults and its counts.
pub(crate) struct Shared {
    pub(crate) memory: Memory,
    pub(crate) is_down: AtomicBool,
    /// Calls are neither answered nor refused until it thaws.
    pub(crate) is_frozen: AtomicBool,
    /// A write takes effect at once, and is confirmed after the guard has given up.
    pub(crate) confirms_late: AtomicBool,
    loads: AtomicUsize,
    writes: AtomicUsize,
}

impl Shared {
    /// How many loads and writes there have been since this was last called.
    pub(crate) fn take_calls(&self) -> (usize, usize) {
        (self.loads.swap(0, SeqCst), self.writes.swap(0, SeqCst))
    }

    pub(crate) fn bytes(&self) -> Bytes {
        let data = self.memory.data();
        data.get(SESSION).cloned().unwrap_or_default().0
    }

    /// Whether this text is anywhere in the store.
    pub(crate) fn holds(&self, text: &str) -> bool {
        let has_text = |bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some();
        let data = self.memory.data();
        data.values().any(|(bytes, _)| has_text(bytes))
    }

    pub(crate) fn flush(&self) {
        self.memory.data().clear();
    }
}

pub(crate) struct Gateway {
    pub(crate) layer: NameGuardLayer,
    api: StandIn,
    life: Life,
}

impl Gateway {
    fn new(api: &StandIn, store: &Arc<Shared>, mode: Mode) -> Self {
        let life = Life(Arc::new(AtomicBool::new(true)));
        let link = Link(store.clone(), life.clone());
        Self {
            layer: NameGuardLayer::builder(Arc::new(link)).mode(mode).build(),
            api: api.clone(),
            life,
        }
    }

    pub(crate) fn session(&self, id: impl ToString) -> Session {
        let (api, life) = (self.api.clone(), self.life.clone());
        let upstream = service_fn(move |request| life.clone().lasts(api.clone().oneshot(request)));
        Session::behind(self.layer.layer(upstream), &self.api, id)
    }
}

/// A dead gateway's tasks run on, but none of their calls leaves or returns.
#[derive(Clone)]
struct Life(Arc<AtomicBool>);

impl Life {
    async fn lasts<T>(self, call: impl Future<Output = T>) -> T {
        if self.0.load(SeqCst) {
            let answer = call.await;
            if self.0.load(SeqCst) {
                return answer;
            }
        }
        pending().await
    }
}

/// One gateway's way to the store.
struct Link(Arc<Shared>, Life);

impl Link {
    async fn call<T>(
        &self,
        count: &AtomicUsize,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let counted = async {
            count.fetch_add(1, SeqCst);
            while self.0.is_frozen.load(SeqCst) {
                wait(0.1).await;
            }
            if self.0.is_down.load(SeqCst) {
                return Err(Error::new("connection refused"));
            }
            call.await
        };
        self.1.clone().lasts(counted).await
    }
}

#[async_trait]
impl Store for Link {
    async fn load(&self, session: &str) -> Result<Snapshot, Error> {
        self.call(&self.0.loads, self.0.memory.load(session)).await
    }

    async fn replace(&self, session: &str, change: Change<'_>) -> Result<Option<Snapshot>, Error> {
        let replace = self.0.memory.replace(session, change);
        let outcome = self.call(&self.0.writes, replace).await;
        if self.0.confirms_late.load(SeqCst) {
            wait(2.0).await;
        }
        outcome
    }

    fn scan(&self) -> BoxStream<'_, Result<(String, Bytes), Error>> {
        self.0.memory.scan()
    }
}
