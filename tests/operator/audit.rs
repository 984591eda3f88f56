//! `audit` and `restore`.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testkit::record::{self, Harness};
use testkit::redis::Redis;
use testkit::standin::{On, Project, Role, Route};
use testkit::{Caller, eventually};

use crate::support::{AUDIT, Stack, fields, run, spawn, stored};

async fn sources(stack: &Stack) -> Value {
    let mut lines = stack.run(&["list", "--json"]).await.exits(0).lines();
    lines.sort_by_key(|line| line["session_id"].to_string());
    fields(&lines.into(), ["session_id", "source"])
}

#[tokio::test]
async fn names_from_before_the_gateway_are_judged_once_and_not_changed() {
    let redis = Redis::start().await;
    for stack in [Stack::embedded().await, Stack::on_redis(redis.url()).await] {
        stack.name_sessions_before_the_gateway();
        let summary =
            "2 person, 2 automatic, 1 unproven, 1 unnamed; 0 lost, 0 repaired, 0 bypassed";
        stack.run(&AUDIT).await.exits(0).says(summary);
        let expected = json!([
            ["agent", "automatic"],
            ["killed", "person"],
            ["person", "person"],
            ["silent", "unproven-found"],
            ["title", "automatic"],
        ]);
        assert_eq!(sources(&stack).await, expected);
        assert_eq!(stack.api.count(Route::Write), 0);

        let before = stack.run(&["dump"]).await.out;
        stack.api.take_calls();
        stack.run(&AUDIT).await.exits(0).says(summary);
        let routes: Vec<_> = stack
            .api
            .take_calls()
            .iter()
            .map(|call| call.route)
            .collect();
        assert_eq!(routes, [Route::List]);
        assert_eq!(stack.run(&["dump"]).await.out, before);

        stack.api.ingest("silent", [record::user_message("Hello")]);
        stack.api.heartbeat("silent", "Hello");
        stack
            .run(&AUDIT)
            .await
            .says("3 person, 2 automatic, 0 unproven");
    }
}

#[tokio::test]
async fn a_lost_name_fails_the_audit_until_it_is_repaired() {
    let stack = Stack::embedded().await;
    for session in ["lost", "asked", "retyped", "killed"] {
        stack.rename(Caller::BROWSER, session, "Q3 plan").await;
        stack.api.ingest(session, [record::user_message("Hello")]);
    }
    stack
        .api
        .ingest("asked", [record::user_message("Call it CHAT")]);
    for session in ["lost", "asked", "killed"] {
        stack.agent_goes_round(session, "Chat");
    }
    stack.api.write_around("retyped", "Q4 plan");
    stack.api.kill("killed");

    for _ in 0..2 {
        let ran = stack.run(&AUDIT).await.exits(1).says("still lost: 1");
        let ran = ran.says("lost      lost  \"Q3 plan\" was replaced by \"Chat\"");
        ran.says("bypassed  asked").omits("retyped");
    }
    assert_eq!(stack.api.name("lost").unwrap(), "Chat");

    let ran = stack
        .run(&[&AUDIT[..], &["--repair", "--json"]].concat())
        .await;
    let mut lines = ran.exits(0).lines();
    assert_eq!(lines.pop().unwrap()["repaired"], 1);
    lines.retain(|line| line["finding"] != "bypassed");
    let found = fields(
        &lines.into(),
        ["finding", "session_id", "name", "lost_name"],
    );
    assert_eq!(found, json!([["repaired", "lost", "Chat", "Q3 plan"]]));
    for (session, name) in [
        ("lost", "Q3 plan"),
        ("asked", "Chat"),
        ("retyped", "Q4 plan"),
    ] {
        assert_eq!(stack.api.name(session).unwrap(), name);
    }
    stack.run(&AUDIT).await.exits(0).says("0 lost, 0 repaired");
}

