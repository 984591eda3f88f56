//! A person's write is still in the API when its lock runs out, and an agent goes ahead.

use std::sync::atomic::Ordering::SeqCst;

use testkit::Caller;
use testkit::session::{InFlight, Session};
use testkit::standin::{Held, On};

use super::rig::{Rig, wait};

/// The store is away for long enough that the lock is not renewed.
async fn lapsed() -> (Rig, Session, InFlight, Held) {
    let (rig, s) = Rig::start();
    // So that the transcript would not protect the name: only the journal can.
    s.user_says("Mine");
    s.rename(Caller::AUTO_TITLE, "A title").await;
    let (person, write) = s.stall(Caller::BROWSER, "Mine").await;
    rig.store.is_down.store(true, SeqCst);
    wait(4.5).await;
    rig.store.is_down.store(false, SeqCst);
    let s = rig.replica();
    (rig, s, person, write)
}

#[tokio::test(start_paused = true)]
async fn the_person_keeps_their_name_though_the_agent_wrote_over_it() {
    let (rig, s, person, mut write) = lapsed().await;
    let second_read = {
        rig.api.next(On::read(), Held::release);
        rig.api.hold(On::read())
    };
    let agent = s.begin(Caller::AGENT, "Stale");
    let mut read = second_read.arrived().await;
    read.commit();
    write.commit();
    read.release();
    s.assert_applied(&agent.reply().await, "Stale");
    write.release();
    assert_eq!(person.reply().await.status, 200);
    s.regains("Mine").await;
    s.keeps("Mine").await;
}

#[tokio::test(start_paused = true)]
async fn the_person_keeps_their_name_when_the_agents_write_lands_last() {
    let (_rig, s, person, write) = lapsed().await;
    let mut late = s.leave_unanswered(Caller::AGENT, "Late").await;
    write.release();
    s.assert_applied(&person.reply().await, "Mine");
    late.commit();
    assert_eq!(s.name(), "Late");
    s.regains("Mine").await;
    s.keeps("Mine").await;
}

#[tokio::test(start_paused = true)]
async fn the_agent_finds_the_persons_unanswered_name() {
    let (_rig, s, person, mut write) = lapsed().await;
    write.commit();
    s.keeps("Mine").await;
    write.release();
    s.assert_applied(&person.reply().await, "Mine");
}
