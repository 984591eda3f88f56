//! A session that is deleted, and made again under its id.

use testkit::Caller;
use testkit::session::{CHANGED, Session};

use super::rig::{A_LONG_WHILE, AGENTS, PEOPLE, Rig, wait};
use crate::{FIRST_MESSAGE, SESSION};

const OLD_NAMES: [&str; 2] = ["The agent's old name", "The person's old name"];
const NEW_MESSAGE: &str = "Plan the fourth quarter";
/// The gateway trusts a person whom the API accepted in the last minute, so both sides of that.
const IDLE: [f64; 2] = [1.0, 3600.0];

async fn named() -> (Rig, Session) {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    s.rename(Caller::AGENT, OLD_NAMES[0]).await;
    s.rename(Caller::BROWSER, OLD_NAMES[1]).await;
    (rig, s)
}

async fn deleted(idle: f64) -> (Rig, Session) {
    let (rig, s) = named().await;
    rig.api.delete(SESSION);
    wait(idle).await;
    (rig, s)
}

#[tokio::test(start_paused = true)]
async fn its_old_names_are_erased_by_the_first_write() {
    for writer in PEOPLE.into_iter().chain(AGENTS) {
        for (idle, has_row) in IDLE.into_iter().flat_map(|i| [(i, false), (i, true)]) {
            println!("{writer:?} {idle} {has_row}");
            let (rig, s) = deleted(idle).await;
            if has_row {
                s.user_says(NEW_MESSAGE);
                rig.api.heartbeat(SESSION, NEW_MESSAGE);
            }
            s.rename(writer, "New").await;
            wait(A_LONG_WHILE).await;
            assert_eq!(OLD_NAMES.map(|name| rig.store.holds(name)), [false; 2]);
            assert_eq!(s.name(), "New");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_old_authorization_does_not_work_though_the_name_is_the_same() {
    for (agent, idle) in AGENTS.into_iter().flat_map(|a| IDLE.map(|i| (a, i))) {
        for person in PEOPLE.map(Some).into_iter().chain([None]) {
            println!("{agent:?} {idle} {person:?}");
            let (rig, s) = named().await;
            let old = s.refuses(agent, "Budget").await;
            rig.api.delete(SESSION);
            wait(idle).await;
            match person {
                Some(person) => s.rename(person, OLD_NAMES[1]).await,
                None => rig.api.write_around(SESSION, OLD_NAMES[1]),
            }
            wait(10.0).await;
            s.user_says("Carry on");
            let reply = s.agent_retries(agent, "Budget", &old).await;
            s.assert_refused(&reply, CHANGED, OLD_NAMES[1]);
            assert!(reply.pair().1 > old.pair().1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_person_may_give_it_the_words_of_any_new_message() {
    for (idle, is_named_first) in IDLE.into_iter().flat_map(|i| [(i, false), (i, true)]) {
        for message in [NEW_MESSAGE, "A later message"] {
            println!("{idle} {is_named_first} {message}");
            let (_rig, s) = deleted(idle).await;
            if is_named_first {
                s.rename(Caller::BROWSER, "Mine").await;
            }
            s.user_says(NEW_MESSAGE);
            wait(5.0).await;
            s.user_says("A later message");
            s.rename(Caller::LEGACY_BROWSER, message).await;
            wait(A_LONG_WHILE).await;
            s.keeps(message).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_clear_from_its_old_life_gives_it_no_title() {
    let (rig, s) = named().await;
    s.rename(Caller::BROWSER, "").await;
    rig.api.delete(SESSION);
    wait(60.0).await;
    s.rename(Caller::BROWSER, "Mine").await;
    s.user_says(NEW_MESSAGE);
    s.rename(Caller::LEGACY_BROWSER, NEW_MESSAGE).await;
    wait(A_LONG_WHILE).await;
    s.keeps(NEW_MESSAGE).await;
}

#[tokio::test(start_paused = true)]
async fn the_old_name_protects_nothing_and_is_never_put_back() {
    for idle in IDLE {
        let (rig, s) = Rig::start();
        s.user_says(FIRST_MESSAGE);
        // This keeps the session watched.
        let mut late = s.leave_unanswered(Caller::AGENT, "Late").await;
        s.rename(Caller::BROWSER, "Mine").await;
        rig.api.delete(SESSION);
        wait(idle).await;
        s.rename(Caller::AUTO_TITLE, FIRST_MESSAGE).await;
        s.rename(Caller::AGENT, "New").await;
        rig.api.take_calls();
        late.commit();
        wait(A_LONG_WHILE).await;
        assert!(!s.names_sent().contains(&"Mine".into()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_session_that_was_only_killed_keeps_its_protection_and_its_revision() {
    let (rig, s) = named().await;
    let pair = s.keeps(OLD_NAMES[1]).await;
    rig.api.kill(SESSION);
    assert_eq!(s.try_rename(Caller::AGENT, "Stale").await.name(), None);
    rig.api.revive(SESSION);
    assert_eq!(s.keeps(OLD_NAMES[1]).await, pair);
}