#[tokio::test]
async fn a_late_write_that_outlived_its_gateway_is_repaired() {
    let mut stack = Stack::embedded().await;
    stack.api.next(On::rename("Late"), |mut call| call.reset());
    stack.gateway.send(Caller::AGENT.rename("s1", "Late")).await;
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    stack.gateway.kill();
    stack.api.write_around("s1", "Late");

    stack
        .run(&AUDIT)
        .await
        .exits(1)
        .says("\"Q3 plan\" was replaced by \"Late\"");
    stack
        .run(&[&AUDIT[..], &["--repair"]].concat())
        .await
        .exits(0);
    assert_eq!(stack.api.name("s1").unwrap(), "Q3 plan");
    assert_eq!(stack.inspect("s1").await["history"][2]["who"], "put back");
    stack.run(&AUDIT).await.exits(0);
}

#[tokio::test]
async fn a_repair_gives_way_to_a_person_who_renames_meanwhile() {
    let stack = Stack::embedded().await;
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    stack.agent_goes_round("s1", "Chat");
    stack.run(&AUDIT).await.exits(1);

    let hold = stack.api.hold(On::read());
    let person = async {
        let mut read = hold.arrived().await;
        read.commit();
        stack.rename(Caller::BROWSER, "s1", "Newer").await;
        read.release();
    };
    let repair = [&AUDIT[..], &["--repair"]].concat();
    let (ran, ()) = tokio::join!(stack.run(&repair), person);
    assert_eq!(stack.api.name("s1").unwrap(), "Newer");
    ran.exits(0).says("0 lost, 0 repaired");
}

#[tokio::test]
async fn no_session_is_missed_when_it_moves_between_pages() {
    let stack = Stack::embedded().await;
    for n in 0..450 {
        stack.api.heartbeat(&format!("s{n}"), "");
    }
    let (api, has_moved) = (stack.api.clone(), AtomicBool::new(false));
    let _moves = stack.api.every(On::route(Route::List), move |mut call| {
        call.commit();
        if !has_moved.swap(true, Ordering::Relaxed) {
            for n in [0, 225, 449] {
                api.write_around(&format!("s{n}"), "Moved");
            }
        }
        call.release();
    });
    stack.run(&AUDIT).await.exits(0).says("3 unproven");
    assert_eq!(stack.api.count(Route::List), 3);
}

#[tokio::test]
async fn the_api_is_called_gently_and_not_during_its_retry_after() {
    let stack = Stack::embedded().await;
    stack.name_sessions_before_the_gateway();
    stack
        .api
        .next(On::route(Route::List), |mut call| call.throttle(1));
    stack
        .api
        .next(On::transcript(), |mut call| call.throttle(2));
    stack.api.next(On::read(), |mut call| call.fail(502));
    let began = Instant::now();
    stack
        .run(&AUDIT)
        .await
        .exits(0)
        .says("2 person, 2 automatic");
    assert!(began.elapsed() > Duration::from_secs(3));

    for n in 0..6 {
        stack.api.write_around(&format!("s{n}"), "Name");
    }
    stack.api.take_calls();
    let began = Instant::now();
    stack.run(&["audit"]).await.exits(0);
    assert_eq!(stack.api.calls().len(), 13);
    assert!(began.elapsed() > Duration::from_secs(3));
}

#[tokio::test]
async fn an_audit_that_was_stopped_goes_on_where_verdicts_are_missing() {
    let stack = Stack::embedded().await;
    stack.name_sessions_before_the_gateway();
    let hold = stack.api.hold(On::transcript().session("person"));
    let mut audit = spawn(&mut stack.command(&AUDIT));
    let _held = hold.arrived().await;
    eventually("the other verdicts", async || {
        stack.run(&["list", "--json"]).await.lines().len() == 4
    })
    .await;
    audit.kill().await.unwrap();

    let asked = stack.api.count(Route::Transcript);
    stack
        .run(&AUDIT)
        .await
        .exits(0)
        .says("2 person, 2 automatic");
    assert_eq!(stack.api.count(Route::Transcript), asked + 1);
}

