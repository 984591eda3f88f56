use std::process::Stdio;

use serde_json::{Value, json};
use testkit::redis::{Cluster, Redis};
use testkit::standin::{On, Project};
use testkit::{Caller, eventually, record};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::postgres::Postgres;
use crate::support::{AUDIT, Ran, Stack, memory, nameguard, plant, run, spawn, stored};

const SOURCE: &str = "ag.name.source";
const REVISION: &str = "ag.name.rev";

/// Copies the API's rows to Postgres.
async fn copy_rows(stack: &Stack, postgres: &Postgres, sessions: &[&str]) {
    let row = |session: &&str| {
        let row = stack.api.row(session).unwrap();
        json!({"project_id": Project::A.id(), "id": row.id, "session_id": session, "name": row.name})
    };
    postgres
        .insert(&sessions.iter().map(row).collect::<Vec<_>>())
        .await;
}

/// Has a person give each name, as session 0, 1 and so on, with a row in Postgres that is untrimmed.
async fn fill(url: &str, postgres: &Postgres, names: &[String]) {
    let stack = Stack::on_redis(url.into()).await;
    let sessions: Vec<_> = (0..names.len()).map(|number| number.to_string()).collect();
    for (session, name) in sessions.iter().zip(names) {
        stack.rename(Caller::BROWSER, session, name).await;
        stack.api.write_around(session, name);
    }
    copy_rows(
        &stack,
        postgres,
        &sessions.iter().map(String::as_str).collect::<Vec<_>>(),
    )
    .await;
}

async fn export(url: &str) -> Ran {
    run(&mut nameguard(&["export", "--redis", url])).await
}

async fn stamped(postgres: &Postgres) -> Vec<String> {
    let tags = postgres.tags().await;
    let stamped = tags
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, tags)| tags[SOURCE] == "manual");
    stamped.map(|(session, _)| session.clone()).collect()
}

#[tokio::test]
async fn protected_names_are_stamped_where_the_row_still_has_them() {
    let (stack, postgres) = tokio::join!(Stack::embedded(), Postgres::start());
    let persons = ["kept", "tagged", "ahead", "renamed", "recreated"];
    for session in persons {
        stack.rename(Caller::BROWSER, session, "Q3 plan").await;
    }
    stack.rename(Caller::AGENT, "agents", "Q3 plan").await;
    stack
        .rename(Caller::LEGACY_BROWSER, "unproven", "Q3 plan")
        .await;
    stack.api.write_around("found", "Q3 plan");
    let (_, found_revision) = stack
        .gateway
        .send(Caller::AGENT.rename("found", "Chat"))
        .await
        .pair();

    copy_rows(
        &stack,
        &postgres,
        &[&persons[..], &["agents", "unproven", "found"]].concat(),
    )
    .await;
    let changes = r#"
        UPDATE session_streams SET tags = '{"team": "red", "ag.name.rev": 7}' WHERE session_id = 'tagged';
        UPDATE session_streams SET tags = '{"ag.name.rev": 9000000000000}' WHERE session_id = 'ahead';
        UPDATE session_streams SET tags = 'null' WHERE session_id = 'found';
        UPDATE session_streams SET name = 'q3 plan' WHERE session_id = 'renamed';
        UPDATE session_streams SET id = gen_random_uuid() WHERE session_id = 'recreated';"#;
    postgres.psql(changes).await.omits("ERROR");

    let sql = stack
        .run(&["export"])
        .await
        .exits(0)
        .says("names exported: 7")
        .out;
    postgres.psql(&sql).await.exits(0).says("5|2");
    assert_eq!(
        stamped(&postgres).await,
        ["ahead", "found", "kept", "tagged", "unproven"]
    );
    let tags = postgres.tags().await;
    assert_eq!(tags["tagged"]["team"], "red");
    assert!(tags["tagged"][REVISION].as_u64() > Some(7));
    assert!(tags["found"][REVISION].as_u64() > Some(found_revision));
    assert_eq!(tags["ahead"][REVISION], 9_000_000_000_001_u64);
    assert_eq!(tags["renamed"], Value::Null);

    postgres.psql(&sql).await.exits(0).says("0|7");
    assert_eq!(postgres.tags().await, tags);
}

