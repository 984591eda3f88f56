//! Gateways, with every call that they make to the API and the store exposed to the weather.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use http::Request;
use http_body_util::Full;
use nameguard::NameGuardLayer;
use nameguard::naming::Ledger;
use nameguard::store::{Bid, Commit, Error, Grant, Snapshot, Store};
use testkit::Reply;
use testkit::standin::{Held, Route, StandIn};
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt, service_fn};

use crate::SESSION;
use crate::history::{History, Intent, Loss, Op};
use crate::memory::{Data, Memory};
use crate::weather::{SKEW, Weather, chance, delay, up_to};

pub(crate) struct World {
    pub(crate) api: StandIn,
    started: Instant,
    store: Memory,
    state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) history: History,
    pub(crate) weather: Weather,
    pub(crate) landings: Vec<(String, usize)>,
    /// Every gateway that was ever started. The last three that have not crashed are running.
    gateways: Vec<NameGuardLayer>,
    store_down_until: Duration,
    backups: Vec<(Duration, Data)>,
    /// When the last call that is still on its way will have taken effect and been answered.
    pub(crate) busy_until: Duration,
}

impl World {
    pub(crate) fn new(api: StandIn) -> Arc<Self> {
        let world = Arc::new(Self {
            api,
            started: Instant::now(),
            store: Memory::default(),
            state: Mutex::default(),
        });
        (0..3).for_each(|_| world.start_gateway());
        world
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(crate) fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// Ends the run. The gateways hold the world, so they must go for it to be freed.
    pub(crate) fn finish(&self) -> History {
        std::mem::take(&mut *self.state()).history
    }

    pub(crate) fn log(&self, what: String) {
        self.state().history.log.push((self.now(), what));
    }

    fn start_gateway(self: &Arc<Self>) {
        let link = Link {
            world: self.clone(),
            gateway: self.state().gateways.len(),
        };
        let epoch = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000) + up_to(SKEW);
        let started = self.started;
        let layer = NameGuardLayer::builder(Arc::new(link))
            .clock(move || epoch + started.elapsed())
            .build();
        self.state().gateways.push(layer);
    }

    /// Sends a rename through any running gateway. There is no answer if that crashes.
    pub(crate) async fn rename(
        self: &Arc<Self>,
        intent: Intent,
        name: &str,
        mut request: Request<Full<Bytes>>,
    ) -> Option<Reply> {
        let (op, link, layer) = {
            let state = &mut *self.state();
            let running = (0..state.gateways.len())
                .filter(|gateway| !state.history.crashed.contains(gateway));
            let gateway = fastrand::choice(running.collect::<Vec<_>>()).unwrap();
            let (name, invoked) = (name.to_owned(), self.now());
            let op = Op {
                intent,
                name,
                gateway,
                invoked,
                sent: None,
                spent_reading: Duration::ZERO,
                transcript_failed: false,
                answer: None,
            };
            state.history.log.push((
                invoked,
                format!(
                    "op {} at g{gateway}: {:?} {:?} {}",
                    state.history.ops.len(),
                    op.intent,
                    op.name,
                    request
                        .uri()
                        .query()
                        .unwrap()
                        .split('&')
                        .find(|pair| pair.starts_with("name_source"))
                        .unwrap_or_default()
                ),
            ));
            state.history.ops.push(op);
            (
                state.history.ops.len() - 1,
                Link {
                    world: self.clone(),
                    gateway,
                },
                state.gateways[gateway].clone(),
            )
        };
        request.headers_mut().insert("x-request-id", op.into());

        let to_api = link.clone();
        let api = service_fn(move |request| {
            let link = to_api.clone();
            async move {
                link.survive().await;
                let answer = link.world.api.clone().oneshot(request).await;
                link.survive().await;
                answer
            }
        });
        let reply = Reply::read(layer.layer(api).oneshot(request).await.unwrap())
            .await
            .unwrap();
        if link.has_crashed() {
            return None;
        }
        self.log(format!(
            "op {op}: {} {:?} {}",
            reply.status,
            reply.verdict(),
            reply.json()["detail"]["details"]
        ));
        self.state().history.ops[op].answer = Some((self.now(), reply.clone()));
        // Right after an answer is the worst time to die.
        (0..3).for_each(|_| link.maybe_crash());
        Some(reply)
    }

    /// Decides when a call to the API takes effect, and what its caller hears.
    pub(crate) async fn serve(self: Arc<Self>, mut held: Held) {
        let call = held.call();
        let op: usize = call.headers["x-request-id"]
            .to_str()
            .unwrap()
            .parse()
            .unwrap();
        let (name, weather) = (call.name(), self.state().weather);
        let (stalls, fails) = match name {
            Some(_) => (weather.write_stalls, chance(weather.write_fails)),
            None => (weather.read_stalls, chance(weather.read_fails)),
        };
        let (before, after) = (delay(stalls), delay(stalls / 3.0));
        let what = format!("op {op}: {:?} {name:?}", call.route);
        {
            let state = &mut *self.state();
            state.busy_until = state.busy_until.max(self.now() + before + after);
            let op = &mut state.history.ops[op];
            op.transcript_failed |=
                call.route == Route::Transcript && (fails || before + after > SKEW);
            op.spent_reading += if name.is_none() {
                before + after
            } else {
                Duration::ZERO
            };
            op.sent = op
                .sent
                .or((name.as_ref() == Some(&op.name)).then_some((self.now(), op.spent_reading)));
        }
        let fail = |held: &mut Held| {
            if fastrand::bool() {
                held.reset()
            } else {
                held.fail(502)
            }
        };
        let fails_early = fails && fastrand::bool();
        self.log(format!(
            "{what} arrives{}",
            if fails_early { " and fails" } else { "" }
        ));
        if fails_early {
            fail(&mut held);
        }
        sleep(before).await;
        if !(fails && chance(0.2)) {
            let old_name = self.api.name(SESSION);
            held.commit();
            let new_name = self
                .api
                .name(SESSION)
                .filter(|name| Some(name) != old_name.as_ref());
            self.state()
                .landings
                .extend(new_name.map(|name| (name, op)));
            self.log(format!(
                "{what} takes effect; the row has {:?}",
                self.api.name(SESSION)
            ));
        }
        sleep(after).await;
        if fails {
            fail(&mut held)
        } else {
            held.release()
        }
    }

