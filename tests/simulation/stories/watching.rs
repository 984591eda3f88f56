//! The watch over a person's name while another write may still land.

use std::sync::atomic::Ordering::SeqCst;

use testkit::Caller;
use testkit::session::Session;
use testkit::standin::{Held, On, Project, Role, Route};

use super::log::Log;
use super::rig::{A_LONG_WHILE, Rig, timed, wait};
use crate::SESSION;

const GAVE_UP: &str = "gave up watching a session";

/// A person's name, and an agent's write that has yet to land on it.
async fn watched() -> (Rig, Session, Held) {
    let (rig, s) = Rig::start();
    let late = s.leave_unanswered(Caller::AGENT, "Late").await;
    s.rename(Caller::BROWSER, "Mine").await;
    (rig, s, late)
}

async fn assert_undone_in_time(s: &Session, mut late: Held) {
    late.commit();
    assert_eq!(s.name(), "Late");
    let ((), took) = timed(s.regains("Mine")).await;
    assert!(took <= 5.0, "{took}");
}

#[tokio::test(start_paused = true)]
async fn a_write_that_lands_at_any_time_in_two_minutes_is_undone_within_five_seconds() {
    for seconds in 0..120 {
        println!("{seconds}");
        let (_rig, s, late) = watched().await;
        wait(seconds.into()).await;
        assert_undone_in_time(&s, late).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_lands_after_the_watch_is_undone_by_the_next_guarded_write() {
    for hours in [0.1, 23.0] {
        let (_rig, s, mut late) = watched().await;
        wait(hours * 3600.0).await;
        late.commit();
        s.keeps("Mine").await;
    }
}

#[tokio::test(start_paused = true)]
async fn when_the_persons_token_expires_the_agents_credential_does_the_repair() {
    let (rig, s, late) = watched().await;
    wait(10.0).await;
    rig.api.expire(Caller::BROWSER);
    wait(20.0).await;
    assert_undone_in_time(&s, late).await;
    assert!(s.refuses(Caller::AGENT, "Stale").await.credits_a_person());
}

#[tokio::test(start_paused = true)]
async fn a_token_that_expires_between_the_read_and_the_put_back_does_not_end_the_repair() {
    let (rig, s, mut late) = watched().await;
    let put_back = rig.api.hold(On::rename("Mine"));
    late.commit();
    let put_back = put_back.arrived().await;
    let by_the_person = put_back.call().headers.contains_key("cookie");
    rig.api.expire(if by_the_person {
        Caller::BROWSER
    } else {
        Caller::AGENT
    });
    put_back.release();
    s.regains("Mine").await;
}

#[tokio::test(start_paused = true)]
async fn a_credential_that_may_not_write_does_not_end_the_repair() {
    let (_rig, s, late) = watched().await;
    s.refuses(Caller::AGENT.role(Role::Viewer), "Stale").await;
    wait(10.0).await;
    assert_undone_in_time(&s, late).await;
}

#[tokio::test(start_paused = true)]
async fn with_every_credential_expired_the_watcher_says_so_and_the_next_write_repairs() {
    let log = Log::capture();
    let (rig, s, mut late) = watched().await;
    let mut write = s
        .of(Project::B)
        .leave_unanswered(Caller::AGENT.of(Project::B), "Theirs")
        .await;
    write.commit();
    late.commit();
    rig.api.expire(Caller::BROWSER);
    rig.api.expire(Caller::AGENT);
    wait(A_LONG_WHILE).await;

    let events = log.events(GAVE_UP);
    assert_eq!(events.len(), 1, "{events:?}");
    assert_eq!(events[0]["session"], SESSION);
    assert!(events[0]["cause"].is_string());
    assert_eq!((&*s.name(), &*s.of(Project::B).name()), ("Late", "Theirs"));
    let next = s.try_rename(Caller::AGENT.refreshed(1), "Stale").await;
    assert_eq!((next.status, &*s.name()), (409, "Mine"));
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_ends_with_the_name_not_put_back_says_so() {
    let log = Log::capture();
    let (rig, _s, mut late) = watched().await;
    let _failing = rig.api.every(On::write(), |mut write| write.fail(500));
    late.commit();
    wait(2.0 * A_LONG_WHILE).await;
    assert_eq!(log.events(GAVE_UP).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_watcher_waits_out_a_retry_after() {
    for on in [On::read(), On::write()] {
        let (rig, s, mut late) = watched().await;
        let hold = rig.api.hold(on);
        late.commit();
        hold.arrived().await.throttle(20);
        rig.api.take_calls();
        wait(19.9).await;
        assert_eq!(rig.api.calls().len(), 0);
        let ((), took) = timed(s.regains("Mine")).await;
        assert!(took <= 5.1, "{took}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rename_in_an_outage_is_recorded_however_long_that_lasts() {
    for outage in [1.0, 60.0, 3600.0] {
        let (rig, s) = Rig::start();
        // So that the transcript would not protect the name: only the journal can.
        s.user_says("Mine");
        s.rename(Caller::AGENT, "The agent's").await;
        rig.store.is_down.store(true, SeqCst);
        let (reply, took) = timed(s.try_rename(Caller::BROWSER, "Mine")).await;
        assert_eq!((reply.status, reply.verdict()), (200, Some("unrecorded")));
        assert!(took <= 1.1, "{took}");
        wait(outage).await;
        rig.store.is_down.store(false, SeqCst);
        wait(5.0).await;
        rig.crash().keeps("Mine").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_outage_costs_the_api_no_more_calls_than_a_watch() {
    let (rig, s) = Rig::start();
    rig.store.is_down.store(true, SeqCst);
    s.try_rename(Caller::BROWSER, "Mine").await;
    let reads = rig.api.count(Route::Read);
    wait(3600.0).await;
    assert!(rig.api.count(Route::Read) - reads <= 30);
}

#[tokio::test(start_paused = true)]
async fn a_write_with_no_project_is_filed_within_seconds_of_the_apis_return() {
    let (rig, s) = Rig::start();
    let failing = rig.api.every(On::read(), |mut call| call.fail(502));
    let mut late = s.leave_unanswered(Caller::LEGACY_BROWSER, "Older").await;
    wait(1.0).await;
    rig.replica().rename(Caller::BROWSER, "Newer").await;
    late.commit();
    wait(35.0).await;
    drop(failing);
    let ((), took) = timed(s.regains("Newer")).await;
    assert!(took <= 5.5, "{took}");
}

#[tokio::test(start_paused = true)]
async fn a_write_whose_project_is_never_named_is_not_dropped_in_silence() {
    let log = Log::capture();
    let (rig, s) = Rig::start();
    let _failing = rig.api.every(On::read(), |mut call| call.fail(502));
    let _late = s.leave_unanswered(Caller::BROWSER, "Mine").await;
    wait(A_LONG_WHILE).await;
    assert_eq!(log.events(GAVE_UP).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_put_back_is_remembered_when_the_store_fails_under_it_and_comes_back_empty() {
    let (rig, s) = Rig::start();
    let mut late = s.leave_unanswered(Caller::AGENT, "Stale").await;
    s.rename(Caller::BROWSER, "First").await;
    let hold = rig.api.hold(On::rename("First"));
    late.commit();
    let mut put_back = hold.arrived().await;
    rig.store.is_down.store(true, SeqCst);
    put_back.reset();
    wait(1.0).await;
    rig.store.flush();
    rig.store.is_down.store(false, SeqCst);
    s.rename(Caller::BROWSER, "Second").await;
    put_back.commit();
    s.regains("Second").await;
}
