//! One session, and the steps and checks that the tests' stories are told in.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::Response;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tower::{BoxError, Service, ServiceExt};

use crate::checker::STORE_TIME;
use crate::client::{self, Request};
use crate::record::{self, Harness};
use crate::standin::{Held, On, Project, StandIn};
use crate::{Caller, Gateway, Reply, eventually, patiently};

pub const IS_MANUAL: &str = "session_name_is_manual";
pub const CHANGED: &str = "session_name_changed";
pub const CLEAR_IS_MANUAL: &str = "session_name_clear_is_manual";

pub type Pair = (String, u64);

type Entrance = dyn Fn(Request) -> BoxFuture<'static, Result<Reply, BoxError>> + Send + Sync;

#[derive(Clone)]
pub struct Session {
    pub id: String,
    pub api: StandIn,
    entrance: Arc<Entrance>,
}

impl Session {
    /// A session whose callers send their requests to this address.
    pub fn at(address: SocketAddr, api: &StandIn, id: impl ToString) -> Self {
        Self {
            id: id.to_string(),
            api: api.clone(),
            entrance: Arc::new(move |request| client::try_send(address, request).boxed()),
        }
    }

    /// A session whose callers hand their requests to this service.
    pub fn behind<S, B>(service: S, api: &StandIn, id: impl ToString) -> Self
    where
        S: Service<Request, Response = Response<B>, Error: Into<BoxError>, Future: Send>,
        S: Clone + Send + Sync + 'static,
        B: http_body::Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    {
        let send = move |request| {
            let answer = service
                .clone()
                .map_err(Into::<BoxError>::into)
                .oneshot(request);
            async { Reply::read(answer.await?).await }.boxed()
        };
        Self {
            id: id.to_string(),
            api: api.clone(),
            entrance: Arc::new(send),
        }
    }

    pub fn via(&self, gateway: &Gateway) -> Self {
        Self::at(gateway.addr, &self.api, &self.id)
    }

    /// The same session, reached with no gateway in the way.
    pub fn direct(&self) -> Self {
        Self::behind(self.api.clone(), &self.api, &self.id)
    }

    /// The session with the same id in another project.
    pub fn of(&self, project: Project) -> Self {
        Self {
            api: self.api.of(project),
            ..self.clone()
        }
    }

    /// The name in the API's row.
    pub fn name(&self) -> String {
        self.api.name(&self.id).unwrap_or_default()
    }

    pub fn description(&self) -> Option<String> {
        self.api.row(&self.id)?.description
    }

    /// Every name that the API has been sent for it, in order.
    pub fn names_sent(&self) -> Vec<String> {
        let calls = self.api.calls().into_iter();
        let own = calls.filter(|call| call.session().as_ref() == Some(&self.id));
        own.filter_map(|call| call.name()).collect()
    }

    /// Puts a user's message in the transcript.
    pub fn user_says(&self, message: &str) {
        self.ingest([record::user_message(message)]);
    }

    pub fn ingest(&self, records: impl IntoIterator<Item = Value>) {
        self.api.ingest(&self.id, records);
    }

    pub async fn send(&self, request: Request) -> Reply {
        let what = format!("an answer to {} {}", request.method(), request.uri());
        let reply = patiently(&what, (self.entrance)(request)).await;
        reply.unwrap_or_else(|error| panic!("expected {what}: {error}"))
    }

    /// A `rename_session` call as the runner makes it, with its records in the transcript.
    pub async fn call_tool(&self, agent: Caller, harness: Harness, arguments: Value) -> Reply {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        let id = format!("call-{}", CALLS.fetch_add(1, Ordering::Relaxed));
        self.ingest([record::rename_call_with(harness, &id, arguments.clone())]);
        let reply = self.edit(agent, arguments).await;
        self.ingest([record::answered(harness, &id, &reply)]);
        reply
    }

    /// Such a call on Pi, with a name alone.
    pub async fn agent_calls(&self, agent: Caller, name: &str) -> Reply {
        self.call_tool(agent, Harness::Pi, json!({"name": name}))
            .await
    }

    /// Such a call with the authorization from a refusal: its marker, or else its pair.
    pub async fn agent_retries(&self, agent: Caller, name: &str, refusal: &Reply) -> Reply {
        self.call_tool(agent, Harness::Pi, authorized(name, refusal))
            .await
    }

    /// The person asks for a name, and the agent tries again if it is refused.
    pub async fn agent_is_asked(&self, agent: Caller, name: &str) -> Reply {
        self.user_says(&format!("Rename this session to {name}"));
        match self.agent_calls(agent, name).await {
            refusal if refusal.status == 409 => self.agent_retries(agent, name, &refusal).await,
            reply => reply,
        }
    }

    pub async fn edit(&self, caller: Caller, body: Value) -> Reply {
        self.send(caller.edit(&self.id, body)).await
    }

    pub async fn try_rename(&self, caller: Caller, name: &str) -> Reply {
        self.send(caller.rename(&self.id, name)).await
    }

    pub async fn try_replace(&self, name: &str, pair: &Pair) -> Reply {
        self.send(Caller::AGENT.replace(&self.id, name, pair)).await
    }

    /// A rename that must be applied.
    pub async fn rename(&self, caller: Caller, name: &str) {
        let reply = despite_a_slow_store(|| self.try_rename(caller, name)).await;
        self.assert_applied(&reply, name);
    }

    /// An asked-for rename that must be applied.
    pub async fn replace(&self, name: &str, pair: &Pair) {
        self.assert_applied(&self.try_replace(name, pair).await, name);
    }

