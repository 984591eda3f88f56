//! One session, and the steps and checks that the tests' stories are told in.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use serde_json::Value;
use testkit::record::user_message;
use testkit::standin::{Held, On, StandIn};
use testkit::{Caller, Gateway, Reply, client, eventually, patiently};
use tokio::task::JoinHandle;
use tower::BoxError;

pub(crate) const IS_MANUAL: &str = "session_name_is_manual";
pub(crate) const CHANGED: &str = "session_name_changed";
pub(crate) const CLEAR_IS_MANUAL: &str = "session_name_clear_is_manual";

pub(crate) type Pair = (String, u64);

#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) id: String,
    pub(crate) api: StandIn,
    pub(crate) gateway: SocketAddr,
}

impl Session {
    pub(crate) fn via(&self, gateway: &Gateway) -> Self {
        Self {
            gateway: gateway.addr,
            ..self.clone()
        }
    }

    /// The name in the API's row.
    pub(crate) fn name(&self) -> String {
        self.api.name(&self.id).unwrap_or_default()
    }

    pub(crate) fn description(&self) -> Option<String> {
        self.api.row(&self.id)?.description
    }

    /// Every name that the API has been sent for it, in order.
    pub(crate) fn names_sent(&self) -> Vec<String> {
        let calls = self.api.calls().into_iter();
        let own = calls.filter(|call| call.session().as_ref() == Some(&self.id));
        own.filter_map(|call| call.name()).collect()
    }

    /// Puts a user's message in the transcript.
    pub(crate) fn user_says(&self, message: &str) {
        self.api.ingest(&self.id, [user_message(message)]);
    }

    pub(crate) async fn send(&self, request: client::Request) -> Reply {
        client::send(self.gateway, request).await
    }

    pub(crate) async fn edit(&self, caller: Caller, body: Value) -> Reply {
        self.send(caller.edit(&self.id, body)).await
    }

    pub(crate) async fn try_rename(&self, caller: Caller, name: &str) -> Reply {
        self.send(caller.rename(&self.id, name)).await
    }

    pub(crate) async fn try_replace(&self, name: &str, pair: &Pair) -> Reply {
        self.send(Caller::AGENT.replace(&self.id, name, pair)).await
    }

    /// A rename that must be applied.
    pub(crate) async fn rename(&self, caller: Caller, name: &str) {
        self.assert_applied(&self.try_rename(caller, name).await, name);
    }

    /// An asked-for rename that must be applied.
    pub(crate) async fn replace(&self, name: &str, pair: &Pair) {
        self.assert_applied(&self.try_replace(name, pair).await, name);
    }

    /// A rename that must be refused over the row's name, as a person's.
    pub(crate) async fn refuses(&self, caller: Caller, name: &str) -> Reply {
        let kept = self.name();
        let reply = self.try_rename(caller, name).await;
        self.assert_refused(&reply, IS_MANUAL, &kept);
        reply
    }

    /// Checks that a stale agent's call leaves this name standing. Gives the refusal's pair.
    pub(crate) async fn keeps(&self, name: &str) -> Pair {
        let reply = self.try_rename(Caller::AGENT, "A stale name").await;
        self.assert_refused(&reply, IS_MANUAL, name);
        reply.pair()
    }

    /// Checks that a watching gateway puts this name back within the promised time.
    pub(crate) async fn regains(&self, name: &str) {
        let landed = Instant::now();
        let what = format!("{} to be named {name:?} again", self.id);
        eventually(&what, async || self.name() == name).await;
        let took = landed.elapsed();
        assert!(took < Duration::from_secs(5), "{what}: took {took:?}");
    }

    #[track_caller]
    pub(crate) fn assert_applied(&self, reply: &Reply, name: &str) {
        let outcome = (reply.status, reply.verdict(), reply.name(), self.name());
        let expected = (200, Some("applied"), Some(name.into()), name.into());
        assert_eq!(outcome, expected, "{}: {reply:?}", self.id);
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, reply: &Reply, code: &str, kept: &str) {
        let outcome = (reply.status, reply.verdict(), reply.code(), self.name());
        let expected = (409, Some("refused"), Some(code.into()), kept.into());
        assert_eq!(outcome, expected, "{}: {reply:?}", self.id);
        assert_eq!(reply.pair().0, kept, "{}", self.id);
    }

    /// Starts a rename and does not wait for its answer.
    pub(crate) fn begin(&self, caller: Caller, name: &str) -> InFlight {
        let request = caller.rename(&self.id, name);
        InFlight(tokio::spawn(client::try_send(self.gateway, request)))
    }

    /// Starts a rename, and returns once the API holds the write, not yet committed.
    pub(crate) async fn stall(&self, caller: Caller, name: &str) -> (InFlight, Held) {
        self.stall_at(On::rename(name), caller, name).await
    }

    /// Starts a rename, and returns once the API holds that call of the gateway's.
    pub(crate) async fn stall_at(&self, on: On, caller: Caller, name: &str) -> (InFlight, Held) {
        let hold = self.api.hold(on.session(&self.id));
        let rename = self.begin(caller, name);
        (rename, hold.arrived().await)
    }

    /// A rename whose connection to the API is reset. It can still land at any time.
    pub(crate) async fn leave_in_doubt(&self, caller: Caller, name: &str) -> Held {
        let (rename, mut write) = self.stall(caller, name).await;
        write.reset();
        let reply = rename.reply().await;
        let outcome = (reply.status, reply.verdict());
        assert_eq!(outcome, (502, Some("unknown")), "{reply:?}");
        write
    }
}

pub(crate) struct InFlight(JoinHandle<Result<Reply, BoxError>>);

impl InFlight {
    pub(crate) async fn reply(self) -> Reply {
        let reply = patiently("the answer to a rename", self.0).await;
        reply.unwrap().expect("an answer from the gateway")
    }

    pub(crate) async fn hang_up(self) {
        self.0.abort();
        assert!(self.0.await.is_err(), "answered before the hang-up");
    }
}

/// Checks one of the gateway's own errors: its status, its verdict and the envelope's shape.
#[track_caller]
pub(crate) fn assert_problem(reply: &Reply, status: u16, verdict: &str) {
    let outcome = (reply.status, reply.verdict());
    assert_eq!(outcome, (status, Some(verdict)), "{reply:?}");
    assert_eq!(reply.header("content-type"), Some("application/json"));
    let detail = &reply.json()["detail"];
    for key in ["code", "message", "next_step"] {
        let is_given = detail[key].as_str().is_some_and(|text| !text.is_empty());
        assert!(is_given, "no {key}: {reply:?}");
    }
    let is_temporary = status >= 500;
    assert_eq!(detail["retryable"], is_temporary, "{reply:?}");
    assert_eq!(reply.header("retry-after").is_some(), is_temporary);
}
