//! A session that changes between two of one gateway's writes to it.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use testkit::Caller;

use super::rig::{Rig, wait};
use crate::{FIRST_MESSAGE, SESSION};

const AGENT: Caller = Caller::AGENT;
const PERSON: Caller = Caller::BROWSER;

#[tokio::test(start_paused = true)]
async fn a_rename_is_one_load_and_two_writes_on_whichever_gateway() {
    for caller in [AGENT, PERSON] {
        let (rig, here) = Rig::start();
        for (s, name) in [
            (&here, "First"),
            (&rig.replica(), "Second"),
            (&here, "Third"),
        ] {
            s.rename(caller, name).await;
            assert_eq!(rig.store.take_calls(), (1, 2), "{caller:?} {name}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_person_who_adopts_the_agents_name_elsewhere_keeps_it() {
    let (rig, s) = Rig::start();
    s.rename(AGENT, "Budget").await;
    rig.replica().rename(PERSON, "Budget").await;
    s.keeps("Budget").await;
}

#[tokio::test(start_paused = true)]
async fn a_person_who_adopts_the_agents_name_in_an_outage_keeps_it() {
    let (rig, s) = Rig::start();
    let (agent, mut write) = s.stall(AGENT, "Budget").await;
    write.commit();
    rig.store.is_down.store(true, SeqCst);
    assert_eq!(s.try_rename(PERSON, "Budget").await.status, 200);
    rig.store.is_down.store(false, SeqCst);
    write.release();
    s.assert_applied(&agent.reply().await, "Budget");
    s.keeps("Budget").await;
}

#[tokio::test(start_paused = true)]
async fn a_name_that_was_typed_round_the_gateway_since_is_kept() {
    let (rig, s) = Rig::start();
    s.rename(AGENT, "Budget").await;
    rig.api.write_around(SESSION, "Mine");
    s.keeps("Mine").await;
}

#[tokio::test(start_paused = true)]
async fn an_agents_earlier_name_that_was_typed_round_the_gateway_is_kept() {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    s.rename(AGENT, "Budget").await;
    rig.replica().agent_calls(AGENT, "Forecast").await;
    rig.api.write_around(SESSION, "Budget");
    s.keeps("Budget").await;
}

#[tokio::test(start_paused = true)]
async fn a_clear_on_another_gateway_lifts_the_protection() {
    let (rig, s) = Rig::start();
    let elsewhere = rig.replica();
    s.rename(PERSON, "Budget").await;
    elsewhere.rename(PERSON, "").await;
    elsewhere.rename(AGENT, "Budget").await;
    s.rename(AGENT, "Forecast").await;
}

#[tokio::test(start_paused = true)]
async fn an_adopted_name_outlasts_a_flush() {
    let (rig, s) = Rig::start();
    let elsewhere = rig.replica();
    s.user_says(FIRST_MESSAGE);
    s.agent_calls(AGENT, "Budget").await;
    elsewhere.rename(PERSON, "Budget").await;
    assert_eq!(elsewhere.agent_calls(AGENT, "Stale").await.status, 409);
    rig.store.flush();
    s.keeps("Budget").await;
}

#[tokio::test(start_paused = true)]
async fn an_outage_does_not_bring_back_an_erased_history() {
    let (rig, s) = Rig::start();
    s.rename(AGENT, "Confidential").await;
    s.rename(AGENT, "Budget").await;
    rig.store.flush();
    rig.store.is_down.store(true, SeqCst);
    assert_eq!(s.try_rename(AGENT, "Forecast").await.status, 503);
    rig.store.is_down.store(false, SeqCst);
    wait(10.0).await;
    assert!(!String::from_utf8_lossy(&rig.store.bytes()).contains("Confidential"));
}

#[tokio::test(start_paused = true)]
async fn a_rename_in_an_outage_is_dated_by_the_stores_clock_as_it_has_been_set_since() {
    let (rig, s) = Rig::start();
    s.rename(PERSON, "First").await;
    *rig.store.memory.epoch.lock().unwrap() += Duration::from_secs(5);
    rig.replica().rename(PERSON, "Second").await;
    wait(1.0).await;
    rig.store.is_down.store(true, SeqCst);
    assert_eq!(s.try_rename(PERSON, "Third").await.status, 200);
    rig.store.is_down.store(false, SeqCst);
    wait(10.0).await;
    s.keeps("Third").await;
}
