//! One gateway's way to the API and the store, with every call exposed to the weather.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use http::header::RETRY_AFTER;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use nameguard::store::{Change, Error, Snapshot, Store};
use testkit::checker::{Author, History, READ_TIME, STORE_TIME, Trouble};
use testkit::standin::Reset;
use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::SESSION;
use crate::faults::{Fault, STALLED_AFTER};
use crate::weather::{chance, delay, pick};
use crate::world::World;

/// A call to the store that takes longer is a fault.
const PROMPT: Duration = Duration::from_millis(50);

type Answer = Result<Response<Full<Bytes>>, Reset>;

/// Once the gateway has crashed, nothing more passes in either direction.
#[derive(Clone)]
pub(crate) struct Link {
    pub(crate) world: Arc<World>,
    pub(crate) gateway: usize,
    pub(crate) crash: CancellationToken,
}

impl Link {
    pub(crate) fn maybe_crash(&self) {
        let (world, now) = (&self.world, self.world.now());
        if !self.crash.is_cancelled() && chance(world.state().weather.crashes) {
            self.crash.cancel();
            world.suffer(Trouble::Kill(self.gateway), now, now);
            if world.concerns_session(|_, write| write.gateway == self.gateway) {
                world.count(Fault::Crash);
            }
            world.start_gateway();
        }
    }

    async fn survive(&self) {
        self.maybe_crash();
        if self.crash.is_cancelled() {
            std::future::pending().await
        }
    }

    /// The call runs in a task of its own: like a packet that was sent, it cannot be taken back.
    pub(crate) async fn call_api(self, request: Request<impl http_body::Body>) -> Answer {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map_err(|_| Reset)?.to_bytes();
        self.survive().await;
        let (caller, answer) = oneshot::channel();
        tokio::spawn(self.clone().serve(Request::from_parts(head, body), caller));
        let answer = answer.await.unwrap();
        self.survive().await;
        answer
    }

    /// Decides when a call to the API takes effect, and what its caller hears.
    async fn serve(self, request: Request<Bytes>, caller: oneshot::Sender<Answer>) {
        let (world, now) = (&self.world, self.world.now());
        let write = History::behind(request.headers()).expect("a caller's headers");
        let body = serde_json::from_slice(request.body()).unwrap_or_default();
        let call = world.history(|history| history.arrive(write, &body, now));
        let route = request.uri().clone();

        let weather = world.state().weather;
        let exception = world.state().callers[write].1;
        let service = exception.unwrap_or(call.map_or(weather.reads, |_| weather.writes));
        let (before, after) = service.delays();
        world.is_busy_until(now + before + after);
        let is_throttled = exception.is_none() && chance(weather.throttles);
        let fails = chance(service.fails);
        let fault = match call {
            _ if !is_throttled && !fails && before + after < STALLED_AFTER => None,
            Some(call) => Some(Fault::Write(call)),
            None if is_throttled || fails => Some(Fault::Read),
            None if before + after >= service.slowness + STALLED_AFTER => Some(Fault::Read),
            None => Some(Fault::SlowReads),
        };
        if let Some(fault) = fault.filter(|_| world.concerns_session(|it, _| it == write)) {
            world.count(fault);
        }
        if call.is_none() {
            let is_lost = is_throttled || fails || before + after >= READ_TIME;
            let withholds_row = is_lost && !route.path().contains("records");
            world.history(|history| history.read(write, now, before + after, withholds_row));
        }
        if chance(weather.expiries) {
            world.expire_credential_of(write);
        }

        let mut caller = Some(caller);
        let mut tell = |answer: Answer| {
            let Some(caller) = caller.take() else { return };
            let status = answer.as_ref().ok().map(|it| it.status().as_u16());
            match call {
                Some(call) => world.history(|history| {
                    history.calls[call].answered = status.map(|it| (world.now(), it));
                }),
                None => world.note(|| format!("      w{write} {} hears {status:?}", route.path())),
            }
            // Fails when the caller has gone.
            let _ = caller.send(answer);
        };
        if is_throttled {
            let wait = fastrand::u64(1..=5);
            world.is_busy_until(now + Duration::from_secs(wait + 1));
            sleep(delay(0.0)).await;
            return tell(Ok(failure(429)
                .header(RETRY_AFTER, wait)
                .body(Full::default())
                .unwrap()));
        }
        let fail = || pick([Ok(failure(502).body(Full::default()).unwrap()), Err(Reset)]);
        if fails && fastrand::bool() {
            sleep(Duration::from_millis(1)).await;
            tell(fail());
        }
        sleep(before).await;
        let mut answer = None;
        if !(fails && chance(0.2)) {
            answer = Some(self.commit(request, write, call).await);
        }
        sleep(after).await;
        tell(answer.filter(|_| !fails).map_or_else(fail, Ok));
    }