    /// A rename that must be refused over the row's name, as a person's.
    pub async fn refuses(&self, caller: Caller, name: &str) -> Reply {
        let kept = self.name();
        let reply = despite_a_slow_store(|| self.try_rename(caller, name)).await;
        self.assert_refused(&reply, IS_MANUAL, &kept);
        reply
    }

    /// Checks that a stale agent's call leaves this name standing. Gives the refusal's pair.
    pub async fn keeps(&self, name: &str) -> Pair {
        let reply = despite_a_slow_store(|| self.try_rename(Caller::AGENT, "A stale name")).await;
        self.assert_refused(&reply, IS_MANUAL, name);
        reply.pair()
    }

    /// Waits until the row has this name, as when a watching gateway puts it back.
    pub async fn regains(&self, name: &str) {
        let what = format!("{} to be named {name:?} again", self.id);
        eventually(&what, async || self.name() == name).await;
    }

    #[track_caller]
    pub fn assert_applied(&self, reply: &Reply, name: &str) {
        let outcome = (reply.status, reply.verdict(), reply.name(), self.name());
        let expected = (200, Some("applied"), Some(name.into()), name.into());
        assert_eq!(outcome, expected, "{}: {reply:?}", self.id);
    }

    #[track_caller]
    pub fn assert_refused(&self, reply: &Reply, code: &str, kept: &str) {
        let outcome = (reply.status, reply.verdict(), reply.code(), self.name());
        let expected = (409, Some("refused"), Some(code.into()), kept.into());
        assert_eq!(outcome, expected, "{}: {reply:?}", self.id);
        assert_eq!(reply.pair().0, kept, "{}", self.id);
    }

    /// Starts a rename and does not wait for its answer.
    pub fn begin(&self, caller: Caller, name: &str) -> InFlight {
        let request = caller.rename(&self.id, name);
        InFlight(tokio::spawn((self.entrance)(request)))
    }

    /// Starts a rename, and returns once the API holds the write, not yet committed.
    pub async fn stall(&self, caller: Caller, name: &str) -> (InFlight, Held) {
        self.stall_at(On::rename(name), caller, name).await
    }

    /// Starts a rename, and returns once the API holds that call of the gateway's.
    pub async fn stall_at(&self, on: On, caller: Caller, name: &str) -> (InFlight, Held) {
        let hold = self.api.hold(on.session(&self.id));
        let rename = self.begin(caller, name);
        (rename, hold.arrived().await)
    }

    /// A rename whose connection to the API is reset. It can still land at any time.
    pub async fn leave_unanswered(&self, caller: Caller, name: &str) -> Held {
        let (rename, mut write) = self.stall(caller, name).await;
        write.reset();
        let reply = rename.reply().await;
        let outcome = (reply.status, reply.verdict());
        assert_eq!(outcome, (502, Some("unknown")), "{reply:?}");
        write
    }
}

/// The arguments of a call that follows this refusal's next step.
pub fn authorized(name: &str, refusal: &Reply) -> Value {
    let (current, revision) = refusal.pair();
    match refusal.json()["detail"]["details"].get("replace_marker") {
        Some(marker) => json!({"name": name, "description": marker}),
        None => json!({"name": name, "replacing_name": current, "replacing_revision": revision}),
    }
}

pub struct InFlight(JoinHandle<Result<Reply, BoxError>>);

impl InFlight {
    pub async fn reply(self) -> Reply {
        let reply = patiently("the answer to a rename", self.0).await;
        reply.unwrap().expect("an answer from the gateway")
    }

    /// Hangs up, whether or not the answer has come.
    pub fn abandon(self) {
        self.0.abort();
    }

    pub async fn hang_up(self) {
        self.0.abort();
        assert!(self.0.await.is_err(), "answered before the hang-up");
    }
}

/// Sends a rename again, up to twice, if the gateway gave up on its store after waiting a real
/// second for it. A busy machine can keep a healthy store that long. A store that fails at once,
/// or under paused time, or every time, still shows in the reply.
pub async fn despite_a_slow_store<F: Future<Output = Reply>>(send: impl Fn() -> F) -> Reply {
    for _ in 0..2 {
        let sent = Instant::now();
        let reply = send().await;
        let gave_up = matches!(reply.verdict(), Some("unrecorded" | "unavailable"));
        if !gave_up || sent.elapsed() < STORE_TIME {
            return reply;
        }
    }
    send().await
}

/// Checks one of the gateway's own errors: its status, its verdict and the envelope's shape.
#[track_caller]
pub fn assert_problem(reply: &Reply, status: u16, verdict: &str) {
    let outcome = (reply.status, reply.verdict());
    assert_eq!(outcome, (status, Some(verdict)), "{reply:?}");
    assert_eq!(reply.header("content-type"), Some("application/json"));
    let detail = &reply.json()["detail"];
    if status == 422 {
        let error = &detail[0];
        let is_apis_shape =
            error["type"].is_string() && error["loc"].is_array() && error["msg"].is_string();
        return assert!(is_apis_shape, "{reply:?}");
    }
    for key in ["code", "message", "next_step"] {
        let is_given = detail[key].as_str().is_some_and(|text| !text.is_empty());
        assert!(is_given, "no {key}: {reply:?}");
    }
    let is_temporary = status >= 500;
    assert_eq!(detail["retryable"], is_temporary, "{reply:?}");
    assert_eq!(reply.header("retry-after").is_some(), is_temporary);
}
