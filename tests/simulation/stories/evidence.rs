//! What the transcript proves about a name, in the shapes that real runners record.

use serde_json::{Value, json};
use testkit::record::{self, Harness};
use testkit::session::Session;
use testkit::standin::{Role, Transcripts};
use testkit::{Caller, Reply};

use super::rig::{A_LONG_WHILE, Rig, timed, wait};
use crate::{FIRST_MESSAGE, SESSION};

const AGENT: Caller = Caller::LEGACY_AGENT;
const BROWSER: Caller = Caller::LEGACY_BROWSER;
const KEY: &str = "sk-example-not-a-key-0000";

/// An agent's rename over a name that was there before the gateway.
async fn meets(name: &str, records: impl IntoIterator<Item = Value>) -> Reply {
    let (rig, s) = Rig::start();
    s.ingest(records);
    rig.api.write_around(SESSION, name);
    wait(60.0).await;
    s.agent_calls(AGENT, "The agent's").await
}

fn first_message() -> impl Iterator<Item = Value> {
    [record::user_message(FIRST_MESSAGE)].into_iter()
}

fn denied_call(harness: Harness, name: &str) -> Vec<Value> {
    let call = record::rename_call(harness, "asked", name);
    let mut records = vec![call.clone()];
    records.extend(record::parked("asked"));
    records.extend([
        call,
        record::approval("asked", false),
        record::denied(harness, "asked"),
    ]);
    records
}

