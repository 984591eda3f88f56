//! A person's name that an agent replaced where no gateway stopped it. Nothing shows whether the
//! person asked for that, so the new name is protected and the old one is not put back.

use testkit::Caller;
use testkit::record::{self, Harness};
use testkit::session::{IS_MANUAL, Session};
use testkit::standin::Kind;

use super::rig::{A_LONG_WHILE, AGENTS, Rig, wait};
use crate::FIRST_MESSAGE;

/// With the new name, asking for one, and neither.
const MESSAGES: [Option<&str>; 4] = [
    Some("Now draft a packing list"),
    Some("Give this chat a better title"),
    Some("Carry on"),
    None,
];

#[derive(Clone, Copy, Debug)]
enum Way {
    Observed(Caller),
    Bypassed,
}

const WAYS: [Way; 4] = [
    Way::Observed(Caller::AGENT),
    Way::Observed(Caller::LEGACY_AGENT),
    Way::Observed(Caller::STANDALONE_AGENT),
    Way::Bypassed,
];

async fn slip_through(rig: &Rig, way: Way, name: &str) {
    let (s, agent) = match way {
        Way::Observed(agent) => (rig.observer(), agent),
        Way::Bypassed => (rig.observer().direct(), Caller::LEGACY_AGENT),
    };
    assert_eq!(s.agent_calls(agent, name).await.status, 200);
    wait(A_LONG_WHILE).await;
}

async fn replaced(way: Way, message: Option<&str>) -> (Rig, Session) {
    println!("{way:?} {message:?}");
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    wait(10.0).await;
    rig.observer().rename(Caller::BROWSER, "Mine").await;
    wait(10.0).await;
    s.ingest(message.map(record::user_message));
    wait(10.0).await;
    slip_through(&rig, way, "Packing list").await;
    (rig, s)
}

/// No automatic write changes the name, nor does any gateway of its own accord.
async fn assert_protected(s: &Session, name: &str) {
    s.api.take_calls();
    for agent in AGENTS {
        for stale in ["Stale", "Mine"] {
            s.assert_refused(&s.agent_calls(agent, stale).await, IS_MANUAL, name);
        }
    }
    s.refuses(Caller::AUTO_TITLE, FIRST_MESSAGE).await;
    s.refuses(Caller::LEGACY_BROWSER, FIRST_MESSAGE).await;
    wait(A_LONG_WHILE).await;
    assert_eq!(s.names_sent(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_name_given_while_observing_is_protected_once_a_gateway_enforces() {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    rig.observer().rename(Caller::BROWSER, "Mine").await;
    wait(A_LONG_WHILE).await;
    s.keeps("Mine").await;
}

#[tokio::test(start_paused = true)]
async fn the_name_that_replaced_a_persons_is_protected_whatever_they_had_said() {
    for (way, message) in WAYS.into_iter().flat_map(|w| MESSAGES.map(|m| (w, m))) {
        let (_rig, s) = replaced(way, message).await;
        assert_protected(&s, "Packing list").await;
    }
}

#[tokio::test(start_paused = true)]
async fn each_further_name_that_slips_through_is_protected_like_the_first() {
    // The longer run outlasts the writes that a journal keeps.
    for (way, renames) in WAYS.into_iter().flat_map(|w| [(w, 1), (w, 25)]) {
        let (rig, s) = replaced(WAYS[0], None).await;
        for number in 1..=renames {
            slip_through(&rig, way, &format!("Topic {number}")).await;
        }
        assert_protected(&s, &format!("Topic {renames}")).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_replaced_name_is_not_forgotten_in_time() {
    for way in WAYS {
        let (_rig, s) = replaced(way, None).await;
        s.keeps("Packing list").await;
        wait(90.0 * 24.0 * 3600.0).await;
        assert_protected(&s, "Packing list").await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_agent_renames_over_a_replaced_name_when_asked() {
    for (way, agent) in WAYS.into_iter().flat_map(|w| AGENTS.map(|a| (w, a))) {
        for kind in [Kind::Legacy, Kind::Native] {
            let (rig, s) = replaced(way, None).await;
            rig.api.set_kind(kind);
            s.assert_applied(&s.agent_is_asked(agent, "Budget").await, "Budget");
            assert_protected(&s, "Budget").await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_clear_lifts_the_protection_of_a_replaced_name() {
    for way in WAYS {
        let (_rig, s) = replaced(way, None).await;
        s.rename(Caller::BROWSER, "").await;
        s.rename(Caller::AGENT, "First").await;
        s.rename(Caller::AGENT, "Second").await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_agents_name_that_replaced_no_persons_is_not_protected() {
    for way in WAYS {
        let (rig, s) = Rig::start();
        s.user_says(FIRST_MESSAGE);
        s.ingest(record::rename(Harness::Pi, "first", "First"));
        s.rename(Caller::AGENT, "First").await;
        slip_through(&rig, way, "Second").await;
        s.rename(Caller::AGENT, "Third").await;
    }
}
