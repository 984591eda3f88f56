//! A refusal's next step is one that the agent's tool can take.

use serde_json::{Value, json};
use testkit::record::{self, Harness};
use testkit::session::CHANGED;
use testkit::{Caller, Reply};

use super::rig::{Rig, wait};
use crate::FIRST_MESSAGE;

/// The limits in `rename_session`'s schema, in code points.
const NAME: usize = 120;
const DESCRIPTION: usize = 300;
const REPLACING_NAME: usize = 400;

const AGENTS: [Caller; 3] = [
    Caller::AGENT,
    Caller::LEGACY_AGENT,
    Caller::STANDALONE_AGENT,
];
const LENGTHS: [usize; 6] = [1, NAME, NAME + 1, REPLACING_NAME, REPLACING_NAME + 1, 5_000];

/// What the runner leaves of the refusal.
fn shown(refusal: &Reply) -> String {
    let result = record::answered(Harness::Pi, "c", refusal);
    result["attributes"]["output"].as_str().unwrap().to_owned()
}

/// Checks the next step against the schema, and gives the arguments with which it replaces the name.
fn follow(refusal: &Reply, can_send_the_pair: bool) -> Value {
    let next_step = refusal.json()["detail"]["next_step"].to_string();
    let (name, revision) = refusal.pair();
    let mentions = |word| next_step.matches(word).count();
    if name.chars().count() > NAME {
        // Such a name fits in no field but `replacing_name`.
        assert!(
            mentions("current_name") <= mentions("replacing_name"),
            "{next_step}"
        );
    }
    if can_send_the_pair {
        assert!(mentions("replacing_name") > 0 && mentions("replacing_revision") > 0);
        assert!(!refusal.text().contains("replace_marker"), "{refusal:?}");
        assert!(shown(refusal).contains(&json!(name).to_string()));
        return json!({"name": "Budget", "replacing_name": name, "replacing_revision": revision});
    }
    let marker = refusal.marker();
    assert!(
        mentions("replacing_") == 0 && mentions("description") > 0,
        "{next_step}"
    );
    assert!(marker.len() < DESCRIPTION / 10 && shown(refusal).contains(&marker));
    let place = |key| refusal.text().find(key).unwrap();
    assert!(place("\"replace_marker\":") < place("\"current_name\":"));
    json!({"name": "Budget", "description": marker})
}

#[tokio::test(start_paused = true)]
async fn every_agent_can_follow_its_next_step_over_a_name_of_any_length() {
    for (agent, length) in AGENTS.into_iter().flat_map(|a| LENGTHS.map(|l| (a, l))) {
        println!("{agent:?} {length}");
        let can_send_the_pair = agent == Caller::AGENT && length <= REPLACING_NAME;
        let (_rig, s) = Rig::start();
        s.user_says(FIRST_MESSAGE);
        s.rename(Caller::BROWSER, &"n".repeat(length)).await;
        let outdated = follow(&s.agent_calls(agent, "Budget").await, can_send_the_pair);

        s.rename(Caller::BROWSER, &"🦀".repeat(length)).await;
        wait(3.0).await;
        s.user_says("Rename this session to Budget");
        let changed = s.call_tool(agent, Harness::Pi, outdated).await;
        assert_eq!(changed.code().unwrap(), CHANGED);
        let current = follow(&changed, can_send_the_pair);
        s.assert_applied(&s.call_tool(agent, Harness::Pi, current).await, "Budget");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_over_an_unproven_name_can_be_followed_and_credits_no_person() {
    for agent in [Caller::AGENT, Caller::LEGACY_AGENT] {
        let (_rig, s) = Rig::start();
        s.rename(Caller::LEGACY_BROWSER, "Perhaps a title").await;
        let wrong_pair = json!({"name": "X", "replacing_name": "Other", "replacing_revision": 1});
        for body in [json!({"name": "X"}), json!({"name": ""}), wrong_pair] {
            let refusal = s.edit(agent, body).await;
            assert!(
                refusal.status == 409 && !refusal.credits_a_person(),
                "{refusal:?}"
            );
        }
        let refusal = s.agent_calls(agent, "Budget").await;
        wait(3.0).await;
        s.user_says("Rename this session to Budget");
        let arguments = follow(&refusal, agent == Caller::AGENT);
        s.assert_applied(&s.call_tool(agent, Harness::Pi, arguments).await, "Budget");
    }
}
