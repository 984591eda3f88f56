//! A legacy browser's auto-title, which looks like a person's rename until its message is recorded.

use std::sync::atomic::Ordering::SeqCst;

use serde_json::Value;
use testkit::session::{Session, assert_problem};
use testkit::standin::{Held, On, Route, Transcripts};
use testkit::{Caller, record};

use super::rig::{A_LONG_WHILE, Rig, timed, wait};
use crate::{FIRST_MESSAGE, SESSION};

const AGENT: Caller = Caller::LEGACY_AGENT;
const BROWSER: Caller = Caller::LEGACY_BROWSER;
const PEOPLE: [Caller; 3] = [BROWSER, Caller::BROWSER, Caller::PYTHON];

/// A person names a blank chat, and a second tab's title arrives before its message's record.
async fn overwritten(person: Caller, title: &str, idle: f64) -> (Rig, Session) {
    let (rig, s) = Rig::start();
    s.rename(person, "Mine").await;
    wait(idle).await;
    let (reply, took) = timed(s.try_rename(BROWSER, title)).await;
    assert_eq!((reply.status, &*s.name()), (200, title));
    assert!(took <= 1.1, "the browser waited {took} s");
    (rig, s)
}

#[tokio::test(start_paused = true)]
async fn the_name_is_back_within_seconds_of_the_record() {
    for person in PEOPLE {
        for (idle, lag) in [
            (1.0, 0.5),
            (1.0, 5.0),
            (600.0, 0.5),
            (600.0, 30.0),
            (5.0, 110.0),
        ] {
            let (_rig, s) = overwritten(person, FIRST_MESSAGE, idle).await;
            wait(lag).await;
            s.user_says(FIRST_MESSAGE);
            let ((), took) = timed(s.regains("Mine")).await;
            assert!(took <= 5.0, "{person:?} {idle} {lag}: {took}");
            s.keeps("Mine").await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_name_is_back_at_the_next_write_if_the_gateway_died_or_the_watch_ended() {
    for (person, crashes) in PEOPLE.into_iter().flat_map(|p| [(p, true), (p, false)]) {
        let (rig, s) = overwritten(person, FIRST_MESSAGE, 5.0).await;
        let s = if crashes { rig.crash() } else { s };
        wait(A_LONG_WHILE).await;
        s.user_says(FIRST_MESSAGE);
        wait(A_LONG_WHILE).await;
        assert_eq!(s.name(), FIRST_MESSAGE);
        s.keeps("Mine").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_rename_after_the_late_title_is_not_undone_with_it() {
    let (_rig, s) = overwritten(BROWSER, FIRST_MESSAGE, 5.0).await;
    s.rename(BROWSER, "Newer").await;
    s.user_says(FIRST_MESSAGE);
    wait(A_LONG_WHILE).await;
    s.keeps("Newer").await;
}

#[tokio::test(start_paused = true)]
async fn a_second_name_typed_in_a_blank_chat_stays() {
    let (_rig, s) = overwritten(BROWSER, "Second thoughts", 5.0).await;
    s.user_says(FIRST_MESSAGE);
    wait(A_LONG_WHILE).await;
    s.keeps("Second thoughts").await;
}

const FAILURES: [fn(Held); 4] = [
    |mut query| query.throttle(2),
    |mut query| query.fail(500),
    |mut query| query.reset(),
    Held::stall,
];

#[tokio::test(start_paused = true)]
async fn the_name_is_kept_whichever_transcript_call_fails() {
    for (number, failure) in FAILURES.into_iter().enumerate() {
        for good_calls in 0..4 {
            println!("failure {number} after {good_calls} calls");
            let (rig, s) = Rig::start();
            s.rename(Caller::BROWSER, "Mine").await;
            (0..good_calls).for_each(|_| rig.api.next(On::transcript(), Held::release));
            rig.api.next(On::transcript(), failure);
            s.try_rename(BROWSER, FIRST_MESSAGE).await;
            wait(2.0).await;
            s.user_says(FIRST_MESSAGE);
            wait(15.0).await;
            assert_eq!(s.name(), "Mine");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_gets_a_503_and_never_a_409_when_the_transcript_call_fails() {
    for failure in FAILURES {
        for is_filled in [false, true] {
            let (rig, s) = Rig::start();
            let failing = rig.api.every(On::transcript(), failure);
            if is_filled {
                rig.api.heartbeat(SESSION, FIRST_MESSAGE);
            } else {
                s.rename(BROWSER, FIRST_MESSAGE).await;
            }
            s.user_says(FIRST_MESSAGE);
            let (reply, took) = timed(s.try_rename(AGENT, "The agent's")).await;
            assert_problem(&reply, 503, "unavailable");
            assert_eq!(reply.code().unwrap(), "transcript_unavailable");
            assert!(took < 10.0 && s.name() == FIRST_MESSAGE, "{took}");
            drop(failing);
            wait(2.0).await;
            s.rename(AGENT, "The agent's").await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_is_told_how_long_the_api_asked_to_wait() {
    let (rig, s) = Rig::start();
    rig.api.heartbeat(SESSION, FIRST_MESSAGE);
    s.user_says(FIRST_MESSAGE);
    rig.api
        .next(On::transcript(), |mut query| query.throttle(40));
    let reply = s.try_rename(AGENT, "The agent's").await;
    assert_eq!(
        (reply.status, reply.header("retry-after")),
        (503, Some("40"))
    );
}

/// A first message too long to keep any of its text, and its title.
fn cut_away() -> [(Value, String); 2] {
    let message = "計画".repeat(20_000);
    let title: String = message.chars().take(60).collect();
    let cut = record::user_message(&message);
    [(cut.clone(), title.clone()), (record::emptied(cut), title)]
}

#[tokio::test(start_paused = true)]
async fn the_title_of_a_message_that_was_cut_away_does_not_replace_a_persons_name() {
    for (message, title) in cut_away() {
        for person in PEOPLE {
            let (_rig, s) = overwritten(person, &title, 5.0).await;
            s.ingest([message.clone()]);
            s.regains("Mine").await;
            s.user_says("A second message is no evidence about the first");
            s.refuses(BROWSER, &title).await;
            s.rename(BROWSER, "Short enough to be no title").await;
            wait(A_LONG_WHILE).await;
            s.keeps("Short enough to be no title").await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_title_of_a_message_that_was_cut_away_is_not_called_a_persons() {
    for (message, title) in cut_away() {
        let (_rig, s) = Rig::start();
        s.rename(BROWSER, &title).await;
        s.ingest([message]);
        wait(A_LONG_WHILE).await;
        let reply = s.try_rename(AGENT, "The agent's").await;
        assert!(
            matches!(reply.status, 200 | 409) && !reply.credits_a_person(),
            "{reply:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_message_that_kept_its_start_still_proves_its_title() {
    let message = "Plan it. ".repeat(10_000);
    let (_rig, s) = Rig::start();
    s.rename(BROWSER, &message[..60]).await;
    s.user_says(&message);
    s.rename(AGENT, "The agent's").await;
}

#[tokio::test(start_paused = true)]
async fn a_typed_name_is_proven_in_the_background() {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    s.rename(BROWSER, "Mine").await;
    wait(5.0).await;
    let s = rig.crash();
    let asked = rig.api.count(Route::Transcript);
    assert!(s.refuses(AGENT, "Stale").await.credits_a_person());
    assert_eq!(rig.api.count(Route::Transcript), asked);
}

#[tokio::test(start_paused = true)]
async fn a_typed_name_never_expires_proven_or_not() {
    for transcripts in [Transcripts::Prompt, Transcripts::Lagging] {
        let (rig, s) = Rig::start();
        rig.api.set_transcripts(transcripts);
        s.user_says(FIRST_MESSAGE);
        // A found name that equals a message would pass for a filled title.
        s.user_says("Mine");
        s.rename(BROWSER, "Mine").await;
        wait(400.0 * 24.0 * 3600.0).await;
        rig.api.set_transcripts(Transcripts::Prompt);
        assert!(s.refuses(AGENT, "Stale").await.credits_a_person());
    }
}

#[tokio::test(start_paused = true)]
async fn a_session_with_no_protected_name_leaves_the_store_in_time() {
    let (rig, s) = Rig::start();
    s.rename(BROWSER, FIRST_MESSAGE).await;
    s.user_says(FIRST_MESSAGE);
    wait(31.0 * 24.0 * 3600.0).await;
    assert!(rig.store.bytes().is_empty());
    s.rename(AGENT, "The agent's").await;
}

#[tokio::test(start_paused = true)]
async fn a_title_sent_in_an_outage_gives_way_to_the_name_that_its_read_showed() {
    let (rig, s) = Rig::start();
    rig.api.write_around(SESSION, "From before");
    rig.store.is_down.store(true, SeqCst);
    assert_eq!(s.try_rename(BROWSER, FIRST_MESSAGE).await.status, 200);
    s.user_says(FIRST_MESSAGE);
    rig.store.is_down.store(false, SeqCst);
    s.regains("From before").await;
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_a_title_overtook_is_not_refused_for_want_of_the_transcript() {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    let _failing = rig.api.every(On::transcript(), |mut call| call.fail(502));
    let hold = rig.api.hold(On::rename("Stalled"));
    let overtake = async {
        let stalled = hold.arrived().await;
        assert_eq!(s.try_rename(BROWSER, FIRST_MESSAGE).await.status, 200);
        stalled.release();
    };
    let (reply, ()) = tokio::join!(s.try_rename(AGENT, "Stalled"), overtake);
    assert_eq!(reply.code().as_deref(), Some("transcript_unavailable"));
    // Its write has landed, so the answer must not say that nothing changed.
    assert_problem(&reply, 503, "unknown");
    assert!(!reply.json().to_string().contains("Nothing was changed"));
}

#[tokio::test(start_paused = true)]
async fn a_title_after_a_clear_is_not_taken_for_a_persons_while_the_store_is_down() {
    let (rig, s) = Rig::start();
    s.user_says("The first message");
    s.rename(Caller::BROWSER, "").await;
    wait(60.0).await;
    rig.store.is_down.store(true, SeqCst);
    let title = s.try_rename(Caller::LEGACY_BROWSER, "Edited").await;
    assert_eq!(title.verdict(), Some("unrecorded"));
    s.user_says("Edited");
    rig.store.is_down.store(false, SeqCst);
    wait(10.0).await;
    s.rename(Caller::AGENT, "The agent's").await;
}

#[tokio::test(start_paused = true)]
async fn a_title_that_lands_after_a_failure_is_asked_about_as_soon_as_it_is_seen() {
    let (_rig, s) = Rig::start();
    s.rename(BROWSER, "Mine").await;
    let mut late = s.leave_unanswered(BROWSER, FIRST_MESSAGE).await;
    wait(20.0).await;
    s.user_says(FIRST_MESSAGE);
    late.commit();
    let ((), took) = timed(s.regains("Mine")).await;
    assert!(took <= 5.0, "{took}");
}

#[tokio::test(start_paused = true)]
async fn agentas_own_title_is_not_taken_for_the_landing_of_a_browsers() {
    for browser in [BROWSER, Caller::AUTO_TITLE] {
        let (rig, s) = Rig::start();
        s.user_says(FIRST_MESSAGE);
        let mut late = s.leave_unanswered(browser, FIRST_MESSAGE).await;
        rig.api.heartbeat(SESSION, FIRST_MESSAGE);
        assert_eq!(s.name(), FIRST_MESSAGE);
        s.rename(Caller::BROWSER, "Mine").await;
        wait(10.0).await;
        late.commit();
        s.regains("Mine").await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_name_that_a_title_read_in_an_outage_is_older_than_a_rename_since() {
    let (rig, s) = Rig::start();
    rig.api.write_around(SESSION, "From before");
    rig.store.is_down.store(true, SeqCst);
    let title = s.begin(BROWSER, FIRST_MESSAGE);
    wait(0.1).await;
    // The person's rename lands while the title waits for the transcript, and is answered last.
    let (person, mut write) = s.stall(Caller::BROWSER, "Mine").await;
    write.commit();
    assert_eq!(title.reply().await.status, 200);
    write.release();
    assert_eq!(person.reply().await.status, 200);
    s.user_says(FIRST_MESSAGE);
    rig.store.is_down.store(false, SeqCst);
    s.regains("Mine").await;
    s.keeps("Mine").await;
}
