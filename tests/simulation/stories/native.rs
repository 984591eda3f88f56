//! An API with its own guard, whose stamps the gateway must not overrule.

use testkit::Caller;
use testkit::session::{IS_MANUAL, Session};
use testkit::standin::Kind;

use super::rig::{A_LONG_WHILE, Rig, wait};
use crate::FIRST_MESSAGE;

const AGENTS: [Caller; 2] = [Caller::AGENT, Caller::LEGACY_AGENT];

async fn named_by_the_agent(kind: Kind) -> (Rig, Session) {
    let (rig, s) = Rig::start();
    rig.api.set_kind(kind);
    s.user_says(FIRST_MESSAGE);
    s.user_says("Budget");
    s.assert_applied(
        &s.agent_calls(Caller::AGENT, "The agent's").await,
        "The agent's",
    );
    (rig, s)
}

#[tokio::test(start_paused = true)]
async fn a_name_that_a_person_gave_round_the_gateway_is_kept_whatever_it_looks_like() {
    for (kind, agent) in [Kind::Native, Kind::Later]
        .into_iter()
        .flat_map(|k| AGENTS.map(|a| (k, a)))
    {
        for name in ["The agent's", "Budget", FIRST_MESSAGE, "Mine"] {
            println!("{kind:?} {agent:?} {name}");
            let (rig, s) = named_by_the_agent(kind).await;
            s.direct().try_rename(Caller::BROWSER, name).await;
            let refusal = s.agent_calls(agent, "Stale").await;
            s.assert_refused(&refusal, IS_MANUAL, name);
            wait(A_LONG_WHILE).await;

            // The name is now a person's in the journal too, at the revision in that refusal.
            rig.api.set_kind(Kind::Legacy);
            assert_eq!(s.keeps(name).await, refusal.pair());
            rig.api.set_kind(kind);
            s.replace("Asked for", &refusal.pair()).await;
            s.keeps("Asked for").await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_stamp_stands_after_a_clear_too() {
    let (rig, s) = Rig::start();
    rig.api.set_kind(Kind::Native);
    s.rename(Caller::BROWSER, "").await;
    s.rename(Caller::AGENT, "The agent's").await;
    s.direct().try_rename(Caller::BROWSER, "The agent's").await;
    s.keeps("The agent's").await;
}

#[tokio::test(start_paused = true)]
async fn a_stamp_from_before_the_gateway_stands() {
    let (rig, s) = Rig::start();
    rig.api.set_kind(Kind::Native);
    s.user_says(FIRST_MESSAGE);
    s.direct().try_rename(Caller::BROWSER, FIRST_MESSAGE).await;
    assert!(s.refuses(Caller::AGENT, "Stale").await.credits_a_person());
}

#[tokio::test(start_paused = true)]
async fn a_stamp_that_the_gateway_left_on_an_auto_title_is_overruled() {
    for proven_after in [0.0, A_LONG_WHILE] {
        let (rig, s) = Rig::start();
        rig.api.set_kind(Kind::Native);
        s.rename(Caller::LEGACY_BROWSER, FIRST_MESSAGE).await;
        s.user_says(FIRST_MESSAGE);
        wait(proven_after).await;
        for number in 0..30 {
            s.rename(AGENTS[number % 2], &format!("Name {number}"))
                .await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_gateways_stamp_is_not_overruled_once_it_has_missed_a_name() {
    let (rig, s) = Rig::start();
    rig.api.set_kind(Kind::Native);
    s.rename(Caller::LEGACY_BROWSER, FIRST_MESSAGE).await;
    s.user_says(FIRST_MESSAGE);
    s.user_says("Budget");
    s.rename(Caller::AGENT, "The agent's").await;
    s.direct().try_rename(Caller::BROWSER, "Budget").await;
    s.keeps("Budget").await;
}
