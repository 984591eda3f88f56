//! `audit`.

use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testkit::record;
use testkit::redis::Redis;
use testkit::standin::{Listing, On, Project, Role, Route};
use testkit::{Caller, eventually, patiently};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::files::pty;
use crate::support::{AUDIT, Stack, fields, run, spawn, stored};

async fn sources(stack: &Stack) -> Value {
    let mut lines = stack.run(&["list", "--json"]).await.exits(0).lines();
    lines.sort_by_key(|line| line["session_id"].to_string());
    fields(&lines.into(), ["session_id", "source"])
}

#[tokio::test]
async fn names_from_before_the_gateway_are_judged_once_and_not_changed() {
    let redis = Redis::start().await;
    let check = async |stack: Stack| {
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
    };
    let stacks = (Stack::embedded().await, Stack::on_redis(redis.url()).await);
    tokio::join!(check(stacks.0), check(stacks.1));
}

#[tokio::test]
async fn a_lost_name_fails_the_audit_until_it_is_repaired() {
    let stack = Stack::embedded().await;
    for session in ["lost", "killed"] {
        stack.lose_name(session, "Chat").await;
    }
    for session in ["asked", "retyped"] {
        stack.api.ingest(session, [record::user_message("Hello")]);
        stack.rename(Caller::BROWSER, session, "Q3 plan").await;
    }
    stack
        .api
        .ingest("asked", [record::user_message("Call it CHAT")]);
    stack.agent_goes_round("asked", "Chat");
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
    lines.retain(|line| line["lost_name"].is_string());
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
    stack.lose_name("s1", "Chat").await;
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
async fn the_api_is_not_called_during_its_retry_after() {
    let stack = Stack::embedded().await;
    stack.name_sessions_before_the_gateway();
    stack
        .api
        .next(On::route(Route::List), |mut call| call.throttle(1));
    stack
        .api
        .next(On::transcript(), |mut call| call.throttle(2));
    stack.api.next(On::transcript(), |mut call| call.fail(502));
    let began = Instant::now();
    stack
        .run(&AUDIT)
        .await
        .exits(0)
        .says("2 person, 2 automatic");
    assert!(began.elapsed() > Duration::from_secs(3));
}

#[tokio::test]
async fn the_api_is_called_once_a_name_within_the_rate() {
    let stack = Stack::embedded().await;
    for n in 0..6 {
        stack.api.write_around(&format!("s{n}"), "Name");
    }
    let began = Instant::now();
    stack.run(&["audit", "--rate", "2"]).await.exits(0);
    let calls = [Route::List, Route::Transcript, Route::Read].map(|it| stack.api.count(it));
    assert_eq!(calls, [1, 6, 0]);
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
    stack.lose_name("s1", "Chat").await;
    for args in [&["audit", "--repair"], &["restore", "s1"]] {
        let viewer = Project::A.token(Role::Viewer);
        let ran = run(stack.command(args).env("AGENTA_API_KEY", viewer)).await;
        ran.exits(1).says("its role may not");
    }
    assert_eq!(stack.api.name("s1").unwrap(), "Chat");
}

#[tokio::test]
async fn only_a_parked_call_is_repaired_whatever_the_messages_say() {
    let cases = [
        ("packing", "Now draft a packing list", "Packing list"),
        ("better", "Gib diesem Chat einen besseren Titel", "Launch"),
        ("quoted", "Call it Budget", "Budget"),
    ];
    for (stack, is_observing) in [
        (Stack::observing().await, true),
        (Stack::embedded().await, false),
    ] {
        let agent_renames = async |session, name| {
            if is_observing {
                stack
                    .gateway
                    .send(Caller::LEGACY_AGENT.rename(session, name))
                    .await;
            }
            stack.agent_goes_round(session, name);
        };
        for (session, message, name) in cases {
            stack.rename(Caller::BROWSER, session, "Q3 plan").await;
            stack.api.ingest(session, [record::user_message(message)]);
            agent_renames(session, name).await;
        }
        stack.park_across_rename("parked", "Stale").await;
        agent_renames("parked", "Stale").await;

        let mut ran = stack.run(&["audit", "--repair"]).await.exits(0);
        for (session, message, name) in cases {
            ran = ran.says(&format!(
                "replaced  {session}  \"Q3 plan\" was replaced by \"{name}\" after the message \"{message}\""
            ));
            assert_eq!(stack.api.name(session).unwrap(), name);
        }
        ran.says("0 lost, 1 repaired").says("3 replaced");
        assert_eq!(stack.api.name("parked").unwrap(), "Q3 plan");
    }
}

#[tokio::test]
async fn a_review_restores_keeps_skips_and_quits() {
    let stack = Stack::embedded().await;
    for session in 0..6 {
        let session = &format!("s{session}");
        stack.rename(Caller::BROWSER, session, "Q3 plan").await;
        stack
            .api
            .ingest(session, [record::user_message("A better title, please")]);
        stack.agent_goes_round(session, "Chat");
    }
    stack
        .run(&["audit", "--review"])
        .await
        .exits(1)
        .says("needs a terminal");

    let writes = stack.api.count(Route::Write);
    let (mut keyboard, terminal) = pty();
    let mut review = spawn(
        stack
            .command(&["audit", "--review"])
            .stdin(terminal)
            .stdout(Stdio::piped()),
    );
    let mut screen = BufReader::new(review.stdout.take().unwrap()).lines();
    let mut expected = Vec::new();
    for (keys, is_renamed_meanwhile, name) in [
        ("what?\nR", false, "Q3 plan"),
        ("keep", false, "Chat"),
        ("r", true, "Newer"),
        ("k", true, "Newer"),
        ("s", false, "Chat"),
        ("q", false, "Chat"),
    ] {
        let session = loop {
            let line = patiently("a question", screen.next_line())
                .await
                .unwrap()
                .unwrap();
            if let Some((_, session)) = line.split_once("/6) session ") {
                break session.to_owned();
            }
        };
        if is_renamed_meanwhile {
            stack.api.write_around(&session, "Newer");
        }
        writeln!(keyboard, "{keys}").unwrap();
        expected.push((session, name));
    }
    assert!(
        patiently("the review to end", review.wait())
            .await
            .unwrap()
            .success()
    );
    for (session, name) in expected {
        assert_eq!(stack.api.name(&session).unwrap(), name);
    }
    assert_eq!(stack.api.count(Route::Write), writes + 2);
    stack.run(&AUDIT).await.exits(0).says("2 replaced");
}

#[tokio::test]
async fn on_an_api_with_sharing_nothing_is_pruned_and_only_the_owner_can_rename() {
    let stack = Stack::embedded().await;
    stack.lose_name("lost", "Chat").await;
    stack.rename(Caller::BROWSER, "private", "Q3 plan").await;
    stack.api.add_sharing();
    stack.api.make_private("private");

    let ran = stack.run(&["audit", "--prune"]).await;
    ran.says("has private sessions").says("0 pruned");
    assert_eq!(
        stack.inspect("private").await["records"][0]["name"],
        "Q3 plan"
    );
    for args in [&["audit", "--repair"], &["restore", "lost"]] {
        let writes = stack.api.count(Route::Write);
        stack
            .run(args)
            .await
            .exits(1)
            .says("only the session's owner");
        assert_eq!(stack.api.count(Route::Write), writes + 1);
    }
}

#[tokio::test]
async fn an_api_that_cannot_page_is_audited_whole() {
    let stack = Stack::embedded().await;
    stack.api.set_listing(Listing::Early);
    for n in 0..451 {
        stack.api.heartbeat(&format!("s{n}"), "");
    }
    stack.run(&AUDIT).await.exits(0).says("451 unnamed");
}

#[tokio::test]
async fn a_project_with_no_session_left_is_named_in_the_command_that_erases_it() {
    let stack = Stack::embedded().await;
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    stack.api.delete("s1");
    let command = format!("nameguard forget --project {} --all", Project::A.id());
    stack
        .run(&["audit", "--prune"])
        .await
        .exits(0)
        .says(&command);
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
