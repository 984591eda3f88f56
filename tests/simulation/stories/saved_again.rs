//! A person saves the same name again, which changes nothing that an authorization stands on.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use testkit::Caller;
use testkit::session::Session;
use testkit::standin::Held;

use super::rig::{A_LONG_WHILE, AGENTS, PEOPLE, Rig, wait};
use crate::FIRST_MESSAGE;

/// After the second save, the person has the agent rename the session through another gateway.
/// `save` gives the write, if it has yet to land or be answered.
async fn the_new_name_stays(save: impl AsyncFn(&Rig, &Session, Caller) -> Option<Held>) {
    for (person, agent) in PEOPLE.into_iter().flat_map(|p| AGENTS.map(|a| (p, a))) {
        println!("{person:?} {agent:?}");
        let (rig, s) = Rig::start();
        s.user_says(FIRST_MESSAGE);
        s.rename(person, "Mine").await;
        wait(10.0).await;
        let unfinished = save(&rig, &s, person).await;

        let other = rig.replica();
        other.assert_applied(&other.agent_is_asked(agent, "Budget").await, "Budget");
        if let Some(write) = unfinished {
            write.release_after(Duration::from_secs(1));
        }
        wait(A_LONG_WHILE).await;
        s.keeps("Budget").await;
        let sent = s.names_sent();
        let saves = sent.iter().filter(|name| *name == "Mine").count();
        assert_eq!(saves, 2, "the old name was put back: {sent:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_asked_for_name_stays_when_the_second_save_is_answered_after_it() {
    the_new_name_stays(async |_, s, person| {
        let (rename, mut write) = s.stall(person, "Mine").await;
        write.commit();
        assert_eq!(rename.reply().await.status, 504);
        wait(5.0).await;
        Some(write)
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_asked_for_name_stays_when_the_second_save_lands_after_it() {
    the_new_name_stays(async |_, s, person| {
        let write = s.leave_unanswered(person, "Mine").await;
        wait(3.0).await;
        Some(write)
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_asked_for_name_stays_when_the_second_save_landed_with_no_answer() {
    the_new_name_stays(async |_, s, person| {
        s.leave_unanswered(person, "Mine").await.commit();
        wait(3.0).await;
        None
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_asked_for_name_stays_when_the_second_save_reaches_the_store_after_it() {
    the_new_name_stays(async |rig, s, person| {
        rig.store.is_down.store(true, SeqCst);
        let reply = s.try_rename(person, "Mine").await;
        assert_eq!(reply.verdict(), Some("unrecorded"));
        // By now the first gateway tries the store only every few seconds.
        wait(20.0).await;
        rig.store.is_down.store(false, SeqCst);
        None
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_old_name_saved_after_the_asked_for_one_is_a_new_rename() {
    for agent in AGENTS {
        let (_rig, s) = Rig::start();
        s.rename(Caller::BROWSER, "Mine").await;
        wait(3.0).await;
        s.assert_applied(&s.agent_is_asked(agent, "Budget").await, "Budget");
        s.leave_unanswered(Caller::BROWSER, "Mine").await.commit();
        wait(A_LONG_WHILE).await;
        s.keeps("Mine").await;
    }
}
