//! `dump` and `load`, and the way back from a damaged file.

use std::fs;

use futures_util::{StreamExt, stream};
use testkit::Caller;
use testkit::redis::Redis;
use testkit::standin::Project;

use crate::support::{FREE_PORTS, Ran, Stack, feed, nameguard, plant, run};

async fn dump(stack: &Stack) -> String {
    stack.run(&["dump"]).await.exits(0).out
}

async fn load(stack: &Stack, dump: &str) -> Ran {
    feed(&mut stack.command(&["load"]), dump).await
}

async fn refusal(stack: &Stack, session: &str) -> (String, u64) {
    let reply = stack
        .gateway
        .send(Caller::AGENT.rename(session, "Stale"))
        .await;
    assert!(reply.text().contains("a person named it"), "{reply:?}");
    reply.pair()
}

#[tokio::test]
async fn every_journal_moves_from_one_store_to_the_other_and_back() {
    let (redis, folder) = (Redis::start().await, tempfile::tempdir().unwrap());
    let from = Stack::embedded().await;
    // Renames that overlap share a sync of the file.
    let rename = async |n| from.rename(Caller::AGENT, &format!("s{n}"), "Chat").await;
    stream::iter(0..150).for_each_concurrent(8, rename).await;
    from.rename(Caller::BROWSER, "s1", "Q3 \"plan\"\n🦀").await;
    from.rename(Caller::BROWSER.of(Project::B), "s1", "Theirs")
        .await;

    let new_folder = folder.path().join("new").display().to_string();
    let mut moved = dump(&from).await;
    for store in [["--redis", &redis.url()], ["--data-dir", &new_folder]] {
        let loaded = feed(nameguard(&["load"]).args(store), &moved).await;
        loaded.exits(0).says(": 150");
        let shown = run(nameguard(&["inspect", "s1", "--json"]).args(store))
            .await
            .out;
        let shown: serde_json::Value = serde_json::from_str(&shown).unwrap();
        assert_eq!(shown["history"], from.inspect("s1").await["history"]);
        moved = run(nameguard(&["dump"]).args(store)).await.exits(0).out;
    }
}

#[tokio::test]
async fn an_old_dump_undoes_nothing_newer() {
    let stack = Stack::embedded().await;
    stack.rename(Caller::BROWSER, "renamed", "Old").await;
    stack.rename(Caller::BROWSER, "cleared", "Old").await;
    let old = dump(&stack).await;
    for n in 0..30 {
        stack
            .rename(Caller::BROWSER, "renamed", &format!("New {n}"))
            .await;
    }
    stack.rename(Caller::BROWSER, "cleared", "").await;
    let before = dump(&stack).await;

    load(&stack, &old).await.exits(0);
    assert_eq!(dump(&stack).await, before);
    assert_eq!(refusal(&stack, "renamed").await, ("New 29".into(), 31));
    stack.rename(Caller::AGENT, "cleared", "Chat").await;
}

#[tokio::test]
async fn after_a_loss_a_dump_brings_back_who_named_it_and_no_spent_revision() {
    let redis = Redis::start().await;
    let stack = Stack::on_redis(redis.url()).await;
    for session in ["spent", "met", "renamed"] {
        stack.rename(Caller::BROWSER, session, "Q3 plan").await;
    }
    let (old, pair) = (dump(&stack).await, refusal(&stack, "spent").await);
    let asked = || {
        stack
            .gateway
            .send(Caller::AGENT.replace("spent", "Asked", &pair))
    };
    assert_eq!(asked().await.status, 200);
    stack.rename(Caller::BROWSER, "spent", "Q3 plan").await;
    redis.flush().await;
    stack
        .gateway
        .send(Caller::AGENT.rename("met", "Stale"))
        .await
        .pair();
    stack.rename(Caller::BROWSER, "renamed", "Since").await;

    load(&stack, &old).await.exits(0);
    assert_eq!(asked().await.status, 409);
    for (session, name) in [
        ("spent", "Q3 plan"),
        ("met", "Q3 plan"),
        ("renamed", "Since"),
    ] {
        assert_eq!(refusal(&stack, session).await.0, name);
    }
}

#[tokio::test]
async fn a_dump_undoes_an_erasure() {
    let stack = Stack::embedded().await;
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    let backup = dump(&stack).await;
    stack.run(&["forget", "s1"]).await.exits(0);
    load(&stack, &backup).await.exits(0);
    assert_eq!(refusal(&stack, "s1").await.0, "Q3 plan");
}

#[tokio::test]
async fn a_dump_loads_however_it_was_saved_and_names_the_line_that_is_damaged() {
    let stack = Stack::embedded().await;
    for session in ["s1", "s2", "s3"] {
        stack.rename(Caller::BROWSER, session, "Q3 plan").await;
    }
    let whole = dump(&stack).await;
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    let from_windows = format!("\u{feff}{}\r\n", whole.replace('\n', "\r\n"));
    for saved in [&from_windows, whole.trim_end(), &whole.repeat(2)] {
        load(&stack, saved).await.exits(0);
    }

    let data = lines[0].len() + lines[1].find("data").unwrap() + 30;
    let mut flipped = whole.clone();
    flipped.replace_range(
        data..=data,
        if &whole[data..=data] == "A" { "B" } else { "A" },
    );
    for (damaged, error) in [
        (&*lines[..3].concat(), "the last line is missing"),
        (&whole[..data], "line 2: it is cut short"),
        (&flipped, "line 2: it is damaged"),
        (&whole.replace("\"s3\"", "\"s4\""), "line 3: it is damaged"),
        (
            &lines[1..].concat(),
            "line 3: it counts 3 sessions, and 2 came",
        ),
        (&stack.run(&["list", "--json"]).await.out, "line 1: "),
    ] {
        load(&stack, damaged).await.exits(1).says(error);
    }
    stack.run(&["inspect", "s4"]).await.says("holds nothing");
}

#[tokio::test]
async fn a_dump_that_left_something_out_fails_both_commands_and_loads_the_rest() {
    let redis = Redis::start().await;
    let (from, to) = (Stack::on_redis(redis.url()).await, Stack::embedded().await);
    from.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    plant(&redis.url(), "damaged", b"2{").await;
    let dumped = from.run(&["dump"]).await.exits(1).says("session damaged");
    load(&to, &dumped.out).await.exits(1).says("or failed");
    to.run(&["list"]).await.says("Q3 plan");
}

#[tokio::test]
async fn damage_is_found_by_check_and_the_way_back_that_it_names_works() {
    let mut stack = Stack::embedded().await;
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    let backup = dump(&stack).await;
    let upstream = stack.server.url();
    let check = ["check", "--upstream", &upstream];
    stack.run(&check).await.exits(0).says("no damaged page");

    // One wrong letter, which only a checksum shows.
    let path = stack.folder().join("sessions.redb");
    let mut bytes = fs::read(&path).unwrap();
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(b"Q3 plan") {
            bytes[at] = b'R';
        }
    }
    fs::write(&path, bytes).unwrap();
    stack
        .run(&check)
        .await
        .exits(1)
        .says("is damaged")
        .says("nameguard load");
    stack.gateway.kill();
    let serve = [&["serve", "--upstream", &upstream][..], &FREE_PORTS].concat();
    stack
        .run(&serve)
        .await
        .exits(1)
        .says("is damaged")
        .omits("panicked");

    fs::rename(&path, path.with_extension("damaged")).unwrap();
    stack.gateway.restart().await;
    load(&stack, &backup).await.exits(0);
    assert_eq!(refusal(&stack, "s1").await.0, "Q3 plan");
}