#[tokio::test]
async fn prune_erases_only_what_the_api_has_deleted() {
    let stack = Stack::embedded().await;
    for session in ["deleted", "killed", "live", "private", "unlisted"] {
        stack.rename(Caller::BROWSER, session, "Q3 plan").await;
    }
    stack
        .rename(Caller::AGENT.of(Project::B), "deleted", "Chat")
        .await;
    stack.api.delete("deleted");
    stack.api.kill("killed");
    // A later API leaves a colleague's session out of its pages, and forbids reading it.
    let _hidden = [("private", 403), ("unlisted", 404)].map(|(session, status)| {
        stack.api.delete(session);
        stack
            .api
            .every(On::read().session(session), move |mut call| {
                call.fail(status)
            })
    });

    stack.run(&AUDIT).await.exits(0).says("0 pruned");
    stack
        .run(&[&AUDIT[..], &["--prune"]].concat())
        .await
        .exits(0)
        .says("1 pruned");
    let left = json!([
        ["deleted", "automatic"],
        ["killed", "person"],
        ["live", "person"],
        ["private", "person"],
        ["unlisted", "person"],
    ]);
    assert_eq!(sources(&stack).await, left);
}

#[tokio::test]
async fn prune_keeps_a_session_that_is_made_again_meanwhile() {
    let stack = Stack::embedded().await;
    stack.api.heartbeat("live", "");
    stack.rename(Caller::BROWSER, "s1", "Old").await;
    stack.api.delete("s1");
    let hold = stack.api.hold(On::read().session("s1"));
    let person = async {
        let mut read = hold.arrived().await;
        read.commit();
        stack.rename(Caller::BROWSER, "s1", "New").await;
        read.release();
    };
    let prune = [&AUDIT[..], &["--prune"]].concat();
    let (ran, ()) = tokio::join!(stack.run(&prune), person);
    ran.exits(0).says("0 pruned");
    assert_eq!(sources(&stack).await, json!([["s1", "person"]]));
}

#[tokio::test]
async fn each_key_in_a_file_is_used_and_none_is_printed_or_stored() {
    let redis = Redis::start().await;
    let stack = Stack::on_redis(redis.url()).await;
    stack.api.write_around("s1", "Ours");
    stack.api.of(Project::B).write_around("s1", "Theirs");
    let [a, b] = [Project::A, Project::B].map(|it| it.token(Role::Editor));
    let expired = Project::A.token(Role::Expired);
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    let audit = [&AUDIT[..], &["--api-keys", path]].concat();

    let keys = format!("\u{feff}{a} # ours\r\n\r\n{expired}\r\n  ApiKey {b}");
    std::fs::write(path, keys).unwrap();
    let ran = stack.run(&audit).await.exits(1).omits("t0ps3cret");
    let ran = ran
        .says("the key on line 3")
        .says("does not accept the key");
    ran.says(&Project::A.id()).says(&Project::B.id());
    assert!(!String::from_utf8_lossy(&stored(&redis.url(), "s1").await).contains("t0ps3cret"));

    std::fs::write(path, format!("{a}\n{b}\n")).unwrap();
    stack
        .run(&["restore", "s1", "--api-keys", path])
        .await
        .exits(1)
        .says("both have");
    std::fs::write(path, format!("{a}, {b}\n")).unwrap();
    stack
        .run(&audit)
        .await
        .exits(1)
        .says("line 1")
        .omits("t0ps3cret");
    stack
        .run(&["audit", "--api-keys", &a])
        .await
        .exits(1)
        .omits("t0ps3cret");
    let keyless = run(stack.command(&AUDIT).env_remove("AGENTA_API_KEY")).await;
    keyless.exits(1).says("set AGENTA_API_KEY");
}

#[tokio::test]
async fn a_repair_that_the_key_may_not_make_fails() {
    let stack = Stack::embedded().await;
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    stack.agent_goes_round("s1", "Chat");
    for args in [&["audit", "--repair"], &["restore", "s1"]] {
        let viewer = Project::A.token(Role::Viewer);
        let ran = run(stack.command(args).env("AGENTA_API_KEY", viewer)).await;
        ran.exits(1).says("its role may not");
    }
    assert_eq!(stack.api.name("s1").unwrap(), "Chat");
}

#[tokio::test]
async fn restore_brings_back_a_name_that_observe_mode_saw_overwritten() {
    let stack = Stack::observing().await;
    stack
        .gateway
        .send(Caller::BROWSER.rename("s1", "Q3 plan"))
        .await;
    for name in ["Chat", "Another chat"] {
        stack.gateway.send(Caller::AGENT.rename("s1", name)).await;
    }
    stack.run(&AUDIT).await.exits(1).says("0 bypassed");
    let ran = stack.run(&["restore", "s1"]).await.exits(0);
    ran.says("restored \"Q3 plan\" in place of \"Another chat\"");
    assert_eq!(stack.api.name("s1").unwrap(), "Q3 plan");
    assert_eq!(sources(&stack).await, json!([["s1", "person"]]));
}

