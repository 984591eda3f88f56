//! A gateway starts from the journal that it last stored, which another may have changed since.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use testkit::Caller;

use super::rig::{Rig, wait};
use crate::{FIRST_MESSAGE, SESSION};

const AGENT: Caller = Caller::AGENT;
const PERSON: Caller = Caller::BROWSER;

#[tokio::test(start_paused = true)]
async fn a_session_is_loaded_once_a_minute_while_one_gateway_renames_it() {
    for caller in [AGENT, PERSON] {
        let (rig, s) = Rig::start();
        for (pause, loads) in [(0.0, 1), (30.0, 0), (29.0, 0), (2.0, 1), (1.0, 0)] {
            wait(pause).await;
            s.rename(caller, &format!("After {pause} seconds")).await;
            assert_eq!(rig.store.take_calls(), (loads, 2), "{caller:?} {pause}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_large_journal_is_not_kept() {
    let (rig, s) = Rig::start();
    s.rename(PERSON, &"long".repeat(1200)).await;
    rig.store.take_calls();
    s.rename(PERSON, "Short").await;
    assert_eq!(rig.store.take_calls(), (1, 2));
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
async fn a_read_that_agrees_only_with_the_kept_copy_is_not_believed() {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    s.rename(AGENT, "Budget").await;
    rig.replica().agent_calls(AGENT, "Forecast").await;
    rig.api.write_around(SESSION, "Budget");
    s.keeps("Budget").await;
}

#[tokio::test(start_paused = true)]
async fn a_refusal_never_goes_by_the_kept_copy() {
    let (rig, s) = Rig::start();
    let elsewhere = rig.replica();
    s.rename(PERSON, "Budget").await;
    elsewhere.rename(PERSON, "").await;
    elsewhere.rename(AGENT, "Budget").await;
    s.rename(AGENT, "Forecast").await;
}

#[tokio::test(start_paused = true)]
async fn a_person_whose_kept_copy_is_out_of_date_pays_one_round_trip_and_no_call() {
    let (rig, s) = Rig::start();
    s.rename(PERSON, "First").await;
    rig.replica().rename(PERSON, "Second").await;
    rig.store.take_calls();
    rig.api.take_calls();
    s.rename(PERSON, "Third").await;
    assert_eq!(rig.store.take_calls(), (1, 3));
    assert_eq!(rig.api.take_calls().len(), 1);
    s.keeps("Third").await;
}

#[tokio::test(start_paused = true)]
async fn a_store_that_has_forgotten_is_not_refilled_from_a_copy_that_may_be_stale() {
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
async fn an_outage_does_not_hand_an_erased_history_to_the_watcher() {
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
async fn a_rename_in_an_outage_is_not_dated_by_the_kept_copys_clock() {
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
