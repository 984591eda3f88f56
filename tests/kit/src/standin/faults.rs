//! Faults. They are all made of one thing: a call is [`Held`], and the test decides when it takes
//! effect and what its caller hears, in either order.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use http::Response;
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use super::answer::Answer;
use super::{Body, Call, Route, StandIn};
use crate::patiently;

/// Picks the calls that a fault applies to.
#[derive(Clone, Debug, Default)]
pub struct On {
    route: Option<Route>,
    session: Option<String>,
    name: Option<String>,
}

impl On {
    /// Any call but a health check.
    pub fn any() -> Self {
        Self::default()
    }

    /// Any header write, `{}` included.
    pub fn write() -> Self {
        Self::route(Route::Write)
    }

    /// A header write of this name.
    pub fn rename(name: &str) -> Self {
        Self {
            name: Some(name.to_owned()),
            ..Self::write()
        }
    }

    pub fn read() -> Self {
        Self::route(Route::Read)
    }

    pub fn transcript() -> Self {
        Self::route(Route::Transcript)
    }

    pub fn route(route: Route) -> Self {
        Self {
            route: Some(route),
            ..Self::any()
        }
    }

    pub fn session(self, session: &str) -> Self {
        Self {
            session: Some(session.to_owned()),
            ..self
        }
    }

    fn matches(&self, call: &Call) -> bool {
        (self.route).map_or(call.route != Route::Health, |route| route == call.route)
            && (self.session.is_none() || self.session == call.session())
            && (self.name.is_none() || self.name == call.name())
    }
}

type Action = Arc<dyn Fn(Held) + Send + Sync>;

#[derive(Default)]
pub(super) struct Traps(Vec<Trap>);

struct Trap {
    on: On,
    once: bool,
    action: Action,
}

impl Traps {
    fn spring(&mut self, call: &Call) -> Option<Action> {
        let index = self.0.iter().position(|trap| trap.on.matches(call))?;
        Some(if self.0[index].once {
            self.0.remove(index).action
        } else {
            Arc::clone(&self.0[index].action)
        })
    }
}

/// Where several faults match a call, the oldest gets it.
impl StandIn {
    /// Holds the next matching call, before it takes effect.
    pub fn hold(&self, on: On) -> Hold {
        let what = format!("a call to the API: {on:?}");
        let (arrival, arrivals) = mpsc::unbounded_channel();
        self.next(on, move |held| {
            if let Err(unwanted) = arrival.send(held) {
                unwanted.0.release();
            }
        });
        Hold { what, arrivals }
    }

    /// Hands the next matching call to `action`, as in `|mut call| call.commit().fail(500)`.
    pub fn next(&self, on: On, action: impl Fn(Held) + Send + Sync + 'static) {
        self.set_trap(on, true, Arc::new(action));
    }

    /// Hands every matching call to `action`, until the [`Fault`] is dropped.
    pub fn every(&self, on: On, action: impl Fn(Held) + Send + Sync + 'static) -> Fault {
        let action: Action = Arc::new(action);
        self.set_trap(on, false, Arc::clone(&action));
        let api = self.clone();
        Fault { api, action }
    }

    /// Makes every call but a health check take this long, until the [`Fault`] is dropped.
    pub fn take_time(&self, time: Duration) -> Fault {
        self.every(On::any(), move |call| call.release_after(time))
    }

    fn set_trap(&self, on: On, once: bool, action: Action) {
        self.shared().traps.0.push(Trap { on, once, action });
    }

    pub(super) async fn pass_traps(self, call: Arc<Call>) -> Result<Response<Body>, Reset> {
        let Some(action) = self.shared().traps.spring(&call) else {
            return Ok(self.execute(&call));
        };
        let (caller, answer) = oneshot::channel();
        action(Held {
            api: self,
            call,
            caller: Some(caller),
            committed: false,
            outcome: None,
        });
        answer.await.map_err(|_| Reset)
    }
}

/// A lasting fault. Dropping it ends it.
#[must_use]
pub struct Fault {
    api: StandIn,
    action: Action,
}

impl Drop for Fault {
    fn drop(&mut self) {
        let traps = &mut self.api.shared().traps.0;
        traps.retain(|trap| !Arc::ptr_eq(&trap.action, &self.action));
    }
}

/// A call that is expected. If this is dropped first, the call goes through as usual.
#[must_use]
pub struct Hold {
    what: String,
    arrivals: mpsc::UnboundedReceiver<Held>,
}

impl Hold {
    /// Waits for the call.
    pub async fn arrived(mut self) -> Held {
        let held = patiently(&self.what, self.arrivals.recv()).await;
        held.expect("a stand-in that outlives its holds")
    }
}

/// A call that has arrived. It can take effect long after its caller has gone.
///
/// Dropping it resets the connection, and loses the call unless it was committed.
pub struct Held {
    api: StandIn,
    call: Arc<Call>,
    caller: Option<oneshot::Sender<Response<Body>>>,
    committed: bool,
    outcome: Option<Response<Body>>,
}

impl Held {
    pub fn call(&self) -> &Call {
        &self.call
    }

    /// Lets the call take effect now, if it has not, and tells the caller nothing.
    pub fn commit(&mut self) -> &mut Self {
        if !std::mem::replace(&mut self.committed, true) {
            self.outcome = Some(self.api.execute(&self.call));
        }
        self
    }

    /// Commits the call, and gives its answer to the caller if they still wait.
    pub fn release(mut self) {
        let outcome = self.commit().outcome.take();
        self.tell(outcome);
    }

    /// [Releases](Self::release) the call after this long. To delay only its answer, commit first.
    pub fn release_after(self, delay: Duration) {
        tokio::spawn(async move {
            sleep(delay).await;
            self.release();
        });
    }

    /// Answers a header write with the row as it stands, and writes nothing. The API does so when
    /// the name sent was the row's as it looked, and another write committed before its own.
    pub fn overtaken(mut self) {
        self.call = Arc::new(Call {
            body: r#"{"name":null}"#.into(),
            ..Call::clone(&self.call)
        });
        self.release();
    }

    /// Answers with this status, whether or not the call has taken effect.
    pub fn fail(&mut self, status: u16) {
        let answer = Answer::server_error(status).into_response(&self.call.headers);
        self.tell(Some(answer));
    }

    /// Answers 429 with `Retry-After`, as the EE edition does past its rate limit.
    pub fn throttle(&mut self, seconds: u64) {
        let answer = Answer::throttled(seconds).into_response(&self.call.headers);
        self.tell(Some(answer));
    }

    /// Answers 200 with this JSON, each piece as it comes.
    pub fn answer(&mut self, json: BoxStream<'static, Bytes>) {
        self.tell(Some(Answer::pieces(json).into_response(&self.call.headers)));
    }

    /// Drops the connection, whether or not the call has taken effect.
    pub fn reset(&mut self) {
        self.tell(None);
    }

    /// Keeps the caller waiting until they hang up. The call never takes effect.
    pub fn stall(mut self) {
        tokio::spawn(async move { self.abandoned().await });
    }

    /// Waits until the caller has hung up.
    pub async fn abandoned(&mut self) {
        if let Some(caller) = &mut self.caller {
            patiently("the caller to hang up", caller.closed()).await;
        }
    }

    fn tell(&mut self, answer: Option<Response<Body>>) {
        if let Some((caller, answer)) = self.caller.take().zip(answer) {
            // Fails when the caller has gone.
            let _ = caller.send(answer);
        }
    }
}

/// The connection was dropped with no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reset;

impl fmt::Display for Reset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("connection reset by the API")
    }
}

impl std::error::Error for Reset {}
