//! What the guard costs in calls, as the API may allow an organisation only 480 a minute.

use testkit::Caller;
use testkit::standin::On;
use testkit::standin::Route::{self, Read, Write};

use super::rig::{A_LONG_WHILE, Rig, wait};
use crate::{FIRST_MESSAGE, SESSION};

const AGENT: Caller = Caller::LEGACY_AGENT;
const BROWSER: Caller = Caller::LEGACY_BROWSER;

fn take_routes(rig: &Rig) -> Vec<Route> {
    rig.api.take_calls().iter().map(|call| call.route).collect()
}

#[track_caller]
fn assert_at_most(calls: usize, rig: &Rig) {
    let routes = take_routes(rig);
    assert!(routes.len() <= calls, "{}: {routes:?}", routes.len());
}

#[tokio::test(start_paused = true)]
async fn an_agents_rename_over_an_empty_transcript_makes_four_calls_at_most() {
    for agent in [AGENT, Caller::AGENT] {
        for is_filled in [true, false] {
            let (rig, s) = Rig::start();
            if is_filled {
                rig.api.heartbeat(SESSION, FIRST_MESSAGE);
            } else {
                s.rename(BROWSER, FIRST_MESSAGE).await;
                wait(A_LONG_WHILE).await;
            }
            take_routes(&rig);
            s.refuses(agent, "The agent's").await;
            wait(A_LONG_WHILE).await;
            assert_at_most(4, &rig);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_ordinary_auto_title_makes_three_calls_and_two_more_to_prove_it() {
    for lag in [0.3, 0.9, 1.5] {
        let (rig, s) = Rig::start();
        s.rename(BROWSER, FIRST_MESSAGE).await;
        assert_at_most(3, &rig);
        wait(lag).await;
        s.user_says(FIRST_MESSAGE);
        wait(A_LONG_WHILE).await;
        assert_at_most(2, &rig);
        s.rename(AGENT, "The agent's").await;
        assert_eq!(take_routes(&rig), [Read, Write]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_typed_name_makes_three_calls_in_all() {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    s.rename(AGENT, "The agent's").await;
    for (serial, name) in [(1, "Mine"), (2, "Still mine")] {
        take_routes(&rig);
        s.rename(BROWSER.refreshed(serial), name).await;
        wait(A_LONG_WHILE).await;
        assert_at_most(3, &rig);
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_makes_thirty_calls_at_most_and_ends() {
    for (has_a_rival, person) in [(true, Caller::BROWSER), (false, BROWSER), (true, BROWSER)] {
        println!("{has_a_rival} {person:?}");
        let (rig, s) = Rig::start();
        if has_a_rival {
            s.leave_unanswered(AGENT, "Late").await;
        }
        s.rename(person, "Mine").await;
        take_routes(&rig);
        wait(130.0).await;
        assert_at_most(30, &rig);
        wait(3600.0).await;
        assert_at_most(0, &rig);
    }
}

#[tokio::test(start_paused = true)]
async fn in_steady_state_a_person_and_a_refusal_make_one_call_and_an_agent_two() {
    let (rig, s) = Rig::start();
    s.rename(Caller::BROWSER, "").await;
    for (caller, name, routes, most_store_calls) in [
        (Caller::AGENT, "The agent's", &[Read, Write][..], (1, 2)),
        (Caller::BROWSER, "Mine", &[Write], (1, 2)),
        (Caller::AGENT, "Stale", &[Read], (1, 0)),
        (AGENT, "Stale", &[Read], (1, 0)),
    ] {
        take_routes(&rig);
        rig.store.take_calls();
        s.try_rename(caller, name).await;
        wait(10.0).await;
        assert_eq!(take_routes(&rig), routes, "{name}");
        let (loads, writes) = rig.store.take_calls();
        assert!(
            loads <= most_store_calls.0 && writes <= most_store_calls.1,
            "{name}: {loads} {writes}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_persons_read_is_skipped_only_for_a_credential_accepted_in_the_last_minute() {
    let (rig, s) = Rig::start();
    s.rename(Caller::BROWSER, "First").await;
    for (pause, person) in [(0.0, Caller::BROWSER.refreshed(1)), (61.0, Caller::BROWSER)] {
        wait(pause).await;
        take_routes(&rig);
        s.rename(person, "Mine").await;
        assert_eq!(take_routes(&rig), [Read, Write]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_transcript_that_keeps_failing_does_not_double_a_watchs_calls() {
    let (rig, s) = Rig::start();
    let _failing = rig.api.every(On::transcript(), |mut call| call.fail(500));
    let _late = s.leave_unanswered(AGENT, "Late").await;
    s.rename(BROWSER, "Mine").await;
    take_routes(&rig);
    wait(A_LONG_WHILE).await;
    assert_at_most(30, &rig);
}
