//! A client that hangs up, or a gateway that is killed, at each step of a guarded write.

use futures_util::future::join_all;
use http::Method;
use testkit::Caller;
use testkit::standin::{Held, On};

use crate::rig::Rig;
use testkit::session::{InFlight, Session};

const TITLE: &str = "A title";

on_redis!(
    a_persons_rename_finishes_without_its_client,
    an_agent_that_hangs_up_leaves_no_stuck_lock,
    a_persons_write_that_outlives_its_gateway_is_protected,
    a_gateway_killed_under_an_agent_leaves_no_stuck_lock,
);
on_embedded!(a_persons_write_that_outlives_its_gateway_is_protected);

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Step {
    Read,
    Transcript,
    Write,
    Answer,
}

/// Brings one rename to each step, each on its own session.
async fn park(rig: &Rig, caller: Caller, name: &str) -> Vec<(Step, Session, InFlight, Held)> {
    let mut parked = Vec::new();
    for (step, on) in [
        (Step::Write, On::rename(name)),
        (Step::Answer, On::rename(name)),
        (Step::Read, On::read()),
        (Step::Transcript, On::transcript()),
    ] {
        let s = rig.session(format!("{step:?}"));
        rig.api.heartbeat(&s.id, TITLE);
        s.user_says(TITLE);
        // So that the transcript would not protect the name: only the gateway's record can.
        s.user_says(name);
        let (rename, mut call) = s.stall_at(on, caller, name).await;
        if step == Step::Answer {
            call.commit();
        }
        parked.push((step, s, rename, call));
    }
    parked
}

async fn hang_up(s: &Session, rename: InFlight) {
    rename.hang_up().await;
    // A round trip, so that the gateway has seen the connection close.
    s.send(Caller::SCRIPT.request(Method::GET, "/api/health", ""))
        .await;
}

async fn a_persons_rename_finishes_without_its_client(rig: Rig) {
    let parked = park(&rig, Caller::LEGACY_BROWSER, "Mine").await;
    let checks = parked.into_iter().map(async |(_, s, rename, call)| {
        hang_up(&s, rename).await;
        call.release();
        s.regains("Mine").await;
        s.keeps("Mine").await;
    });
    join_all(checks).await;
}

#[tokio::test]
async fn a_persons_rename_finishes_though_its_client_left_while_it_waited() {
    let rig = Rig::redis().await;
    let other = rig.replica().await;
    let (here, there) = (rig.session("s"), rig.session("s").via(&other));
    let (agent, write) = here.stall(Caller::AGENT, "The agent's").await;
    let person = rig
        .begin_behind_the_lock(&there, Caller::BROWSER, "Mine")
        .await;
    hang_up(&there, person).await;
    write.release();
    agent.reply().await;
    there.regains("Mine").await;
    there.keeps("Mine").await;
}

async fn an_agent_that_hangs_up_leaves_no_stuck_lock(rig: Rig) {
    let parked = park(&rig, Caller::LEGACY_AGENT, "The agent's").await;
    let checks = parked.into_iter().map(async |(_, s, rename, call)| {
        hang_up(&s, rename).await;
        call.release();
        // Unlike a person, an agent never goes ahead of a lock.
        s.rename(Caller::AGENT, "The next one").await;
        s.rename(Caller::BROWSER, "Mine").await;
        s.keeps("Mine").await;
    });
    join_all(checks).await;
}

async fn a_persons_write_that_outlives_its_gateway_is_protected(mut rig: Rig) {
    let parked = park(&rig, Caller::LEGACY_BROWSER, "Mine").await;
    rig.gateway.restart().await;
    let checks = parked.into_iter().map(async |(step, s, _, call)| {
        let s = s.via(&rig.gateway);
        call.release();
        if step >= Step::Write {
            s.keeps("Mine").await;
        } else {
            s.rename(Caller::AGENT, "Nobody had named it").await;
        }
    });
    join_all(checks).await;
}

async fn a_gateway_killed_under_an_agent_leaves_no_stuck_lock(mut rig: Rig) {
    let parked = park(&rig, Caller::LEGACY_AGENT, "The agent's").await;
    rig.gateway.restart().await;
    let checks = parked.into_iter().map(async |(_, s, _, call)| {
        let s = s.via(&rig.gateway);
        s.rename(Caller::BROWSER, "Mine").await;
        call.release();
        s.regains("Mine").await;
        s.keeps("Mine").await;
    });
    join_all(checks).await;
}
