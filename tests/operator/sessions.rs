//! `inspect` and `forget`.

use std::time::Duration;

use nameguard::naming::{Author, Digest, Doubt, Edit, Timestamp};
use nameguard::store::Store;
use serde_json::{Value, json};
use testkit::redis::Redis;
use testkit::standin::Project;
use testkit::{Caller, eventually};

use crate::support::{Stack, hold, ledger, nameguard, plant, redis_store, release, run};

async fn inspect(stack: &Stack) -> Value {
    serde_json::from_str(&stack.run(&["inspect", "s1", "--json"]).await.exits(0).out).unwrap()
}

fn agents_note() -> Vec<u8> {
    let edit = Edit {
        name: Digest::of("Chat"),
        author: Author::UNASKED,
    };
    Doubt::new(edit, Timestamp::from(std::time::SystemTime::now()), 1).encode()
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
            let session = inspect(&stack).await;
            let brief =
                |it: &Value| json!([it["project_id"], it["name"], it["source"], it["revision"]]);
            session["records"]
                .as_array()
                .unwrap()
                .iter()
                .map(brief)
                .collect::<Vec<_>>()
        };
        let persons = json!([Project::A.id(), "Q3 plan", "person", 1]);
        let agents = json!([Project::B.id(), "Chat", "automatic", 1]);
        assert_eq!(records().await, [persons.clone(), agents]);

        stack
            .run(&["forget", "s1", "--project", &Project::B.id()])
            .await
            .exits(0);
        assert_eq!(records().await, [persons]);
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

        let (name, revision) = stack
            .gateway
            .send(Caller::AGENT.rename("s1", "Chat"))
            .await
            .pair();
        assert_eq!(name, "Q3 plan");
        assert!(
            revision > 1,
            "the gateway saw the erasure, and gave no revision twice"
        );
    }
}

#[tokio::test]
async fn a_name_cannot_steer_the_terminal() {
    let name = "\u{1b}[2Ja\nb\u{9b}\u{7f}\u{202e}नमस्ते";
    let stack = Stack::embedded().await;
    stack.rename(Caller::BROWSER, "s1", name).await;
    stack
        .run(&["inspect", "s1"])
        .await
        .says(r#""\u{1b}[2Ja\nb\u{9b}\u{7f}\u{202e}नमस्ते""#);
    stack
        .run(&["inspect", "s1", "--json"])
        .await
        .says(r"\u001b[2Ja\nb\u009b\u007f\u202eनमस्ते");
    assert_eq!(inspect(&stack).await["records"][0]["name"], name);
}

#[tokio::test]
async fn forget_waits_for_the_holder_of_the_lease() {
    let redis = Redis::start().await;
    let (stack, store) = (
        Stack::on_redis(redis.url()).await,
        redis_store(&redis.url()),
    );
    hold(&store, "s1", Duration::from_secs(600), &agents_note()).await;
    let session = inspect(&stack).await;
    assert_eq!(session["lease"]["state"], "held");
    assert_eq!(session["doubts"][0]["on_lease"], true);

    let before = redis.script_calls().await;
    let holder = async {
        eventually("forget to bid twice", async || {
            redis.script_calls().await > before + 3
        })
        .await;
        assert!(
            release(&store, "s1", &ledger("row", "Q3 plan")).await,
            "the lease was taken"
        );
    };
    let (forgot, ()) = tokio::join!(stack.run(&["forget", "s1"]), holder);
    forgot.exits(0).says("erased");
    assert_eq!(redis.query::<u64>(&["DBSIZE"]).await, 0);
}

#[tokio::test]
async fn forget_keeps_a_dead_gateways_write_in_doubt_unless_told_not_to() {
    let redis = Redis::start().await;
    let (stack, store) = (
        Stack::on_redis(redis.url()).await,
        redis_store(&redis.url()),
    );
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    hold(&store, "s1", Duration::from_millis(1), &agents_note()).await;
    stack
        .run(&["inspect", "s1"])
        .await
        .says("overdue")
        .says("DOUBT");

    stack.run(&["forget", "s1"]).await.exits(0);
    let session = inspect(&stack).await;
    assert_eq!(session["records"], json!([]));
    assert_eq!(session["lease"]["state"], "free");
    assert_eq!(session["doubts"][0]["author"], "automatic");

    stack
        .run(&["forget", "s1", "--doubts"])
        .await
        .exits(0)
        .says("erased the doubts");
    assert_eq!(redis.query::<u64>(&["DBSIZE"]).await, 0);
}

#[tokio::test]
async fn forget_erases_damage_and_leaves_a_later_releases_data() {
    let redis = Redis::start().await;
    let (stack, store) = (
        Stack::on_redis(redis.url()).await,
        redis_store(&redis.url()),
    );
    plant(&store, "damaged", b"1{").await;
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

    plant(&store, "later", b"9{}").await;
    stack
        .run(&["forget", "later"])
        .await
        .exits(1)
        .says("upgrade");
    let later = store.peek("later").await.unwrap();
    assert_eq!((&later.ledger[..], later.lease), (&b"9{}"[..], None));
}

#[tokio::test]
async fn a_store_that_is_not_there_is_an_error_and_is_not_created() {
    let folder = tempfile::tempdir().unwrap();
    for args in [
        &["inspect", "--", "-s1"][..],
        &["forget", "s1"],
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
