//! A newer agent that retries with the pair. It is refused only where the order of events shows
//! that nobody can have asked: the person renamed the session during this very turn.

use std::time::Duration;

use testkit::record::{self, Harness};
use testkit::session::{IS_MANUAL, Session, authorized};
use testkit::standin::{Held, Kind, On, Transcripts};
use testkit::{Caller, Reply};

use super::rig::{A_LONG_WHILE, PEOPLE, Rig, timed, wait};
use crate::{FIRST_MESSAGE, SESSION};

const AGENT: Caller = Caller::AGENT;

/// The agent's call waits for approval, the person renames, and the call then runs and is refused.
async fn park(s: &Session, person: Caller) -> Reply {
    s.user_says(FIRST_MESSAGE);
    s.ingest([record::rename_call(Harness::Pi, "parked", "Stale")]);
    s.ingest(record::parked("parked"));
    wait(30.0).await;
    s.rename(person, "Mine").await;
    wait(30.0).await;
    s.ingest([record::rename_call(Harness::Pi, "parked", "Stale")]);
    s.ingest([record::approval("parked", true)]);
    let refusal = s.refuses(AGENT, "Stale").await;
    s.ingest([record::answered(Harness::Pi, "parked", &refusal)]);
    refusal
}

async fn parked() -> (Rig, Session, Reply) {
    let (rig, s) = Rig::start();
    let refusal = park(&s, Caller::BROWSER).await;
    (rig, s, refusal)
}

#[tokio::test(start_paused = true)]
async fn a_parked_call_that_retries_with_the_pair_is_refused_until_the_person_asks() {
    for (harness, person) in Harness::ALL
        .into_iter()
        .flat_map(|h| PEOPLE.map(|p| (h, p)))
    {
        for kind in [Kind::Legacy, Kind::Native] {
            println!("{harness:?} {person:?} {kind:?}");
            let (rig, s) = Rig::start();
            rig.api.set_kind(kind);
            let refusal = park(&s, person).await;
            for name in ["Stale", "Reworded"] {
                let retry = authorized(name, &refusal);
                let reply = rig.replica().call_tool(AGENT, harness, retry).await;
                s.assert_refused(&reply, IS_MANUAL, "Mine");
                wait(A_LONG_WHILE).await;
            }

            // Those tries did not spend it.
            s.user_says("Give this chat a better title");
            s.assert_applied(&s.agent_retries(AGENT, "Budget", &refusal).await, "Budget");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_pair_is_refused_when_the_person_renames_while_the_turn_runs() {
    let (_rig, s) = Rig::start();
    s.rename(Caller::BROWSER, "First").await;
    wait(30.0).await;
    s.user_says("Rename this session to Budget");
    wait(10.0).await;
    s.rename(Caller::BROWSER, "Mine").await;
    wait(10.0).await;
    let refusal = s.agent_calls(AGENT, "Budget").await;
    let reply = s.agent_retries(AGENT, "Budget", &refusal).await;
    s.assert_refused(&reply, IS_MANUAL, "Mine");
}

/// Sends the pair, whose records reach the transcript this much later.
async fn retry_ahead_of_records(lag: f64, message: Option<&str>) -> (Session, Reply) {
    let (_rig, s, refusal) = parked().await;
    let arguments = authorized("Stale", &refusal);
    let records = async {
        wait(lag).await;
        s.ingest(message.map(record::user_message));
        let call = record::rename_call_with(Harness::Pi, "retry", arguments.clone());
        s.ingest([call]);
    };
    let (reply, ()) = tokio::join!(s.edit(AGENT, arguments.clone()), records);
    (s, reply)
}

#[tokio::test(start_paused = true)]
async fn a_parked_pair_is_refused_though_its_record_is_still_on_the_way() {
    for lag in [0.28, 0.6, 0.9] {
        let (s, reply) = retry_ahead_of_records(lag, None).await;
        s.assert_refused(&reply, IS_MANUAL, "Mine");
    }
}

#[tokio::test(start_paused = true)]
async fn a_real_request_passes_though_its_message_is_still_on_the_way() {
    for lag in [0.28, 0.9, 5.0] {
        let (s, reply) = retry_ahead_of_records(lag, Some("Rename it")).await;
        s.assert_applied(&reply, "Stale");
    }
}

#[tokio::test(start_paused = true)]
async fn one_request_allows_any_number_of_pairs_and_none_waits() {
    let (_rig, s, _) = parked().await;
    s.user_says("Keep your progress in the title");
    for name in ["Step 1", "Step 2", "Step 3"] {
        let refusal = s.agent_calls(AGENT, name).await;
        let (reply, took) = timed(s.agent_retries(AGENT, name, &refusal)).await;
        s.assert_applied(&reply, name);
        assert_eq!(took, 0.0);
        wait(10.0).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_scripts_pair_passes_after_a_second_at_most() {
    let waiting = record::rename_call(Harness::Pi, "other", "Another name");
    let ended = record::rename_call(Harness::Pi, "ended", "The script's");
    let denied = record::denied(Harness::Pi, "ended");
    for records in [vec![], vec![waiting], vec![ended, denied]] {
        let (_rig, s, refusal) = parked().await;
        s.ingest(records);
        let script = Caller::SCRIPT.marked("automatic");
        let (reply, took) = timed(s.edit(script, authorized("The script's", &refusal))).await;
        s.assert_applied(&reply, "The script's");
        assert!(took <= 1.1, "{took}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_pair_passes_when_the_transcript_fails() {
    let failures: [fn(Held); 5] = [
        |mut query| query.fail(500),
        |mut query| query.fail(403),
        |mut query| query.throttle(30),
        |mut query| query.reset(),
        Held::stall,
    ];
    for failure in failures {
        let (rig, s, refusal) = parked().await;
        let _failing = rig.api.every(On::transcript(), failure);
        s.assert_applied(&s.agent_retries(AGENT, "Stale", &refusal).await, "Stale");
    }
    let (rig, s, refusal) = parked().await;
    rig.api.set_transcripts(Transcripts::Garbled);
    s.assert_applied(&s.agent_retries(AGENT, "Stale", &refusal).await, "Stale");
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_is_far_off_refuses_no_request() {
    let (now, hour) = (std::time::SystemTime::now(), Duration::from_secs(3600));
    for store_time in [now + hour, now - hour] {
        let (rig, s) = Rig::start();
        *rig.store.memory.epoch.lock().unwrap() = store_time;
        park(&s, Caller::BROWSER).await;
        s.assert_applied(&s.agent_is_asked(AGENT, "Budget").await, "Budget");
    }
}

#[tokio::test(start_paused = true)]
async fn a_pair_passes_over_a_name_whose_rename_the_gateway_never_saw() {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    wait(30.0).await;
    rig.api.write_around(SESSION, "Mine");
    let refusal = s.agent_calls(AGENT, "Budget").await;
    wait(30.0).await;
    s.assert_applied(&s.agent_retries(AGENT, "Budget", &refusal).await, "Budget");
}
