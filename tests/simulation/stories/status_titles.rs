//! A legacy agent that is asked once to keep a status in the title.

use testkit::Caller;
use testkit::session::{CHANGED, IS_MANUAL, Session};
use testkit::standin::Kind;

use super::rig::{A_LONG_WHILE, Rig, wait};
use crate::FIRST_MESSAGE;

const AGENT: Caller = Caller::LEGACY_AGENT;

async fn asked_for_a_status() -> (Rig, Session) {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    s.rename(Caller::BROWSER, "Mine").await;
    wait(10.0).await;
    s.user_says("Keep your progress in the title");
    (rig, s)
}

async fn report(s: &Session, agent: Caller, status: &str) {
    let before = s.name();
    let refusal = s.agent_calls(agent, status).await;
    s.assert_refused(&refusal, IS_MANUAL, &before);
    s.assert_applied(&s.agent_retries(agent, status, &refusal).await, status);
}

#[tokio::test(start_paused = true)]
async fn each_rename_of_the_turn_is_applied_with_its_own_marker() {
    // The longest run outlasts the writes that a journal keeps.
    for (steps, pause) in [(3, 0.0), (3, 600.0), (30, 20.0)] {
        for agent in [AGENT, Caller::STANDALONE_AGENT] {
            for kind in [Kind::Legacy, Kind::Native] {
                println!("{steps} {pause} {agent:?} {kind:?}");
                let (rig, s) = asked_for_a_status().await;
                rig.api.set_kind(kind);
                let entrances = [s, rig.replica()];
                for step in 1..=steps {
                    report(&entrances[step % 2], agent, &format!("Step {step}")).await;
                    wait(pause).await;
                }
                wait(A_LONG_WHILE).await;
                entrances[0].keeps(&format!("Step {steps}")).await;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_marker_of_the_turn_still_works_only_once() {
    let (_rig, s) = asked_for_a_status().await;
    let first = s.agent_calls(AGENT, "Step 1").await;
    s.assert_applied(&s.agent_retries(AGENT, "Step 1", &first).await, "Step 1");
    let second = s.agent_retries(AGENT, "Step 2", &first).await;
    s.assert_refused(&second, CHANGED, "Step 1");
    s.assert_applied(&s.agent_retries(AGENT, "Step 2", &second).await, "Step 2");
}

#[tokio::test(start_paused = true)]
async fn the_persons_own_rename_ends_what_their_message_allowed() {
    for name in ["Stop that", "Step 1"] {
        let (_rig, s) = asked_for_a_status().await;
        report(&s, AGENT, "Step 1").await;
        wait(10.0).await;
        s.rename(Caller::BROWSER, name).await;
        wait(10.0).await;
        let refusal = s.agent_calls(AGENT, "Step 2").await;
        let reply = s.agent_retries(AGENT, "Step 2", &refusal).await;
        s.assert_refused(&reply, IS_MANUAL, name);
    }
}