#[tokio::test]
async fn after_an_audit_every_persons_name_is_stamped_and_no_automatic_one() {
    let (stack, postgres) = tokio::join!(Stack::embedded(), Postgres::start());
    stack.name_sessions_before_the_gateway();
    let sessions = ["title", "agent", "person", "killed", "silent", "unnamed"];
    copy_rows(&stack, &postgres, &sessions).await;
    let hand_over = async || {
        postgres
            .psql(&stack.run(&["export"]).await.exits(0).out)
            .await
            .exits(0)
    };
    hand_over().await.says(&format!("{}|5|0", Project::A.id()));

    stack.run(&AUDIT).await.exits(0);
    hand_over().await.says(&format!("{}|0|1", Project::A.id()));
    assert_eq!(stamped(&postgres).await, ["killed", "person", "silent"]);
}

#[tokio::test]
async fn a_name_that_replaced_a_persons_is_not_stamped() {
    let (stack, postgres) = tokio::join!(Stack::embedded(), Postgres::start());
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    stack.agent_goes_round("s1", "Chat");
    stack.run(&AUDIT).await.exits(0).says("1 replaced");
    copy_rows(&stack, &postgres, &["s1"]).await;
    let ran = stack
        .run(&["export"])
        .await
        .says("session s1 has a replaced name");
    postgres.psql(&ran.out).await.exits(0);
    assert_eq!(stamped(&postgres).await, [""; 0]);
}

#[tokio::test]
async fn a_stamp_is_lifted_only_where_the_gateway_left_it() {
    let (stack, postgres) = tokio::join!(Stack::embedded(), Postgres::start());
    // A browser's title passes for a person's until its message is recorded.
    for session in ["sent", "renamed"] {
        stack.rename(Caller::LEGACY_BROWSER, session, "Hello").await;
    }
    stack.api.write_around("exported", "Hello");
    stack.run(&AUDIT).await.exits(0);
    stack.api.write_around("agentas", "Hello");
    stack.rename(Caller::AGENT, "agents", "Hello").await;
    let sessions = ["sent", "renamed", "exported", "agentas", "agents"];
    copy_rows(&stack, &postgres, &sessions).await;
    postgres
        .psql(&stack.run(&["export"]).await.out)
        .await
        .exits(0);
    let changes = r#"
        UPDATE session_streams SET tags = '{"ag.name.source": "manual", "ag.name.rev": 2, "team": "red"}'
            WHERE session_id <> 'exported';
        UPDATE session_streams SET name = 'Mine' WHERE session_id = 'renamed';"#;
    postgres.psql(changes).await.omits("ERROR");
    assert_eq!(stamped(&postgres).await.len(), sessions.len());

    for session in sessions {
        stack.api.ingest(session, [record::user_message("Hello")]);
        stack.api.heartbeat(session, "Hello");
    }
    stack.run(&AUDIT).await.exits(0).says("5 automatic");
    postgres
        .psql(&stack.run(&["export"]).await.out)
        .await
        .exits(0);
    assert_eq!(stamped(&postgres).await, ["agentas", "agents", "renamed"]);
    assert_eq!(
        postgres.tags().await["sent"],
        json!({REVISION: 2, "team": "red"})
    );
}

#[tokio::test]
async fn any_name_stays_text_and_matches_its_untrimmed_row() {
    let (redis, postgres) = tokio::join!(Redis::start(), Postgres::start());
    let hostile = [
        "'); DROP TABLE session_streams; --",
        "a\n\\.\n\\echo escaped\n",
        "\\N",
        "$$ :USER :'USER' `echo escaped` \\",
        "tab\tand\rreturn \u{1b}[2J",
        "表\\' 🦀 \u{202e}",
        "\u{feff}unstripped\u{200b}",
    ];
    let spaces: String = ('\0'..=char::MAX)
        .filter(|it| it.is_whitespace() || ('\u{1c}'..='\u{1f}').contains(it))
        .collect();
    let mut names = hostile.map(str::to_owned).to_vec();
    names.extend([format!("{spaces}padded{spaces}"), "long ".repeat(13_000)]);
    fill(&redis.url(), &postgres, &names).await;

    postgres
        .psql(&export(&redis.url()).await.exits(0).out)
        .await
        .exits(0)
        .omits("escaped");
    assert_eq!(stamped(&postgres).await.len(), names.len());
}