    fn maybe_lose_data(&self) {
        let (now, state) = (self.now(), &mut *self.state());
        let data = &mut *self.store.0.lock().unwrap();
        if state.weather.store_loses == 0.0 {
            return;
        }
        state.backups.push((now, data.clone()));
        if chance(state.weather.store_loses) {
            // A flush, or a failover to a replica that is a few writes behind.
            let backup = state
                .backups
                .iter()
                .rev()
                .nth(fastrand::usize(1..8))
                .filter(|_| fastrand::bool());
            let loss = Loss {
                at: now,
                back_to: backup.map(|(at, _)| *at),
            };
            *data = backup.map(|(_, data)| data.clone()).unwrap_or_default();
            state.backups.clear();
            state.history.losses.push(loss);
            state.history.log.push((now, format!("{loss:?}")));
        }
    }
}

/// One gateway's way out. Once it has crashed, nothing more passes in either direction.
#[derive(Clone)]
struct Link {
    world: Arc<World>,
    gateway: usize,
}

impl Link {
    fn has_crashed(&self) -> bool {
        self.world.state().history.crashed.contains(&self.gateway)
    }

    fn maybe_crash(&self) {
        if !self.has_crashed() && chance(self.world.state().weather.crashes) {
            self.world.log(format!("g{} crashes", self.gateway));
            self.world.state().history.crashed.push(self.gateway);
            self.world.start_gateway();
        }
    }

    async fn survive(&self) {
        self.maybe_crash();
        if self.has_crashed() {
            std::future::pending().await
        }
    }

    /// The call runs in a task of its own: like a packet that was sent, it cannot be taken back.
    async fn call_store<T: Send + 'static>(
        &self,
        describe: fn(&T) -> Option<String>,
        call: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        self.survive().await;
        let world = &self.world;
        let (weather, now) = (world.state().weather, world.now());
        let (before, after) = (
            delay(weather.store_stalls / 2.0),
            delay(weather.store_stalls / 2.0),
        );
        let (fails, down) = {
            let mut state = world.state();
            let fails = chance(weather.store_fails);
            if fails && chance(0.3) {
                state.store_down_until = now + delay(1.0);
            }
            state.busy_until = state
                .busy_until
                .max(now + before + after)
                .max(state.store_down_until);
            state.history.store_failed |= fails || before + after > SKEW;
            (fails, now < state.store_down_until)
        };
        let Self { world, gateway } = self.clone();
        let effect = tokio::spawn(async move {
            sleep(before).await;
            world.maybe_lose_data();
            let result = if down {
                Err(Error::new("down"))
            } else {
                call.await
            };
            if let Some(what) = result
                .as_ref()
                .map_or(Some("finds the store down".into()), describe)
            {
                world.log(format!(
                    "g{gateway} {what}{}",
                    if fails { ", and hears nothing" } else { "" }
                ));
            }
            sleep(after).await;
            if fails {
                Err(Error::new("connection lost"))
            } else {
                result
            }
        });
        let result = effect.await.unwrap();
        self.survive().await;
        result
    }
}

#[async_trait]
impl Store for Link {
    async fn acquire(&self, session: &str, bid: Bid<'_>) -> Result<Option<Grant>, Error> {
        let (world, session, note) = (self.world.clone(), session.to_owned(), bid.note.to_vec());
        let bid = Bid { note: &[], ..bid };
        self.call_store(describe_grant, async move {
            world
                .store
                .acquire(&session, Bid { note: &note, ..bid })
                .await
        })
        .await
    }

    async fn commit(&self, session: &str, commit: Commit<'_>) -> Result<bool, Error> {
        let (world, session, ledger) = (
            self.world.clone(),
            session.to_owned(),
            commit.ledger.to_vec(),
        );
        let commit = Commit {
            ledger: &[],
            ..commit
        };
        // A commit that is resent after a dropped connection is applied, and then turned down.
        let resent = chance(world.state().weather.store_fails);
        self.call_store(|done| Some(format!("commits: {done}")), async move {
            let applied = world
                .store
                .commit(
                    &session,
                    Commit {
                        ledger: &ledger,
                        ..commit
                    },
                )
                .await?;
            Ok(applied && !(resent && commit.renew.is_none()))
        })
        .await
    }

    async fn peek(&self, session: &str) -> Result<Snapshot, Error> {
        self.world.store.peek(session).await
    }

    fn scan(&self) -> BoxStream<'_, Result<(String, Bytes), Error>> {
        self.world.store.scan()
    }
}

fn describe_grant(grant: &Option<Grant>) -> Option<String> {
    let grant = grant.as_ref()?;
    let ledger = Ledger::decode(&grant.ledger).unwrap();
    let record = ledger
        .records
        .values()
        .next()
        .map(|record| (&record.name, record.source, record.revision));
    let (doubts, notes) = (ledger.doubts.iter().count(), grant.abandoned.len());
    Some(format!(
        "acquires {record:?} with {doubts} doubts and {notes} notes"
    ))
}