#[tokio::test]
async fn a_rename_that_a_person_asked_for_while_observing_is_not_repaired() {
    let stack = Stack::observing().await;
    let says = |session, text| stack.api.ingest(session, [record::user_message(text)]);
    for session in ["asked", "stale"] {
        says(session, "Make a budget");
        let rename = Caller::BROWSER.rename(session, "Q3 plan");
        stack.gateway.send(rename).await;
    }
    says("asked", "Call it BUDGET");
    for session in ["asked", "stale"] {
        let rename = Caller::LEGACY_AGENT.rename(session, "Budget");
        stack.gateway.send(rename).await;
    }
    let repair = stack.run(&[&AUDIT[..], &["--repair"]].concat()).await;
    repair.exits(0).says("0 lost, 1 repaired");
    let names = ["asked", "stale"].map(|session| stack.api.name(session).unwrap());
    assert_eq!(names, ["Budget", "Q3 plan"]);
}

#[tokio::test]
async fn restore_goes_back_one_name_however_often_it_is_run_or_to_the_entry_given() {
    let stack = Stack::embedded().await;
    stack.rename(Caller::AGENT, "s1", "Chat").await;
    stack
        .run(&["restore", "s1"])
        .await
        .exits(1)
        .says("no person's name");
    for name in ["Draft", "Q3 plan", "A colleague's"] {
        stack.rename(Caller::BROWSER, "s1", name).await;
    }
    for outcome in ["restored \"Q3 plan\"", "keeps the name \"Q3 plan\""] {
        stack.run(&["restore", "s1"]).await.exits(0).says(outcome);
    }

    let agents = stack.inspect("s1").await["history"][0]["entry"].to_string();
    stack
        .run(&["restore", "s1", "--entry", &agents])
        .await
        .exits(0);
    let refusal = stack
        .gateway
        .send(Caller::AGENT.rename("s1", "Stale"))
        .await;
    assert_eq!(refusal.pair().0, "Chat");

    stack
        .run(&["restore", "s1", "--entry", "1000000"])
        .await
        .exits(1)
        .says("no entry");
    stack
        .run(&["restore", "a&b"])
        .await
        .exits(2)
        .says("session_id must be");
    stack
        .run(&["restore", "absent"])
        .await
        .exits(1)
        .says("no session");
    assert_eq!(stack.api.row("absent"), None);
}

#[tokio::test]
async fn restore_needs_no_audit_to_undo_a_change_that_went_round_the_gateway() {
    let stack = Stack::embedded().await;
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    stack.api.write_around("s1", "Chat");
    stack.run(&["restore", "s1"]).await.exits(0);
    assert_eq!(stack.api.name("s1").unwrap(), "Q3 plan");
}

#[tokio::test]
async fn restoring_the_present_name_accepts_it() {
    let stack = Stack::embedded().await;
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    stack.api.write_around("s1", "Chat");
    stack
        .api
        .ingest("s1", record::rename(Harness::Claude, "c1", "Chat"));
    stack.run(&AUDIT).await.exits(1);
    let present = stack.inspect("s1").await["history"][1]["entry"].to_string();
    stack
        .run(&["restore", "s1", "--entry", &present])
        .await
        .exits(0)
        .says("keeps");
    stack.run(&AUDIT).await.exits(0);
}

#[tokio::test]
async fn a_closed_pipe_is_not_blamed_on_the_key() {
    let stack = Stack::embedded().await;
    stack.name_sessions_before_the_gateway();
    let (_, closed) = std::io::pipe().unwrap();
    let audit = spawn(stack.command(&AUDIT).stdout(closed).stderr(Stdio::piped()));
    let output = audit.wait_with_output().await.unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(said.starts_with("error: cannot write the report"), "{said}");
    assert_eq!(output.status.code(), Some(1));
}
