//! What decides comes at the end of a transcript of 34 MiB. Only time limits the reading.

use testkit::Caller;
use testkit::record::{self, Harness};
use testkit::session::{IS_MANUAL, Session, assert_problem};

use super::rig::{Rig, wait};
use crate::{FIRST_MESSAGE, SESSION};

const SIZE: usize = 34 << 20;

/// A session whose agent has said that much, in records of this size.
fn talkative(record_size: usize) -> (Rig, Session) {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    rig.api
        .pad(SESSION, SIZE.div_ceil(record_size), record_size);
    (rig, s)
}

async fn named(record_size: usize) -> (Rig, Session) {
    let (rig, s) = talkative(record_size);
    s.rename(Caller::BROWSER, "Mine").await;
    wait(10.0).await;
    (rig, s)
}

#[tokio::test(start_paused = true)]
async fn a_marker_works_once_the_person_has_asked() {
    for record_size in [60_000, 3_500_000] {
        let (_rig, s) = named(record_size).await;
        let reply = s.agent_is_asked(Caller::LEGACY_AGENT, "Budget").await;
        s.assert_applied(&reply, "Budget");
    }
}

#[tokio::test(start_paused = true)]
async fn a_standalone_agent_is_recognized() {
    for record_size in [60_000, 3_500_000] {
        let (_rig, s) = named(record_size).await;
        let reply = s.agent_calls(Caller::STANDALONE_AGENT, "Stale").await;
        s.assert_refused(&reply, IS_MANUAL, "Mine");
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_past_the_limit_hides_no_standalone_agent() {
    let (_rig, s) = named(6 << 20).await;
    let reply = s.agent_calls(Caller::STANDALONE_AGENT, "Stale").await;
    assert_problem(&reply, 503, "unavailable");
    assert_eq!(s.name(), "Mine");
}

#[tokio::test(start_paused = true)]
async fn a_parked_pair_is_refused() {
    let (_rig, s) = named(60_000).await;
    let refusal = s.agent_calls(Caller::AGENT, "Stale").await;
    let reply = s.agent_retries(Caller::AGENT, "Stale", &refusal).await;
    s.assert_refused(&reply, IS_MANUAL, "Mine");
}

#[tokio::test(start_paused = true)]
async fn the_agents_own_found_name_gives_way() {
    let (rig, s) = talkative(60_000);
    s.ingest(record::rename(Harness::Pi, "own", "The agent's"));
    rig.api.write_around(SESSION, "The agent's");
    s.rename(Caller::AGENT, "The agent's next").await;
}
