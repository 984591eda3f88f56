//! The marker, with which a legacy agent renames a session when the person asks it to.

use futures_util::future::join_all;
use serde_json::json;
use testkit::record::{self, Harness};
use testkit::session::{CHANGED, CLEAR_IS_MANUAL, IS_MANUAL, Session, assert_problem};
use testkit::standin::{Kind, On};
use testkit::{Caller, Reply};

use super::rig::{A_LONG_WHILE, Delay, Rig, wait};
use crate::{FIRST_MESSAGE, SESSION};

const AGENT: Caller = Caller::LEGACY_AGENT;

/// Leaves a few seconds on each side, as people do.
async fn person_names(s: &Session, person: Caller, name: &str) {
    wait(3.0).await;
    s.rename(person, name).await;
    wait(3.0).await;
}

async fn named(person: Caller) -> (Rig, Session) {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    person_names(&s, person, "Mine").await;
    (rig, s)
}

/// The person asks for "Budget", and the agent's first try gets it the marker.
async fn ask(s: &Session) -> String {
    s.user_says("Rename this session to Budget");
    wait(3.0).await;
    s.agent_calls(AGENT, "Budget").await.marker()
}

async fn retry(s: &Session, name: &str, description: &str) -> Reply {
    let arguments = json!({"name": name, "description": description});
    let reply = s.call_tool(AGENT, Harness::Pi, arguments).await;
    for call in s.api.calls() {
        let sent = format!("{} {}", call.uri, String::from_utf8_lossy(&call.body));
        assert!(
            !sent.contains("[replace:"),
            "the marker reached the API: {sent}"
        );
    }
    reply
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_is_asked_renames_in_one_retry_and_the_name_is_protected() {
    for agent in [AGENT, Caller::STANDALONE_AGENT] {
        for (harness, kind) in
            Harness::ALL
                .into_iter()
                .zip([Kind::Legacy, Kind::Native, Kind::Later])
        {
            for person in [Caller::LEGACY_BROWSER, Caller::BROWSER, Caller::PYTHON] {
                println!("{agent:?} {harness:?} {person:?}");
                let (rig, s) = Rig::start();
                rig.api.set_kind(kind);
                s.user_says(FIRST_MESSAGE);
                person_names(&s, person, "Mine").await;
                s.user_says("Rename this session to Budget");
                let refusal = s.call_tool(agent, harness, json!({"name": "Budget"})).await;
                let again = json!({"name": "Budget", "description": refusal.marker()});
                s.assert_applied(
                    &rig.replica().call_tool(agent, harness, again).await,
                    "Budget",
                );
                wait(A_LONG_WHILE).await;
                s.keeps("Budget").await;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_marker_is_stripped_and_alone_leaves_the_description_as_it_is() {
    for (sent, stored) in [
        ("MARKER", "Before"),
        (" MARKER \n", "Before"),
        ("MARKER Costs for Q3", "Costs for Q3"),
        ("MARKERCosts for Q3", "Costs for Q3"),
        ("\nMARKER\n\"Costs\" [draft] 🦀", "\"Costs\" [draft] 🦀"),
    ] {
        let (_rig, s) = named(Caller::BROWSER).await;
        s.edit(Caller::BROWSER, json!({"description": "Before"}))
            .await;
        let description = sent.replace("MARKER", &ask(&s).await);
        s.assert_applied(&retry(&s, "Budget", &description).await, "Budget");
        assert_eq!(s.description().unwrap(), stored, "{sent:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_marker_that_is_not_needed_is_stripped_too() {
    let (_rig, s) = named(Caller::BROWSER).await;
    let marker = ask(&s).await;
    s.assert_applied(
        &retry(&s, "Mine", &format!("{marker} Same name")).await,
        "Mine",
    );
    assert_eq!(s.description().unwrap(), "Same name");
    s.rename(Caller::BROWSER, "").await;
    s.assert_applied(
        &retry(&s, "Budget", &format!("{marker} No name")).await,
        "Budget",
    );
    assert_eq!(s.description().unwrap(), "No name");
    s.rename(AGENT, "Still the agent's").await;
}

#[tokio::test(start_paused = true)]
async fn a_description_that_only_looks_like_a_marker_is_kept() {
    let (_rig, s) = Rig::start();
    for description in [
        "[replace the pump] first",
        "[replace: see below]",
        "[draft] Costs",
        "[replace:v2] the pump",
        "[replace:]",
    ] {
        s.edit(AGENT, json!({"name": "Pumps", "description": description}))
            .await;
        assert_eq!(s.description().unwrap(), description);
    }
}

#[tokio::test(start_paused = true)]
async fn a_parked_call_that_simply_retries_gets_nowhere() {
    for person in [Caller::LEGACY_BROWSER, Caller::BROWSER] {
        let (_rig, s) = Rig::start();
        s.user_says(FIRST_MESSAGE);
        s.ingest([record::rename_call(Harness::Pi, "parked", "Stale")]);
        s.ingest(record::parked("parked"));
        person_names(&s, person, "Mine").await;
        s.ingest([
            record::approval("parked", true),
            record::agent_message("Renaming."),
        ]);
        let marker = s.agent_calls(AGENT, "Stale").await.marker();
        for _ in 0..3 {
            s.assert_refused(&retry(&s, "Stale", &marker).await, IS_MANUAL, "Mine");
            wait(A_LONG_WHILE).await;
        }
        assert_eq!(s.description(), None);

        // Those tries did not spend it.
        s.user_says("Rename this session to Budget");
        s.assert_applied(&retry(&s, "Budget", &marker).await, "Budget");
    }
}

#[tokio::test(start_paused = true)]
async fn a_person_who_confirms_their_name_must_ask_again() {
    let (_rig, s) = named(Caller::BROWSER).await;
    let marker = ask(&s).await;
    person_names(&s, Caller::BROWSER, "Mine").await;
    assert_eq!(
        (retry(&s, "Budget", &marker).await.status, &*s.name()),
        (409, "Mine")
    );
}

#[tokio::test(start_paused = true)]
async fn one_marker_allows_one_rename() {
    let (_rig, s) = named(Caller::BROWSER).await;
    let marker = ask(&s).await;
    s.assert_applied(&retry(&s, "Budget", &marker).await, "Budget");
    s.assert_refused(&retry(&s, "Replayed", &marker).await, CHANGED, "Budget");
}

#[tokio::test(start_paused = true)]
async fn a_marker_is_spent_though_the_name_comes_back_or_the_store_forgets() {
    for flushes in [false, true] {
        let (rig, s) = named(Caller::BROWSER).await;
        let marker = ask(&s).await;
        s.assert_applied(&retry(&s, "Budget", &marker).await, "Budget");
        if flushes {
            rig.store.flush();
        }
        person_names(&s, Caller::BROWSER, "Mine").await;
        s.user_says("Carry on");
        s.assert_refused(&retry(&s, "Budget", &marker).await, CHANGED, "Mine");
    }
}

#[tokio::test(start_paused = true)]
async fn of_many_calls_with_one_marker_one_lands() {
    let (rig, s) = named(Caller::BROWSER).await;
    let marker = ask(&s).await;
    let _slow = rig.slow(On::any(), 0.05, Delay::AfterItActs);
    let entrances = [s, rig.replica()];
    let calls = (0..8).map(async |n| retry(&entrances[n % 2], &format!("Name {n}"), &marker).await);
    let mut statuses: Vec<_> = (join_all(calls).await.iter())
        .map(|reply| reply.status)
        .collect();
    statuses.sort();
    assert_eq!(statuses, [200, 409, 409, 409, 409, 409, 409, 409]);
}

#[tokio::test(start_paused = true)]
async fn a_stale_marker_is_refused_as_changed_and_the_refusal_has_a_fresh_one() {
    let (_rig, s) = named(Caller::BROWSER).await;
    let stale = ask(&s).await;
    person_names(&s, Caller::BROWSER, "Newer").await;
    s.user_says("Rename it anyway");
    let refusal = retry(&s, "Budget", &stale).await;
    s.assert_refused(&refusal, CHANGED, "Newer");
    s.assert_applied(&retry(&s, "Budget", &refusal.marker()).await, "Budget");
}

#[tokio::test(start_paused = true)]
async fn a_marker_cannot_be_guessed_from_the_revision() {
    let (_rig, s) = named(Caller::BROWSER).await;
    let (_other_rig, other) = Rig::start();
    other.rename(Caller::BROWSER, "Another name").await;
    let guess = other.refuses(AGENT, "X").await;
    s.user_says("Carry on");
    assert_eq!(s.keeps("Mine").await.1, guess.pair().1);
    s.assert_refused(&retry(&s, "Budget", &guess.marker()).await, CHANGED, "Mine");
}

#[tokio::test(start_paused = true)]
async fn a_marker_does_not_clear_a_name() {
    let (_rig, s) = named(Caller::BROWSER).await;
    let marker = ask(&s).await;
    s.assert_refused(&retry(&s, "", &marker).await, CLEAR_IS_MANUAL, "Mine");
}

#[tokio::test(start_paused = true)]
async fn any_kind_of_message_counts_as_asking() {
    let cut_away = record::user_message(&"計画".repeat(20_000));
    for message in [
        record::attachment("name.txt"),
        record::emptied(cut_away.clone()),
        cut_away,
    ] {
        let (_rig, s) = named(Caller::BROWSER).await;
        s.ingest([message]);
        let marker = s.agent_calls(AGENT, "Budget").await.marker();
        s.assert_applied(&retry(&s, "Budget", &marker).await, "Budget");
    }
}

#[tokio::test(start_paused = true)]
async fn over_a_name_whose_rename_the_gateway_never_saw_the_marker_is_enough() {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    rig.api.write_around(SESSION, "Mine");
    wait(60.0).await;
    let marker = s.agent_calls(AGENT, "Budget").await.marker();
    s.assert_applied(&retry(&s, "Budget", &marker).await, "Budget");
}

#[tokio::test(start_paused = true)]
async fn an_auto_title_whose_message_was_lost_is_replaced_when_the_person_asks() {
    let (_rig, s) = Rig::start();
    s.rename(Caller::LEGACY_BROWSER, "A first send that failed")
        .await;
    wait(A_LONG_WHILE).await;
    let marker = ask(&s).await;
    s.assert_applied(&retry(&s, "Budget", &marker).await, "Budget");
}

#[tokio::test(start_paused = true)]
async fn a_marker_waits_for_a_transcript_that_fails_and_is_not_spent() {
    let (rig, s) = named(Caller::BROWSER).await;
    let marker = ask(&s).await;
    let failing = rig
        .api
        .every(On::transcript(), |mut query| query.throttle(30));
    assert_problem(&retry(&s, "Budget", &marker).await, 503, "unavailable");
    drop(failing);
    wait(30.0).await;
    s.assert_applied(&retry(&s, "Budget", &marker).await, "Budget");
}

#[tokio::test(start_paused = true)]
async fn a_name_asked_for_with_a_marker_is_still_protected_after_a_flush() {
    let (rig, s) = named(Caller::BROWSER).await;
    s.user_says("Rename this session to Budget");
    // The refusal is left out of the transcript, so that only the marker shows the person's hand.
    let marker = s.refuses(AGENT, "Budget").await.marker();
    s.assert_applied(&retry(&s, "Budget", &marker).await, "Budget");
    rig.store.flush();
    rig.crash().keeps("Budget").await;
}