#[tokio::test]
async fn a_script_that_was_cut_short_fails_and_stamps_nothing() {
    let (redis, postgres) = tokio::join!(Redis::start(), Postgres::start());
    fill(&redis.url(), &postgres, &["One".into(), "Two".into()]).await;
    let sql = export(&redis.url()).await.out;

    let second_row = sql.rfind(&*Project::A.id()).unwrap();
    let cuts =
        ["BEGIN;", "\\.\n", "ANALYZE", "RETURNING", "COMMIT;"].map(|it| sql.find(it).unwrap());
    for cut in cuts.into_iter().chain([second_row, second_row + 9]) {
        postgres.psql(&sql[..cut]).await.exits(3);
    }
    assert_eq!(stamped(&postgres).await, [""; 0]);
}

#[tokio::test]
async fn what_cannot_be_covered_fails_both_programs_and_the_rest_is_stamped() {
    let (redis, postgres) = tokio::join!(Redis::start(), Postgres::start());
    fill(&redis.url(), &postgres, &["One".into()]).await;
    plant(&redis.url(), "damaged", b"1{").await;
    let mut odd = stored(&redis.url(), "0").await.to_vec();
    let (id, text) = (Project::A.id(), b"\n\\.\n\\echo escaped\n");
    let at = odd
        .windows(id.len())
        .position(|it| it == id.as_bytes())
        .unwrap();
    odd[at..at + text.len()].copy_from_slice(text);
    plant(&redis.url(), "odd\u{1b}", &odd).await;

    let ran = export(&redis.url())
        .await
        .exits(1)
        .says("session damaged")
        .says("session odd\\u{1b}");
    postgres
        .psql(&ran.out)
        .await
        .exits(3)
        .says("incomplete")
        .omits("escaped");
    assert_eq!(stamped(&postgres).await, ["0"]);
}

#[tokio::test]
async fn an_unanswered_write_is_reported() {
    let stack = Stack::embedded().await;
    stack.api.next(On::rename("Chat"), |mut call| call.reset());
    assert_eq!(
        stack
            .gateway
            .send(Caller::AGENT.rename("s1", "Chat"))
            .await
            .status,
        502
    );
    eventually("the warning", async || {
        stack
            .run(&["export"])
            .await
            .err
            .contains("session s1 has an unanswered write")
    })
    .await;
}

#[tokio::test]
async fn every_shard_of_a_cluster_is_read_or_reported() {
    let (cluster, postgres) = tokio::join!(Cluster::start(), Postgres::start());
    fill(&cluster.url(), &postgres, &vec!["Q3 plan".into(); 60]).await;
    postgres
        .psql(&export(&cluster.url()).await.exits(0).out)
        .await
        .exits(0);
    assert_eq!(stamped(&postgres).await.len(), 60);

    let [primary, replica] = &cluster.shards[2];
    replica.kill().await;
    primary.kill().await;
    export(&cluster.url())
        .await
        .exits(1)
        .says("not covered")
        .says(&primary.port().to_string());
}

#[tokio::test]
async fn memory_does_not_grow_with_the_store() {
    const SESSIONS: usize = 50_000;
    let redis = Redis::start_with(&["--appendonly", "no"]).await;
    let stack = Stack::on_redis(redis.url()).await;
    stack.rename(Caller::BROWSER, "0", &"x".repeat(400)).await;
    for first in (1..SESSIONS).step_by(10_000) {
        let copy =
            "for n = ARGV[1], ARGV[1] + 9999 do redis.call('COPY', KEYS[1], KEYS[1] .. n) end";
        redis
            .run(&["EVAL", copy, "1", "nameguard:0", &first.to_string()])
            .await;
    }

    let mut export = spawn(nameguard(&["export", "--redis", &redis.url()]).stdout(Stdio::piped()));
    let mut lines = BufReader::new(export.stdout.take().unwrap()).lines();
    let mut read = async |count| {
        for _ in 0..count {
            lines.next_line().await.unwrap().expect("more SQL");
        }
        // It waits on the full pipe, so it is still there to measure.
        memory(&export, "VmHWM")
    };
    let (early, late) = (read(SESSIONS / 10).await, read(SESSIONS * 8 / 10).await);
    // The names read in between come to 16 MB.
    assert!(late < early + (8 << 20), "{early} bytes, then {late}");
    assert!(late < 64 << 20, "{late} bytes");
}
