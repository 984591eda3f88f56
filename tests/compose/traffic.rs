//! Steady renames: in one new session after another, a person's and then an agent's stale one.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::join_all;
use testkit::{Caller, client, patiently};
use tokio::time::{sleep, timeout};

const CALLERS: usize = 4;
const PAUSE: Duration = Duration::from_millis(100);

pub(crate) const UNGUARDED: [&str; 2] = ["person 200 unguarded", "agent 200 unguarded"];
pub(crate) const OBSERVED: [&str; 2] = ["person 200 applied", "agent 200 would-refuse"];
pub(crate) const ENFORCED: [&str; 2] = ["person 200 applied", "agent 409 refused"];
pub(crate) const AGENTS_STOPPED: [&str; 2] = ["person 200 unguarded", "agent 502 unguarded"];

pub(crate) struct Traffic {
    door: SocketAddr,
    sessions: Cell<u64>,
}

impl Traffic {
    pub(crate) fn new(door: SocketAddr) -> Self {
        Self {
            door,
            sessions: Cell::new(0),
        }
    }

    /// Renames throughout a step, and on until the answers have settled on the last of `stages`.
    /// Fails on any answer that belongs to none of them.
    pub(crate) async fn during(&self, what: &str, stages: &[[&str; 2]], step: impl Future) {
        let is_done = Cell::new(false);
        let caller = async || {
            let mut answers = Vec::new();
            while !is_done.get() {
                answers.extend(self.round().await);
                sleep(PAUSE).await;
            }
            answers
        };
        let step = async {
            step.await;
            patiently(what, self.settle(*stages.last().unwrap())).await;
            is_done.set(true);
        };
        let (answers, ()) = tokio::join!(join_all((0..CALLERS).map(|_| caller())), step);

        let mut counts = BTreeMap::<_, u32>::new();
        for answer in answers.into_iter().flatten() {
            *counts.entry(answer).or_default() += 1;
        }
        println!("{what}: {counts:?}");
        let is_expected = |answer: &String| stages.as_flattened().contains(&answer.as_str());
        assert!(counts.keys().all(is_expected), "{what}: {counts:?}");
    }

    /// Traefik holds a change back for up to 2 s, so the answers must last for longer than that.
    pub(crate) async fn settle(&self, stage: [&str; 2]) {
        let mut streak = 0;
        while streak < 30 {
            // A rename that was sent to a dead container would wait 30 s for Traefik to give up.
            let answers = timeout(Duration::from_secs(2), self.round()).await;
            streak = if answers.is_ok_and(|answers| answers == stage) {
                streak + 1
            } else {
                0
            };
            sleep(PAUSE).await;
        }
    }

    async fn round(&self) -> [String; 2] {
        let session = format!("s{}", self.sessions.replace(self.sessions.get() + 1));
        let send = async |who, caller: Caller, name| {
            let reply = client::try_send(self.door, caller.rename(&session, name));
            match patiently("an answer", reply).await {
                Ok(reply) => {
                    let verdict = reply.verdict().unwrap_or("unguarded");
                    format!("{who} {} {verdict}", reply.status)
                }
                Err(error) => format!("{who} got no answer: {error}"),
            }
        };
        [
            send("person", Caller::BROWSER, "Q3 plan").await,
            send("agent", Caller::LEGACY_AGENT, "Chat").await,
        ]
    }
}