#[tokio::test(start_paused = true)]
async fn a_denied_name_that_the_person_then_types_is_kept() {
    for harness in Harness::ALL {
        let records = first_message().chain(denied_call(harness, "Lisbon trip"));
        assert_eq!(
            meets("Lisbon trip", records).await.status,
            409,
            "{harness:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_did_not_run_does_not_lock_the_agents_earlier_name() {
    for harness in Harness::ALL {
        let call = || record::rename_call(harness, "later", "Later");
        for later in [
            denied_call(harness, "Later"),
            [vec![call()], record::parked("later").into()].concat(),
            vec![
                call(),
                record::tool_failure("later", "direct tool call failed: HTTP 503"),
            ],
        ] {
            let earlier = record::rename(harness, "ran", "Lisbon trip");
            let reply = meets("Lisbon trip", first_message().chain(earlier).chain(later)).await;
            assert_eq!(reply.status, 200, "{harness:?}: {reply:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn repeating_a_found_name_changes_nobodys_claim_to_it() {
    for (is_the_agents, status) in [(true, 200), (false, 409)] {
        let (rig, s) = Rig::start();
        s.user_says(FIRST_MESSAGE);
        if is_the_agents {
            s.ingest(record::rename(Harness::Pi, "ran", "Found"));
        }
        rig.api.write_around(SESSION, "Found");
        for _ in 0..30 {
            wait(60.0).await;
            s.assert_applied(&s.agent_calls(AGENT, "Found").await, "Found");
        }
        assert_eq!(s.agent_calls(AGENT, "Another").await.status, status);
    }
}

#[tokio::test(start_paused = true)]
async fn an_attachments_only_session_that_the_agent_named_is_the_agents() {
    for harness in Harness::ALL {
        let records = [record::attachment("notes.txt")].into_iter();
        let named = records.chain(record::rename(harness, "ran", "Notes"));
        assert_eq!(meets("Notes", named).await.status, 200, "{harness:?}");
    }
    assert_eq!(
        meets("Mine", [record::attachment("notes.txt")])
            .await
            .status,
        409
    );
}

/// Titles that differ from the text in their message's record.
fn odd_titles() -> Vec<(String, Value)> {
    let cut = |text: &str| text.chars().take(60).collect::<String>();
    let redacted = |text: String| (cut(&text), record::redacted_message(&text, KEY));
    let note = "Uploaded to the session drive (too large to attach): big.csv";
    vec![
        (
            "Sum it up".into(),
            record::displayed_message("<skill>…</skill> Sum it up", "Sum it up"),
        ),
        (
            "Sum it up".into(),
            record::user_message(&format!("Sum it up\n\n{note}")),
        ),
        (
            "Sum it up".into(),
            record::user_message(&format!("{note}\nSum it up")),
        ),
        (
            "First part. Second part.".into(),
            record::user_message("First part.Second part."),
        ),
        (
            cut(&format!("First part. {}", "long ".repeat(20))),
            record::user_message(&format!("First part.{}", "long ".repeat(20))),
        ),
        redacted(format!("Why does {KEY} give a 401?")),
        redacted(format!("{KEY} gives a 401")),
        redacted(format!("Is {KEY} the same as {KEY}?")),
        // The title ends inside the key, and before it.
        redacted(format!(
            "Please find out for me why on earth the key named {KEY} fails"
        )),
        redacted(format!("{} {KEY}", "word ".repeat(13))),
    ]
}

#[tokio::test(start_paused = true)]
async fn the_agent_renames_over_a_filled_title_of_any_shape() {
    for (title, message) in odd_titles() {
        let reply = meets(&title, first_message().chain([message])).await;
        assert_eq!(reply.status, 200, "{title:?}: {reply:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_browsers_title_of_any_shape_yields_to_the_agent_and_to_a_person() {
    for (title, message) in odd_titles() {
        println!("{title:?}");
        let (_rig, s) = Rig::start();
        assert_eq!(s.try_rename(BROWSER, &title).await.status, 200);
        s.ingest([message]);
        s.rename(AGENT, "The agent's").await;
        s.rename(BROWSER, "Mine").await;
        s.refuses(BROWSER, &title).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_redaction_stands_for_one_long_word_and_alone_matches_nothing() {
    for (name, message) in [
        ("Quarterly-planning-notes", KEY.to_owned()),
        (
            "Why does it give a 401?",
            format!("Why does {KEY} give a 401?"),
        ),
        (
            "Why does the staging server key give a 401?",
            format!("Why does {KEY} give a 401?"),
        ),
        ("Why does", format!("Why does {KEY} give a 401?")),
        ("Mine", format!("{KEY} gives a 401")),
    ] {
        let reply = meets(name, [record::redacted_message(&message, KEY)]).await;
        assert_eq!(reply.status, 409, "{name:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_start_of_a_message_is_not_its_title() {
    for name in [
        "Plan the third",
        "plan the third quarter",
        "Plan the third quarter!",
    ] {
        assert_eq!(meets(name, first_message()).await.status, 409, "{name:?}");
    }
}

/// A chat whose name was cleared, in which the next message is the edited first one.
async fn cleared() -> (Rig, Session) {
    let (rig, s) = Rig::start();
    s.rename(BROWSER, FIRST_MESSAGE).await;
    s.user_says(FIRST_MESSAGE);
    wait(30.0).await;
    s.user_says("An earlier aside");
    wait(30.0).await;
    s.rename(BROWSER, "").await;
    wait(30.0).await;
    (rig, s)
}

#[tokio::test(start_paused = true)]
async fn after_a_clear_the_next_message_gives_the_title() {
    for lag in [0.02, 0.3, 3.0, 20.0] {
        let (_rig, s) = cleared().await;
        s.rename(BROWSER, "Plan the fourth quarter").await;
        wait(lag).await;
        s.user_says("Plan the fourth quarter");
        wait(5.0).await;
        s.rename(AGENT, "The agent's").await;
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_clear_a_typed_name_is_a_persons() {
    for name in ["Mine", "An earlier aside"] {
        let (_rig, s) = cleared().await;
        s.rename(BROWSER, name).await;
        wait(0.3).await;
        s.user_says("Plan the fourth quarter");
        s.user_says(name);
        wait(10.0).await;
        assert!(s.refuses(AGENT, "Stale").await.credits_a_person());
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_overwritten_while_the_gateway_was_away_is_remembered_and_not_called_a_persons() {
    for harness in Harness::ALL {
        let (rig, s) = Rig::start();
        s.user_says(FIRST_MESSAGE);
        s.rename(Caller::BROWSER, "The person's name").await;
        wait(A_LONG_WHILE).await;
        s.direct()
            .call_tool(AGENT, harness, json!({"name": "Stale"}))
            .await;
        for _ in 0..2 {
            wait(A_LONG_WHILE).await;
            let reply = s.refuses(AGENT, "Staler").await;
            assert!(!reply.credits_a_person(), "{reply:?}");
        }
        let stored = rig.store.bytes();
        assert!(String::from_utf8_lossy(&stored).contains("The person's name"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_stays_unproven_until_the_transcript_can_be_read() {
    let (rig, s) = Rig::start();
    rig.api.set_transcripts(Transcripts::Lagging);
    rig.api.heartbeat(SESSION, FIRST_MESSAGE);
    s.user_says(FIRST_MESSAGE);
    let mut pairs = Vec::new();
    for (transcripts, agent) in [
        (Transcripts::Lagging, AGENT),
        (Transcripts::Garbled, AGENT),
        (Transcripts::Prompt, AGENT.role(Role::NoTranscripts)),
    ] {
        rig.api.set_transcripts(transcripts);
        let (reply, took) = timed(s.agent_calls(agent, "The agent's")).await;
        assert!(!reply.credits_a_person() && took < 2.0, "{took}: {reply:?}");
        pairs.push(reply.pair());
    }
    assert!(pairs.iter().all(|pair| *pair == pairs[0]));
    // Those refusals are in the transcript now, and show no person's hand.
    rig.store.flush();
    rig.crash().rename(AGENT, "The agent's").await;
}

#[tokio::test(start_paused = true)]
async fn after_a_flush_the_transcript_still_shows_that_a_person_had_control() {
    for harness in Harness::ALL {
        for name in ["Mine".to_owned(), "A long name. ".repeat(9) + "End"] {
            let (rig, s) = Rig::start();
            s.user_says(FIRST_MESSAGE);
            s.rename(Caller::BROWSER, &name).await;
            for (name, status) in [("Stale", 409), (&name, 200)] {
                let reply = s.call_tool(AGENT, harness, json!({"name": name})).await;
                assert_eq!(reply.status, status);
            }
            rig.store.flush();
            rig.crash().keeps(&name).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_that_a_persons_read_finds_stays_in_the_history() {
    let (rig, s) = Rig::start();
    s.rename(Caller::AGENT, "The agent's").await;
    rig.api.write_around(&s.id, "Written unseen");
    s.rename(Caller::BROWSER, "Mine").await;
    assert!(String::from_utf8_lossy(&rig.store.bytes()).contains("Written unseen"));
}
