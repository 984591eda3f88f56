//! The rule, row by row, with callers that say who they are.

use http::Method;
use serde_json::json;
use testkit::Caller;

use crate::rig::Rig;
use testkit::session::{CHANGED, CLEAR_IS_MANUAL, IS_MANUAL};

on_redis!(
    a_stale_rename_is_refused_and_an_asked_for_one_lands,
    a_person_renames_over_anyone_whatever_pair_they_send,
    a_persons_clear_removes_name_and_protection,
    an_automatic_edit_without_a_name_is_applied,
    the_agent_renames_and_clears_a_name_that_no_person_chose,
    repeating_a_persons_name_does_not_open_the_door,
    an_automatic_clear_cannot_strip_the_protection,
    an_asked_for_rename_does_not_open_the_door,
    an_authorization_cannot_be_spent_twice,
    half_a_pair_or_a_wrong_one_is_refused_as_changed,
    a_refused_edit_writes_nothing,
    the_revision_counts_changes_of_name_from_either_source,
    a_revision_is_read_as_models_send_it,
    names_are_trimmed_as_python_trims_them,
    protection_survives_archive_kill_and_revival,
    a_hard_delete_ends_the_protection,
);

async fn a_stale_rename_is_refused_and_an_asked_for_one_lands(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::AUTO_TITLE, "Create a file and run").await;
    s.rename(Caller::BROWSER, "Q3 plan").await;
    let pair = s.keeps("Q3 plan").await;
    assert_eq!(pair.1, 2);
    s.replace("Q4 plan", &pair).await;
}

async fn a_person_renames_over_anyone_whatever_pair_they_send(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::AGENT, "The agent's").await;
    s.rename(Caller::BROWSER, "First").await;
    let stale = Caller::PYTHON.replace("s", "Second", &("Other".into(), 9));
    s.assert_applied(&s.send(stale).await, "Second");
    s.keeps("Second").await;
}

async fn a_persons_clear_removes_name_and_protection(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    s.rename(Caller::BROWSER, "").await;
    s.rename(Caller::AGENT, "First").await;
    s.rename(Caller::AGENT, "Second").await;
}

async fn an_automatic_edit_without_a_name_is_applied(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    for body in [
        json!({"description": "absent"}),
        json!({"description": "null", "name": null}),
    ] {
        let reply = s.edit(Caller::AGENT, body.clone()).await;
        assert_eq!((reply.status, reply.verdict()), (200, Some("forwarded")));
        assert_eq!(s.description().as_deref(), body["description"].as_str());
    }
    assert_eq!(s.keeps("Mine").await.1, 1);
}

async fn the_agent_renames_and_clears_a_name_that_no_person_chose(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::AGENT, "First").await;
    s.rename(Caller::AGENT, "Second").await;
    s.replace("Third", &("Never its name".into(), 9)).await;
    s.rename(Caller::AGENT, "").await;
    s.rename(Caller::AGENT, "Fourth").await;
}

async fn repeating_a_persons_name_does_not_open_the_door(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    let pair = s.keeps("Mine").await;
    let repeat = json!({"name": " Mine ", "description": "recap"});
    s.assert_applied(&s.edit(Caller::AGENT, repeat).await, "Mine");
    assert_eq!(s.description().as_deref(), Some("recap"));
    s.replace("Mine", &("Stale".into(), 9)).await;
    assert_eq!(s.keeps("Mine").await, pair);
}

async fn an_automatic_clear_cannot_strip_the_protection(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    let pair = s.keeps("Mine").await;
    let bare = s.try_rename(Caller::AGENT, "").await;
    s.assert_refused(&bare, CLEAR_IS_MANUAL, "Mine");
    s.assert_refused(&s.try_replace("", &pair).await, CLEAR_IS_MANUAL, "Mine");
    assert_eq!(s.keeps("Mine").await, pair);
}

