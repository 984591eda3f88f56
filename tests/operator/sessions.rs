//! `inspect`, `list` and `forget`.

use serde_json::{Value, json};
use testkit::redis::Redis;
use testkit::standin::{On, Project, user_id};
use testkit::{Caller, eventually, record};

use crate::support::{Stack, fields, nameguard, plant, run, stored};

/// All that is left is a short note of the erasure, which expires.
async fn assert_is_erased(redis: &Redis, session: &str) {
    let left = stored(&redis.url(), session).await;
    let text = String::from_utf8_lossy(&left);
    assert!(!text.contains("Q3 plan") && left.len() < 120, "{left:?}");
    let life: i64 = redis.query(&["TTL", &format!("nameguard:{session}")]).await;
    assert!((1..=600).contains(&life), "{life}");
}

#[tokio::test]
async fn each_projects_record_is_shown_and_erased_beside_a_running_gateway() {
    let redis = Redis::start().await;
    for stack in [Stack::embedded().await, Stack::on_redis(redis.url()).await] {
        stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
        stack
            .rename(Caller::AGENT.of(Project::B), "s1", "Chat")
            .await;
        let records = async || {
            let keys = ["project_id", "name", "source", "revision"];
            fields(&stack.inspect("s1").await["records"], keys)
        };
        let persons = json!([Project::A.id(), "Q3 plan", "person", 1]);
        let agents = json!([Project::B.id(), "Chat", "automatic", 1]);
        assert_eq!(records().await, json!([persons, agents]));

        let pasted = format!(" {} ", Project::B.id().to_uppercase());
        stack
            .run(&["forget", " \"s1\"\r\n", "--project", &pasted])
            .await
            .exits(0);
        assert_eq!(records().await, json!([persons]));
        stack
            .run(&["forget", "s1"])
            .await
            .exits(0)
            .says(&Project::A.id());
        stack
            .run(&["inspect", "s1"])
            .await
            .exits(0)
            .says("holds nothing");
        stack
            .run(&["forget", "s1"])
            .await
            .exits(0)
            .says("nothing to erase");

        let refusal = stack.gateway.send(Caller::AGENT.rename("s1", "Chat")).await;
        let (name, revision) = refusal.pair();
        assert_eq!(name, "Q3 plan");
        assert!(revision > 1, "a revision was given twice");
    }
}

#[tokio::test]
async fn the_history_says_who_wrote_each_name_and_why_it_was_judged_so() {
    let stack = Stack::embedded().await;
    stack
        .api
        .ingest("s1", [record::user_message("Plan the launch")]);
    stack
        .rename(Caller::AUTO_TITLE, "s1", "Plan the launch")
        .await;
    stack.rename(Caller::AGENT, "s1", "Launch").await;
    stack.rename(Caller::BROWSER.user(7), "s1", "Q3 plan").await;
    stack.api.write_around("s1", "Chat");
    stack
        .api
        .ingest("s1", record::rename(record::Harness::Pi, "c1", "Chat"));
    stack
        .gateway
        .send(Caller::AGENT.rename("s1", "Stale"))
        .await
        .pair();

    let history = &stack.inspect("s1").await["history"];
    let expected = json!([
        [
            "Plan the launch",
            "auto-title",
            "written",
            "the request said so"
        ],
        ["Launch", "agent", "written", "the request said so"],
        ["Q3 plan", "person", "replaced", "the request said so"],
        [
            "Chat",
            "found",
            "current",
            "the agent's last rename wrote it"
        ],
    ]);
    assert_eq!(fields(history, ["name", "who", "result", "why"]), expected);
    assert_eq!(history[2]["user_id"], user_id(7));
    let table = stack.run(&["inspect", "s1"]).await.exits(0).out;
    let summary = "name      \"Chat\"\nsource    replaced: it is automatic, and protected because it \
                   replaced a person's name\nprevious  \"Q3 plan\"\n";
    assert!(table.contains(summary), "{table}");
    let line = table
        .lines()
        .rfind(|line| line.ends_with("\"Q3 plan\""))
        .unwrap();
    assert!(
        line.starts_with(&history[2]["entry"].to_string()),
        "{table}"
    );
    assert!(line.contains(&user_id(7)), "{table}");
}

