//! Scripted corners that would take minutes or hours on a real clock.

use std::convert::Infallible;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use http_body::Frame;
use http_body_util::StreamBody;
use testkit::standin::On;
use testkit::{Caller, Scheme};
use tokio::time::timeout;
use tower::{Layer, ServiceExt};

use crate::stories::rig::{Rig, timed, wait};
use crate::{FIRST_MESSAGE, SESSION};

const MINUTE: f64 = 60.0;

#[tokio::test(start_paused = true)]
async fn a_slow_auto_title_does_not_make_the_agents_name_a_persons() {
    let (_rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    let (auto_title, mut slow) = s.stall(Caller::LEGACY_BROWSER, FIRST_MESSAGE).await;
    slow.commit();
    // Its holder keeps the lock for as long as a caller waits.
    wait(25.0).await;
    s.rename(Caller::AGENT, "Bot").await;
    slow.release();
    auto_title.reply().await;

    wait(10.0 * MINUTE).await;
    assert_eq!(s.name(), "Bot");
    s.rename(Caller::AGENT, "Better bot").await;
}

#[tokio::test(start_paused = true)]
async fn an_agents_slow_first_name_is_still_the_agents() {
    let (_rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    let (_first, mut slow) = s.stall(Caller::AGENT, "Bot").await;
    slow.commit();
    wait(25.0).await;
    s.rename(Caller::AGENT, "Better bot").await;
}

#[tokio::test(start_paused = true)]
async fn writes_that_the_store_confirmed_too_late_leave_nothing_unanswered() {
    let (rig, s) = Rig::start();
    s.rename(Caller::AGENT, "First").await;

    rig.store.confirms_late.store(true, SeqCst);
    for attempt in 0..40 {
        let reply = s.try_rename(Caller::AGENT, &format!("Bot {attempt}")).await;
        assert_eq!(reply.code().unwrap(), "store_unavailable", "{attempt}");
        wait(4.0).await;
    }
    rig.store.confirms_late.store(false, SeqCst);
    wait(MINUTE).await;
    s.rename(Caller::AGENT, "Bot").await;
    assert_eq!(s.names_sent(), ["First", "Bot"]);
}

#[tokio::test(start_paused = true)]
async fn a_later_releases_journal_is_left_as_it_was() {
    let (rig, s) = Rig::start();
    let later = Bytes::from_static(b"9{}");
    rig.store
        .memory
        .data()
        .insert(SESSION.into(), (later.clone(), None));

    assert_eq!(s.try_rename(Caller::AGENT, "Bot").await.status, 503);
    let person = s.try_rename(Caller::BROWSER, "Mine").await;
    assert_eq!(person.verdict(), Some("unrecorded"));
    let drained = timeout(Duration::from_secs(60), rig.gateway.layer.drain());
    drained.await.unwrap();
    assert_eq!(rig.store.bytes(), later);
}

#[tokio::test(start_paused = true)]
async fn a_crowd_without_credentials_is_turned_away_without_waiting_in_line() {
    let (_rig, s) = Rig::start();
    let _stalled = s.stall(Caller::AGENT, "Bot").await;
    let stranger = Caller::PYTHON.with(Scheme::Anonymous);
    let crowd: Vec<_> = (0..200).map(|_| s.begin(stranger, "Theirs")).collect();
    for rename in crowd {
        let (reply, took) = timed(rename.reply()).await;
        assert_eq!((reply.status, took), (401, 0.0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_person_gets_through_a_crowd_while_reads_fail() {
    let (rig, s) = Rig::start();
    let _failing = rig.api.every(On::read(), |mut read| {
        tokio::spawn(async move {
            wait(1.0).await;
            read.fail(503);
        });
    });
    let stranger = Caller::AGENT.with(Scheme::Anonymous);
    let _crowd: Vec<_> = (0..200).map(|_| s.begin(stranger, "Theirs")).collect();
    let reply = s.begin(Caller::BROWSER, "Mine").reply().await;
    assert_eq!((reply.status, &*s.name()), (200, "Mine"));
}

#[tokio::test(start_paused = true)]
async fn unanswered_writes_stop_the_agent_for_a_day_at_most_and_never_a_person() {
    let (rig, s) = Rig::start();
    for attempt in 0..32 {
        let name = format!("Bot {attempt}");
        rig.api.next(On::rename(&name), |mut write| write.fail(500));
        assert_eq!(s.try_rename(Caller::AGENT, &name).await.status, 500);
    }
    let stopped = s.try_rename(Caller::AGENT, "Bot").await;
    assert_eq!(stopped.code().unwrap(), "session_busy");
    s.rename(Caller::BROWSER, "").await;

    wait(24.0 * 60.0 * MINUTE + 1.0).await;
    s.rename(Caller::AGENT, "Bot").await;
}

#[tokio::test(start_paused = true)]
async fn a_target_past_the_limit_and_a_body_that_stalls_reach_nothing() {
    let (rig, s) = Rig::start();
    let long = Caller::BROWSER.rename(&format!("{SESSION}&x={}", "x".repeat(32 * 1024)), "Mine");
    assert_eq!(s.send(long).await.status, 414);

    let silence = StreamBody::new(stream::pending::<Result<Frame<Bytes>, Infallible>>());
    let stalled = Caller::BROWSER.rename(SESSION, "Mine").map(|_| silence);
    let guarded = rig.gateway.layer.layer(rig.api.clone());
    let (answer, took) = timed(guarded.oneshot(stalled)).await;
    assert_eq!(
        (answer.unwrap().status().as_u16(), took.round()),
        (408, 10.0)
    );
    assert!(rig.api.calls().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_crowd_over_many_sessions_never_reaches_the_store() {
    let (rig, _) = Rig::start();
    let stranger = Caller::AGENT.with(Scheme::Anonymous);
    let crowd: Vec<_> = (0..=4096)
        .map(|number| rig.gateway.session(number).begin(stranger, "Theirs"))
        .collect();
    for rename in crowd {
        assert!(matches!(rename.reply().await.status, 401 | 503));
    }
    assert_eq!(rig.store.take_calls(), (0, 0));
}