    async fn commit(
        &self,
        request: Request<Bytes>,
        write: usize,
        call: Option<usize>,
    ) -> Response<Full<Bytes>> {
        let (world, route) = (&self.world, request.uri().clone());
        world.deliver_records();
        let (head, body) = world.api.respond(request).into_parts();
        world.history(|history| {
            if head.status == 200 && history.writes[write].author != Author::Neighbour {
                history
                    .landings
                    .extend(call.map(|call| (world.now(), call)));
            }
        });
        if call.is_none() {
            world.note(|| {
                format!(
                    "      w{write} {} sees {:?}",
                    route.path(),
                    world.api.name(SESSION)
                )
            });
        }
        let body = body.collect().await.expect("a whole answer").to_bytes();
        Response::from_parts(head, Full::new(body))
    }

    async fn call_store<T: Send + 'static>(
        &self,
        call: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        self.survive().await;
        let (world, now, gateway) = (self.world.clone(), self.world.now(), self.gateway);
        world.history(|history| {
            if history
                .first_store_calls
                .iter()
                .all(|(_, it)| *it != gateway)
            {
                history.first_store_calls.push((now, gateway));
            }
        });
        let service = world.state().weather.store;
        let ((before, after), fails) = (service.delays(), chance(service.fails));
        // All the calls that meet one outage are one fault.
        let was_down = now < world.state().store_down_until;
        if !was_down && (fails || before + after >= STORE_TIME) {
            world.count(Fault::Store);
        }
        if fails && chance(0.3) {
            let until = (now + delay(1.0)).max(world.state().store_down_until);
            world.state().store_down_until = until;
            world.suffer(Trouble::Outage, now, until);
        }
        if fails || before + after > PROMPT {
            world.suffer(Trouble::Cutoff(gateway), now, now + before + after);
        }
        if before + after <= STORE_TIME {
            world.history(|it| it.round_trip = it.round_trip.max(before + after));
        }
        let is_down = now < world.state().store_down_until;
        let effect = tokio::spawn(async move {
            sleep(before).await;
            maybe_lose_data(&world);
            let result = if is_down { None } else { Some(call.await) };
            sleep(after).await;
            let result = result.filter(|_| !fails);
            result.unwrap_or_else(|| Err(Error::new("connection lost")))
        });
        let result = effect.await.unwrap();
        self.survive().await;
        result
    }
}

fn failure(status: u16) -> http::response::Builder {
    Response::builder().status(status)
}

/// A flush, or a failover to a replica that is a few calls behind.
fn maybe_lose_data(world: &World) {
    let (now, losses) = (world.now(), world.state().weather.losses);
    if losses == 0.0 {
        return;
    }
    world
        .state()
        .backups
        .push((now, world.store.data().clone()));
    if chance(losses) {
        let backups = std::mem::take(&mut world.state().backups);
        let backup = backups.into_iter().rev().nth(fastrand::usize(1..12));
        let (trouble, from, data) = match backup.filter(|_| fastrand::bool()) {
            Some((from, data)) => (Trouble::RollBack, from, data),
            None => (Trouble::Loss, now, Default::default()),
        };
        *world.store.data() = data;
        world.suffer(trouble, from, now);
        world.count(Fault::Loss);
    }
}

#[async_trait]
impl Store for Link {
    async fn load(&self, session: &str) -> Result<Snapshot, Error> {
        let (Self { world, gateway, .. }, session) = (self.clone(), session.to_owned());
        self.call_store(async move {
            world.note(|| format!("        g{gateway} loads"));
            world.store.load(&session).await
        })
        .await
    }

    async fn replace(&self, session: &str, change: Change<'_>) -> Result<Option<Snapshot>, Error> {
        let holds_credential = memchr::memmem::find(change.bytes, b"t0ps3cret").is_some();
        assert!(!holds_credential, "a credential was stored");
        let (Self { world, gateway, .. }, session) = (self.clone(), session.to_owned());
        let (expected, bytes) = (change.expected.to_vec(), change.bytes.to_vec());
        let keep_for = change.keep_for;
        let is_resent = chance(world.state().weather.store.fails);
        self.call_store(async move {
            let change = Change {
                expected: &expected,
                bytes: &bytes,
                keep_for,
            };
            let mut conflict = world.store.replace(&session, change).await?;
            world.note(|| format!("        g{gateway} stores: {}", conflict.is_none()));
            if is_resent {
                sleep(delay(0.0)).await;
                conflict = world.store.replace(&session, change).await?;
            }
            Ok(conflict)
        })
        .await
    }

    fn scan(&self) -> BoxStream<'_, Result<(String, Bytes), Error>> {
        self.world.store.scan()
    }
}