async fn an_asked_for_rename_does_not_open_the_door(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    s.replace("Asked for", &s.keeps("Mine").await).await;
    assert_eq!(s.keeps("Asked for").await.1, 2);
}

async fn an_authorization_cannot_be_spent_twice(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    let pair = s.keeps("Mine").await;
    s.replace("Asked for", &pair).await;
    s.rename(Caller::BROWSER, "Mine").await;
    s.assert_refused(&s.try_replace("Asked for", &pair).await, CHANGED, "Mine");
}

async fn half_a_pair_or_a_wrong_one_is_refused_as_changed(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    for (name, revision, code) in [
        (json!("Mine"), json!(null), CHANGED),
        (json!(null), json!(1), CHANGED),
        (json!("mine"), json!(1), CHANGED),
        (json!(""), json!(1), CHANGED),
        (json!("Mine"), json!(0), CHANGED),
        (json!("Mine"), json!(2), CHANGED),
        (json!("Mine"), json!(-1), CHANGED),
        (json!("Mine"), json!(1e30), CHANGED),
        (json!(null), json!(null), IS_MANUAL),
    ] {
        let body = json!({"name": "X", "replacing_name": name, "replacing_revision": revision});
        s.assert_refused(&s.edit(Caller::AGENT, body).await, code, "Mine");
    }
}

async fn a_refused_edit_writes_nothing(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    let before = rig.api.row("s");
    let body = json!({"name": "X", "description": "recap"});
    s.assert_refused(&s.edit(Caller::AGENT, body).await, IS_MANUAL, "Mine");
    assert_eq!(rig.api.row("s"), before);
}

async fn the_revision_counts_changes_of_name_from_either_source(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    assert_eq!(s.keeps("Mine").await.1, 1);
    s.rename(Caller::BROWSER, "Mine").await;
    assert_eq!(s.keeps("Mine").await.1, 1, "the same name is no change");
    s.rename(Caller::BROWSER, "").await;
    s.rename(Caller::AGENT, "The agent's").await;
    s.rename(Caller::BROWSER, "The agent's").await;
    assert_eq!(s.keeps("The agent's").await.1, 3);
}

async fn a_revision_is_read_as_models_send_it(rig: Rig) {
    let spellings = json!([1, 1.0, "1", " 1 ", "1.0", "+01"]);
    for (i, revision) in spellings.as_array().unwrap().iter().enumerate() {
        let s = rig.session(i);
        s.rename(Caller::BROWSER, "Mine").await;
        let body = json!({"name": "X", "replacing_name": "Mine", "replacing_revision": revision});
        s.assert_applied(&s.edit(Caller::AGENT, body).await, "X");
    }
}

async fn names_are_trimmed_as_python_trims_them(rig: Rig) {
    let s = rig.session("s");
    let padded = "\u{1c}\u{a0}\u{3000}My  name\u{85}\u{1f}\n";
    s.assert_applied(&s.try_rename(Caller::BROWSER, padded).await, "My  name");
    s.replace("\u{feff}Kept\u{200b}", &(padded.into(), 1)).await;
}

async fn protection_survives_archive_kill_and_revival(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    let pair = s.keeps("Mine").await;

    let archive = Caller::SCRIPT.request(Method::POST, "/api/sessions/archive?session_id=s", "");
    assert_eq!(s.send(archive).await.status, 200);
    assert_eq!(s.keeps("Mine").await, pair);

    rig.api.kill("s");
    for caller in [Caller::AGENT, Caller::BROWSER] {
        let reply = s.try_rename(caller, "Never written").await;
        assert_eq!((reply.status, reply.json()), (200, json!({"stream": null})));
    }
    rig.api.revive("s");
    assert_eq!(s.keeps("Mine").await, pair);
}

async fn a_hard_delete_ends_the_protection(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    rig.api.delete("s");
    s.rename(Caller::AGENT, "The agent's").await;
    s.rename(Caller::BROWSER, "Mine again").await;
    assert!(s.keeps("Mine again").await.1 > 3, "the revision moves on");
}