#[tokio::test]
async fn a_name_cannot_steer_the_terminal() {
    let name = "\u{1b}[2Ja\nb\u{9b}\u{7f}\u{202e}नमस्ते";
    let stack = Stack::embedded().await;
    stack.rename(Caller::BROWSER, "s1", name).await;
    for command in [&["inspect", "s1"][..], &["list"]] {
        let ran = stack.run(command).await.omits("\u{1b}");
        ran.says(r#""\u{1b}[2Ja\nb\u{9b}\u{7f}\u{202e}नमस्ते""#);
        let ran = stack.run(&[command, &["--json"]].concat()).await;
        ran.says(r"\u001b[2Ja\nb\u009b\u007f\u202eनमस्ते")
            .omits("\u{9b}");
    }
    assert_eq!(stack.inspect("s1").await["records"][0]["name"], name);
}

#[tokio::test]
async fn list_picks_by_project_and_source_and_names_what_it_cannot_read() {
    let redis = Redis::start().await;
    let stack = Stack::on_redis(redis.url()).await;
    stack.rename(Caller::BROWSER, "person", "Q3 plan").await;
    stack.rename(Caller::AGENT, "agent", "Chat").await;
    stack
        .rename(Caller::LEGACY_BROWSER, "browser", "Either")
        .await;
    stack
        .rename(Caller::BROWSER.of(Project::B), "other", "Theirs")
        .await;
    let a = Project::A.id();
    for (flags, expected) in [
        (&[][..], "agent browser other person"),
        (&["--project", &a], "agent browser person"),
        (&["--source", "Person"], "other person"),
        (&["--source", "automatic,unproven-browser"], "agent browser"),
        (&["--protected", "--project", &a], "browser person"),
    ] {
        let lines = stack
            .run(&[&["list", "--json"], flags].concat())
            .await
            .exits(0)
            .lines();
        let mut ids: Vec<_> = lines
            .iter()
            .map(|it| it["session_id"].as_str().unwrap())
            .collect();
        ids.sort();
        assert_eq!(ids.join(" "), expected, "{flags:?}");
    }

    plant(&redis.url(), "damaged", b"2{").await;
    let ran = stack.run(&["list"]).await.exits(1);
    ran.says("not covered: session damaged").says("\"Q3 plan\"");
}

#[tokio::test]
async fn forget_waits_for_the_write_in_flight() {
    let redis = Redis::start().await;
    let stack = Stack::on_redis(redis.url()).await;
    let hold = stack.api.hold(On::rename("Q3 plan"));
    let forget = async {
        let held = hold.arrived().await;
        let session = stack.inspect("s1").await;
        assert_eq!(session["history"][0]["result"], "in flight");
        let before = redis.calls("get").await;
        let release = async {
            eventually("forget to look again", async || {
                redis.calls("get").await > before + 3
            })
            .await;
            held.release();
        };
        tokio::join!(stack.run(&["forget", "s1"]), release).0
    };
    let (forgot, ()) = tokio::join!(forget, stack.rename(Caller::BROWSER, "s1", "Q3 plan"));
    forgot.exits(0).says("erased");
    assert_is_erased(&redis, "s1").await;
}

#[tokio::test]
async fn forget_keeps_an_unanswered_write_without_its_name_so_that_it_is_still_undone() {
    let redis = Redis::start().await;
    let mut stack = Stack::on_redis(redis.url()).await;
    stack.rename(Caller::AGENT, "s1", "First name").await;
    stack
        .api
        .next(On::rename("Late name"), |mut call| call.reset());
    stack
        .gateway
        .send(Caller::AGENT.rename("s1", "Late name"))
        .await;
    stack.gateway.kill();

    stack.run(&["forget", "s1"]).await.exits(0);
    let session = stack.inspect("s1").await;
    assert_eq!(session["records"], json!([]));
    let left = fields(&session["history"], ["who", "result", "name"]);
    assert_eq!(left, json!([["agent", "unanswered", null]]));
    assert!(!String::from_utf8_lossy(&stored(&redis.url(), "s1").await).contains(" name"));

    stack.gateway.restart().await;
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    stack.api.write_around("s1", "Late name");
    eventually("the put-back", async || {
        stack.api.name("s1").unwrap() == "Q3 plan"
    })
    .await;
}

#[tokio::test]
async fn forget_erases_unanswered_writes_when_told_to() {
    let redis = Redis::start().await;
    let mut stack = Stack::on_redis(redis.url()).await;
    stack.api.next(On::rename("Late"), |mut call| call.reset());
    stack.gateway.send(Caller::AGENT.rename("s1", "Late")).await;
    stack.gateway.kill();
    stack.run(&["inspect", "s1"]).await.says("unanswered");
    stack
        .run(&["forget", "s1", "--doubts"])
        .await
        .exits(0)
        .says("erased the unanswered writes");
    assert_is_erased(&redis, "s1").await;
}

#[tokio::test]
async fn a_gateway_that_is_watching_a_session_does_not_store_it_again() {
    let redis = Redis::start().await;
    let stack = Stack::on_redis(redis.url()).await;
    stack.rename(Caller::LEGACY_BROWSER, "s1", "Q3 plan").await;
    stack.run(&["forget", "s1"]).await.exits(0).says("erased");
    eventually("the watcher to end", async || {
        stack.gateway.metric("nameguard_watchers", &[]).await == 0.0
    })
    .await;
    assert_is_erased(&redis, "s1").await;
}

#[tokio::test]
async fn forget_all_erases_one_project_and_no_other() {
    let redis = Redis::start().await;
    for stack in [Stack::embedded().await, Stack::on_redis(redis.url()).await] {
        for session in ["s1", "s2", "s3"] {
            stack.rename(Caller::AGENT, session, "Earlier").await;
            stack.rename(Caller::BROWSER, session, "Ours").await;
        }
        stack
            .rename(Caller::BROWSER.of(Project::B), "s1", "Theirs")
            .await;
        let a = Project::A.id();
        for slip in [
            &["--all"][..],
            &["--project", &a],
            &["s1", "--all", "--project", &a],
        ] {
            stack.run(&[&["forget"], slip].concat()).await.exits(2);
        }

        let ran = stack.run(&["forget", "--project", &a, "--all"]).await;
        ran.exits(0).says("erased 3 sessions");
        let left = Value::from(stack.run(&["list", "--json"]).await.lines());
        assert_eq!(
            fields(&left, ["session_id", "name"]),
            json!([["s1", "Theirs"]])
        );
        stack
            .run(&["inspect", "s1"])
            .await
            .omits("Earlier")
            .omits(&a);
    }
}

#[tokio::test]
async fn forget_erases_damage_and_leaves_a_later_releases_data() {
    let redis = Redis::start().await;
    let stack = Stack::on_redis(redis.url()).await;
    plant(&redis.url(), "damaged", b"1{").await;
    stack
        .run(&["inspect", "damaged"])
        .await
        .exits(1)
        .says("nameguard forget");
    stack
        .run(&["forget", "damaged"])
        .await
        .exits(0)
        .says("erased");
    stack.rename(Caller::AGENT, "damaged", "Chat").await;

    plant(&redis.url(), "later", b"9{}").await;
    stack
        .run(&["forget", "later"])
        .await
        .exits(1)
        .says("upgrade");
    assert_eq!(stored(&redis.url(), "later").await, b"9{}"[..]);
}

#[tokio::test]
async fn a_store_that_is_not_there_is_an_error_and_is_not_created() {
    let folder = tempfile::tempdir().unwrap();
    for args in [
        &["inspect", "--", "-s1"][..],
        &["forget", "s1"],
        &["list"],
        &["dump"],
        &["export"],
    ] {
        let ran = run(nameguard(args)
            .env("NAMEGUARD_DATA_DIR", "typo")
            .current_dir(&folder))
        .await;
        assert_eq!(ran.exits(1).says("no store in typo").out, "");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn an_id_that_nothing_can_have_is_refused_and_not_reported_absent() {
    let stack = Stack::embedded().await;
    for (args, cause) in [
        (&["inspect", "s1,"][..], "letters, digits"),
        (&["forget", "s 1"], "letters, digits"),
        (&["forget", "s1", "--project", "marketing"], "a UUID"),
        (&["list", "--project", "marketing"], "a UUID"),
        (&["forget"], "--all"),
    ] {
        stack.run(args).await.exits(2).says(cause);
    }
}
