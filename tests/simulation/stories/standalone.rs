//! A legacy agent with an API key, which only the transcript tells from a script.

use serde_json::json;
use testkit::record::{self, Harness};
use testkit::session::{IS_MANUAL, Session, assert_problem};
use testkit::standin::{Held, On, Route};
use testkit::{Caller, Scheme};

use super::rig::{Rig, timed, wait};
use crate::FIRST_MESSAGE;

const AGENT: Caller = Caller::STANDALONE_AGENT;

async fn named() -> (Rig, Session) {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    s.rename(Caller::BROWSER, "Mine").await;
    (rig, s)
}

#[tokio::test(start_paused = true)]
async fn it_is_refused_over_a_persons_name() {
    for harness in Harness::ALL {
        for agent in [AGENT, AGENT.with(Scheme::BareKey)] {
            let (_rig, s) = named().await;
            let reply = s
                .call_tool(agent, harness, json!({"name": " Stale "}))
                .await;
            s.assert_refused(&reply, IS_MANUAL, "Mine");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn its_names_stay_replaceable() {
    let (_rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    for name in ["First", "Second"] {
        s.assert_applied(&s.agent_calls(AGENT, name).await, name);
    }
    s.rename(Caller::AGENT, "Third").await;
}

#[tokio::test(start_paused = true)]
async fn it_is_recognized_though_its_record_is_still_on_the_way() {
    for lag in [0.28, 0.6, 0.9] {
        let (_rig, s) = named().await;
        let rename = s.begin(AGENT, "Stale");
        wait(lag).await;
        s.ingest([record::rename_call(Harness::Pi, "c", "Stale")]);
        s.assert_refused(&rename.reply().await, IS_MANUAL, "Mine");
    }
}

#[tokio::test(start_paused = true)]
async fn its_parked_call_is_refused_on_a_warm_or_a_cold_resume() {
    for resumed_as in ["parked", "new"] {
        let (_rig, s) = named().await;
        s.ingest([record::rename_call(Harness::Claude, "parked", "Stale")]);
        s.ingest(record::parked("parked"));
        wait(600.0).await;
        let call = record::rename_call(Harness::Pi, resumed_as, "Stale");
        s.ingest([call, record::approval("parked", true)]);
        s.refuses(AGENT, "Stale").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_script_is_a_person_unless_that_very_call_is_waiting() {
    let call = |name| record::rename_call(Harness::Pi, "c", name);
    for records in [
        vec![],
        vec![call("Another name")],
        vec![call("The script's"), record::denied(Harness::Pi, "c")],
        record::rename(Harness::Pi, "c", "The script's").into(),
        vec![
            call("The script's"),
            record::done(),
            record::user_message("A new turn"),
        ],
    ] {
        println!("{records:?}");
        let (_rig, s) = named().await;
        s.ingest(records);
        let ((), took) = timed(s.rename(AGENT, "The script's")).await;
        assert!(took <= 1.1, "{took}");
        s.keeps("The script's").await;
    }
}

#[tokio::test(start_paused = true)]
async fn any_other_script_is_a_person_and_costs_no_transcript_call() {
    let others = [
        Caller::SCRIPT,
        Caller::SCRIPT.user_agent("python-httpx/0.28.1"),
        Caller::PYTHON.user_agent("node"),
        AGENT.marked("manual"),
    ];
    for script in others {
        let (rig, s) = named().await;
        s.ingest([record::rename_call(Harness::Pi, "c", "The script's")]);
        s.rename(script, "The script's").await;
        assert_eq!(rig.api.count(Route::Transcript), 0, "{script:?}");
        s.keeps("The script's").await;
    }
}

#[tokio::test(start_paused = true)]
async fn it_gets_a_503_when_the_transcript_call_fails() {
    let failures: [fn(Held); 3] = [
        |mut query| query.throttle(5),
        |mut query| query.fail(500),
        Held::stall,
    ];
    for failure in failures {
        let (rig, s) = named().await;
        let _failing = rig.api.every(On::transcript(), failure);
        let reply = s.agent_calls(AGENT, "Stale").await;
        assert_problem(&reply, 503, "unavailable");
        assert_eq!(
            (&*reply.code().unwrap(), &*s.name()),
            ("transcript_unavailable", "Mine")
        );
    }
}
