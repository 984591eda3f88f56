//! A deployment where nothing is upgraded, and no caller says who it is.

use serde_json::json;
use testkit::record::{self, Harness};
use testkit::standin::{On, Transcripts};
use testkit::{Caller, Scheme};

use crate::rig::Rig;
use testkit::session::{IS_MANUAL, Session};

const AGENT: Caller = Caller::LEGACY_AGENT;
const BROWSER: Caller = Caller::LEGACY_BROWSER;
const MESSAGE: &str = "Create a file and run it";

on_redis!(
    the_parked_call_is_refused_with_a_step_that_a_legacy_agent_can_follow,
    the_agent_names_a_session_over_its_auto_title,
    the_agent_names_a_session_over_a_filled_title,
    an_auto_title_sent_before_any_transcript_is_replaceable_once_there_is_one,
    the_agent_waits_for_a_transcript_that_lags,
    a_late_auto_title_is_refused_over_a_persons_name,
    an_auto_title_ahead_of_its_transcript_record_is_refused,
    a_browser_that_types_a_later_message_is_a_person,
    a_script_with_a_key_is_a_person,
    a_name_typed_before_the_gateway_is_protected,
    a_name_written_round_the_gateway_is_protected,
    a_name_the_agent_chose_before_the_gateway_is_replaceable,
    a_found_name_is_kept_when_the_transcript_does_not_prove_it_the_agents,
    a_person_who_retypes_the_agents_name_is_protected,
    the_legacy_agent_setting_says_which_unmarked_posts_are_automatic,
);

/// Messages with their titles: short, padded, and cut after a space and after an emoji.
fn titled_messages() -> [(String, String); 4] {
    let cut_after = |last: char| {
        let title = format!("{}{last}", "é".repeat(59));
        (format!("{title}and the rest"), title)
    };
    [
        (MESSAGE.into(), MESSAGE.into()),
        (format!("\n  {MESSAGE} "), MESSAGE.into()),
        cut_after(' '),
        cut_after('🦀'),
    ]
}

/// A session whose name is a filled title, which only the transcript can show.
fn filled(rig: &Rig, id: &str) -> Session {
    let s = rig.session(id);
    rig.api.heartbeat(id, MESSAGE);
    s.user_says(MESSAGE);
    s
}

async fn the_parked_call_is_refused_with_a_step_that_a_legacy_agent_can_follow(rig: Rig) {
    let s = rig.session("s");
    s.rename(BROWSER, MESSAGE).await;
    s.user_says(MESSAGE);
    s.rename(BROWSER, "Q3 plan").await;
    let reply = s.refuses(AGENT, "file-create-and-run").await;
    assert!(!reply.text().contains("replacing_"), "{reply:?}");

    let followed = json!({"name": reply.pair().0, "description": "recap"});
    s.assert_applied(&s.edit(AGENT, followed).await, "Q3 plan");
    assert_eq!(s.description().as_deref(), Some("recap"));
    s.refuses(AGENT, "file-create-and-run").await;
}

async fn the_agent_names_a_session_over_its_auto_title(rig: Rig) {
    for (i, (message, title)) in titled_messages().iter().enumerate() {
        for scheme in [Scheme::Cookie, Scheme::Bearer] {
            let s = rig.session(format!("{i}-{scheme:?}"));
            s.user_says(message);
            let reply = s.try_rename(BROWSER.with(scheme), title).await;
            s.assert_applied(&reply, title.trim());
            s.rename(AGENT, "First").await;
            s.rename(AGENT, "Second").await;
        }
    }
}

async fn the_agent_names_a_session_over_a_filled_title(rig: Rig) {
    for (i, (message, _)) in titled_messages().iter().enumerate() {
        let s = rig.session(i);
        s.user_says("The title need not come from the first message");
        s.user_says(message);
        rig.api.heartbeat(&s.id, message);
        s.rename(AGENT, "The agent's").await;
    }
}

async fn an_auto_title_sent_before_any_transcript_is_replaceable_once_there_is_one(rig: Rig) {
    for (i, (message, title)) in titled_messages().iter().enumerate() {
        let s = rig.session(i);
        s.assert_applied(&s.try_rename(BROWSER, title).await, title.trim());
        s.user_says(message);
        s.rename(AGENT, "The agent's").await;
    }
}

async fn the_agent_waits_for_a_transcript_that_lags(rig: Rig) {
    rig.api.set_transcripts(Transcripts::Lagging);
    let s = filled(&rig, "s");
    let (rename, mut query) = s.stall_at(On::transcript(), AGENT, "The agent's").await;
    query.commit();
    rig.api.set_transcripts(Transcripts::Prompt);
    query.release();
    s.assert_applied(&rename.reply().await, "The agent's");
}

async fn a_late_auto_title_is_refused_over_a_persons_name(rig: Rig) {
    let before = rig.session("named-before-the-first-message");
    before.rename(BROWSER, "Mine").await;
    before.user_says(MESSAGE);
    let after = filled(&rig, "named-after-it");
    after.rename(BROWSER, "Mine").await;
    let unseen = filled(&rig, "named-before-the-gateway");
    rig.api.write_around(&unseen.id, "Mine");
    for s in [before, after, unseen] {
        s.refuses(BROWSER, MESSAGE).await;
        s.keeps("Mine").await;
    }
}

