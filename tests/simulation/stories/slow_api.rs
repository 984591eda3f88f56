//! An API that takes seconds to answer.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use serde_json::Value;
use testkit::session::{IS_MANUAL, Session, assert_problem};
use testkit::standin::{Held, On};
use testkit::{Caller, eventually};

use super::rig::{A_LONG_WHILE, DELAYS, Delay, Rig, timed, wait};
use crate::FIRST_MESSAGE;

async fn titled() -> (Rig, Session) {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    s.rename(Caller::AUTO_TITLE, FIRST_MESSAGE).await;
    (rig, s)
}

fn times_sent(s: &Session, name: &str) -> usize {
    s.names_sent().iter().filter(|sent| *sent == name).count()
}

#[tokio::test(start_paused = true)]
async fn under_slow_reads_a_person_is_answered_and_the_agent_behind_them_refused() {
    for person in [Caller::BROWSER, Caller::LEGACY_BROWSER, Caller::PYTHON] {
        for (seconds, delay) in [1.0, 4.0, 4.9]
            .into_iter()
            .flat_map(|s| DELAYS.map(|d| (s, d)))
        {
            println!("{person:?} {seconds} {delay:?}");
            let (rig, s) = titled().await;
            let _slow = rig.slow(On::read(), seconds, delay);
            let rename = s.begin(person.user(2), "Mine");
            wait(0.1).await;
            let stale = rig.replica().begin(Caller::LEGACY_AGENT, "Stale");
            s.assert_applied(&rename.reply().await, "Mine");
            s.assert_refused(&stale.reply().await, IS_MANUAL, "Mine");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn under_slow_reads_a_person_behind_an_agent_is_answered_and_wins() {
    for delay in DELAYS {
        let (rig, s) = titled().await;
        let _slow = rig.slow(On::read(), 4.0, delay);
        let agent = s.begin(Caller::AGENT, "Stale");
        wait(0.1).await;
        s.rename(Caller::BROWSER.user(2), "Mine").await;
        assert!(matches!(agent.reply().await.status, 200 | 409));
        wait(A_LONG_WHILE).await;
        s.keeps("Mine").await;
    }
}

#[tokio::test(start_paused = true)]
async fn under_slow_reads_agents_that_rename_together_are_all_applied() {
    for delay in DELAYS {
        let (rig, s) = titled().await;
        let _slow = rig.slow(On::read(), 3.5, delay);
        let renames = [
            s.begin(Caller::AGENT, "One"),
            s.begin(Caller::LEGACY_AGENT, "Two"),
            rig.replica().begin(Caller::AGENT, "Three"),
        ];
        for rename in renames {
            let reply = rename.reply().await;
            assert_eq!(reply.status, 200, "{delay:?}: {reply:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn under_slow_reads_two_watchers_undo_a_late_write_once() {
    const READ: f64 = 3.5;
    for (lands_after, delay) in (0..100).step_by(7).flat_map(|s| DELAYS.map(|d| (s, d))) {
        let (rig, here) = titled().await;
        let there = rig.replica();
        let mut late = here.leave_unanswered(Caller::AGENT, "Late").await;
        here.rename(Caller::BROWSER, "Older").await;
        there.rename(Caller::BROWSER, "Mine").await;
        let _slow = rig.slow(On::read(), READ, delay);
        let size = rig.store.bytes().len();
        wait(lands_after.into()).await;
        assert_eq!(rig.store.bytes().len(), size, "the key grew");

        late.commit();
        // One read may just miss the write, and the next one sees it.
        let ((), took) = timed(here.regains("Mine")).await;
        assert!(took <= 5.0 + 2.0 * READ, "{lands_after} {delay:?}: {took}");
        wait(A_LONG_WHILE).await;
        assert_eq!(times_sent(&here, "Mine"), 2, "{lands_after} {delay:?}");
        there.keeps("Mine").await;
    }
}

#[tokio::test(start_paused = true)]
async fn under_slow_writes_a_rename_during_an_undo_stays_and_the_undo_is_sent_once() {
    for (renames_after, delay) in [1.0, 5.0, 11.0]
        .into_iter()
        .flat_map(|s| DELAYS.map(|d| (s, d)))
    {
        println!("{renames_after} {delay:?}");
        let (rig, s) = titled().await;
        let mut late = s.leave_unanswered(Caller::AGENT, "Late").await;
        s.rename(Caller::BROWSER, "Older").await;
        let _slow = rig.slow(On::write(), 12.0, delay);
        late.commit();
        eventually("the undo", async || times_sent(&s, "Older") == 2).await;
        wait(renames_after).await;

        s.rename(Caller::BROWSER, "Newer").await;
        for _ in 0..200 {
            wait(1.0).await;
            assert_eq!(s.name(), "Newer");
        }
        assert_eq!(s.names_sent()[2..], ["Older", "Older", "Newer"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_write_keeps_the_lock_from_an_agent() {
    for delay in DELAYS {
        let (rig, s) = titled().await;
        let _slow = rig.slow(On::rename("Mine"), 8.0, delay);
        let person = s.begin(Caller::BROWSER, "Mine");
        wait(0.1).await;
        let stale = rig.replica().try_rename(Caller::AGENT, "Stale").await;
        s.assert_refused(&stale, IS_MANUAL, "Mine");
        s.assert_applied(&person.reply().await, "Mine");
        assert_eq!(times_sent(&s, "Stale"), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn an_automatic_write_gives_up_on_a_held_lock_after_ten_seconds() {
    let (rig, s) = titled().await;
    let _held = s.stall(Caller::BROWSER, "Mine").await;
    for s in [s.clone(), rig.replica()] {
        let (reply, took) = timed(s.try_rename(Caller::AGENT, "Stale")).await;
        assert_problem(&reply, 503, "unavailable");
        assert_eq!(
            (&*reply.code().unwrap(), took.round()),
            ("session_busy", 10.0)
        );
    }
    assert_eq!(times_sent(&s, "Stale"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_dead_gateway_loses_the_lock_in_three_seconds() {
    for next in [Caller::AGENT, Caller::BROWSER] {
        let (rig, s) = titled().await;
        let _held = s.stall(Caller::AGENT, "Late").await;
        wait(1.5).await;
        let ((), took) = timed(rig.crash().rename(next, "Next")).await;
        assert!(took <= 3.1, "{next:?}: {took}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_person_waits_three_seconds_however_many_agents_are_stuck() {
    let (rig, s) = titled().await;
    let _first = s.stall(Caller::AGENT, "Late").await;
    let _stall = rig.api.every(On::rename("Late"), Held::stall);
    let _queue =
        [s.clone(), rig.replica()].map(|s| [(); 8].map(|()| s.begin(Caller::AGENT, "Late")));
    let ((), took) = timed(s.rename(Caller::BROWSER, "Mine")).await;
    assert!(took <= 3.1, "{took}");
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_hangs_up_leaves_the_lock_free() {
    for caller in [Caller::LEGACY_AGENT, Caller::LEGACY_BROWSER] {
        let (_rig, s) = titled().await;
        let (rename, write) = s.stall(caller, "Gone").await;
        rename.hang_up().await;
        write.release();
        let ((), took) = timed(s.rename(Caller::BROWSER, "Mine")).await;
        assert!(took < 0.1, "{caller:?}: {took}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_gets_a_504_before_the_runner_gives_up_and_the_write_is_still_followed() {
    let (_rig, s) = titled().await;
    let (agent, late) = s.stall(Caller::AGENT, "Late").await;
    let ((reply, took), ()) = tokio::join!(timed(agent.reply()), s.rename(Caller::BROWSER, "Mine"));
    assert_problem(&reply, 504, "unknown");
    assert_eq!(took.round(), 25.0);
    late.release();
    let ((), took) = timed(s.regains("Mine")).await;
    assert!(took <= 5.0, "{took}");
}

#[tokio::test(start_paused = true)]
async fn a_read_that_never_ends_stops_an_agent_and_not_a_person() {
    let (rig, s) = titled().await;
    let _slow = rig.slow(On::read(), 60.0, Delay::BeforeItActs);
    let (reply, took) = timed(s.try_rename(Caller::AGENT, "Unsent")).await;
    assert_problem(&reply, 504, "unavailable");
    assert_eq!(took.round(), 5.0);
    let ((), took) = timed(s.rename(Caller::BROWSER.user(2), "Mine")).await;
    assert!(took <= 5.1, "{took}");
}

#[tokio::test(start_paused = true)]
async fn a_refusal_quotes_a_name_that_was_set_and_flushed_while_the_transcript_was_slow() {
    let (rig, s) = Rig::start();
    s.user_says(crate::FIRST_MESSAGE);
    rig.api.heartbeat(crate::SESSION, crate::FIRST_MESSAGE);
    let (agent, transcript) = s.stall_at(On::transcript(), Caller::AGENT, "Slow").await;
    let other = rig.replica();
    other.rename(Caller::BROWSER, "Mine").await;
    assert_eq!(other.agent_calls(Caller::AGENT, "Stale").await.status, 409);
    rig.store.flush();
    transcript.release();
    assert_eq!(agent.reply().await.pair().0, "Mine");
}

#[tokio::test(start_paused = true)]
async fn slow_reads_and_a_busy_lock_together_leave_a_person_time_for_the_apis_answer() {
    let (rig, here) = Rig::start();
    let gateways = [here, rig.replica(), rig.replica()];
    let _reads = rig.slow(On::read(), 4.9, Delay::BeforeItActs);
    let (store, unstored) = (rig.store.clone(), Arc::new(AtomicUsize::new(0)));
    let count = unstored.clone();
    let _writes = rig.api.every(On::write(), move |mut write| {
        let body: Value = serde_json::from_slice(&write.call().body).unwrap();
        let is_stored = |name| String::from_utf8_lossy(&store.bytes()).contains(name);
        count.fetch_add(
            usize::from(!body["name"].as_str().is_none_or(is_stored)),
            SeqCst,
        );
        write.commit();
        write.release_after(Duration::from_secs(4));
    });
    let renames = (1..=12).zip(gateways.iter().cycle()).map(|(user, s)| {
        let name = format!("Person {user:02}");
        s.begin(Caller::LEGACY_BROWSER.user(user), &name)
    });
    for rename in Vec::from_iter(renames) {
        let reply = rename.reply().await;
        assert_eq!(reply.status, 200, "{reply:?}");
    }
    assert_eq!(unstored.load(SeqCst), 0, "sent before it was stored");
}