async fn an_auto_title_ahead_of_its_transcript_record_is_refused(rig: Rig) {
    let s = rig.session("s");
    s.rename(BROWSER, "Mine").await;
    let (title, mut query) = s.stall_at(On::transcript(), BROWSER, MESSAGE).await;
    query.commit();
    s.user_says(MESSAGE);
    query.release();
    s.assert_refused(&title.reply().await, IS_MANUAL, "Mine");
}

async fn a_browser_that_types_a_later_message_is_a_person(rig: Rig) {
    let s = filled(&rig, "s");
    s.user_says("Budget");
    s.rename(BROWSER, "Budget").await;
    s.refuses(AGENT, "X").await;
}

async fn a_script_with_a_key_is_a_person(rig: Rig) {
    let bare = Caller::SCRIPT.with(Scheme::BareKey);
    for (i, script) in [Caller::SCRIPT, bare, Caller::PYTHON].iter().enumerate() {
        let s = filled(&rig, &i.to_string());
        s.rename(BROWSER, "Mine").await;
        s.rename(*script, MESSAGE).await;
        s.refuses(AGENT, "X").await;
    }
}

async fn a_name_typed_before_the_gateway_is_protected(rig: Rig) {
    for (i, typed) in ["Mine", "  Mine, never trimmed \n"].iter().enumerate() {
        let s = filled(&rig, &i.to_string());
        rig.api.write_around(&s.id, typed);
        let reply = s.try_rename(AGENT, "X").await;
        assert_eq!(
            (reply.code().unwrap(), s.name()),
            (IS_MANUAL.into(), typed.to_string())
        );
        s.replace("Asked for", &reply.pair()).await;
        s.keeps("Asked for").await;
    }
}

async fn a_name_written_round_the_gateway_is_protected(rig: Rig) {
    let s = filled(&rig, "s");
    s.rename(AGENT, "The agent's").await;
    rig.api.write_around("s", "Mine");
    let first = s.keeps("Mine").await;
    // Once a person controls the name, even a title that appears unseen is kept.
    rig.api.write_around("s", MESSAGE);
    let second = s.keeps(MESSAGE).await;
    assert!(second.1 > first.1);
    s.replace("Asked for", &second).await;
}

async fn a_name_the_agent_chose_before_the_gateway_is_replaceable(rig: Rig) {
    for harness in [Harness::Pi, Harness::Claude, Harness::Codex] {
        let s = filled(&rig, &format!("{harness:?}"));
        s.ingest(record::rename(harness, "1", "Earlier"));
        s.ingest(record::rename(harness, "2", "Chosen"));
        // The call that is being judged.
        s.ingest([record::rename_call(harness, "3", "Better")]);
        rig.api.write_around(&s.id, "Chosen");
        s.rename(AGENT, "Better").await;
    }
}

async fn a_found_name_is_kept_when_the_transcript_does_not_prove_it_the_agents(rig: Rig) {
    let call = |id, name| record::rename_call(Harness::Pi, id, name);
    let (ok, failed) = (record::tool_success, record::tool_failure);
    let refusal = json!({"code": IS_MANUAL}).to_string();
    for (id, records) in [
        ("unanswered", vec![call("1", "Found")]),
        ("failed", vec![call("1", "Found"), failed("1", "deferred")]),
        ("only-said", vec![record::agent_message("Found")]),
        (
            "superseded",
            vec![call("1", "Found"), ok("1"), call("2", "Later"), ok("2")],
        ),
        (
            "repeated-after-a-refusal",
            vec![
                call("1", "X"),
                failed("1", &refusal),
                call("2", "Found"),
                ok("2"),
            ],
        ),
    ] {
        let s = filled(&rig, id);
        rig.api.ingest(id, records);
        rig.api.write_around(id, "Found");
        s.refuses(AGENT, "X").await;
    }
}

async fn a_person_who_retypes_the_agents_name_is_protected(rig: Rig) {
    for (id, between) in [("at-once", "The agent's"), ("later", "Mine")] {
        let s = filled(&rig, id);
        s.rename(AGENT, "The agent's").await;
        s.ingest(record::rename(Harness::Pi, "1", "The agent's"));
        s.rename(BROWSER, between).await;
        s.rename(BROWSER, "The agent's").await;
        s.refuses(AGENT, "X").await;
    }
}

async fn the_legacy_agent_setting_says_which_unmarked_posts_are_automatic(mut rig: Rig) {
    let secret_put = Caller::PYTHON.with(Scheme::Secret);
    let marked = Caller::SCRIPT.marked("manual");
    let callers = [Caller::AGENT, AGENT, Caller::SCRIPT, secret_put, marked];
    for (setting, statuses) in [
        ("secret-post", [409, 409, 200, 200, 200]),
        ("any-post", [409, 409, 409, 200, 200]),
        ("none", [409, 200, 200, 200, 200]),
    ] {
        rig.restart_with(&["--legacy-agent", setting]).await;
        let s = rig.session(setting);
        for (caller, status) in callers.into_iter().zip(statuses) {
            s.rename(Caller::BROWSER, "Mine").await;
            let reply = s.try_rename(caller, "X").await;
            assert_eq!(reply.status, status, "{setting}: {caller:?}");
        }
    }
}
