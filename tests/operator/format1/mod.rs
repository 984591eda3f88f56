//! What version 0.1.0 stored opens whole.
//!
//! Its binary wrote both files, in front of the stand-in, and was killed with a write in flight.
//! `redis.txt` has each key with its value in hexadecimal.

use std::io::Read;

use futures_util::future::join_all;
use serde_json::json;
use testkit::redis::Redis;
use testkit::standin::Project;
use testkit::{Caller, eventually};

use crate::support::{Stack, feed, fields, plant};

/// The two stores, behind an API whose rows have the ids and names that they had then.
async fn upgraded(redis: &Redis) -> [Stack; 2] {
    for line in include_str!("redis.txt").lines() {
        let (key, hex) = line.split_once(' ').unwrap();
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let bytes: Vec<u8> = (0..hex.len()).step_by(2).map(byte).collect();
        plant(
            &redis.url(),
            key.strip_prefix("nameguard:").unwrap(),
            &bytes,
        )
        .await;
    }
    let (folder, mut file) = (tempfile::tempdir().unwrap(), Vec::new());
    let mut unzipped = flate2::read::GzDecoder::new(&include_bytes!("sessions.redb.gz")[..]);
    unzipped.read_to_end(&mut file).unwrap();
    std::fs::write(folder.path().join("sessions.redb"), file).unwrap();

    let stacks = [
        Stack::on_redis(redis.url()).await,
        Stack::in_folder(folder).await,
    ];
    for Stack { api, .. } in &stacks {
        api.write_around("sources", "Q3 plan");
        api.of(Project::B).write_around("sources", "Chat");
        api.write_around("browser", "Typed or a title");
        api.write_around("found", "From before");
        api.write_around("replaced", "Round the gateway");
        api.write_around("doubt", "Mine");
        api.write_around("lease", "Mine");
    }
    stacks
}

#[tokio::test]
async fn every_record_doubt_and_note_is_shown_as_it_was() {
    let redis = Redis::start().await;
    let found_revisions = [
        [1798890210233_u64, 1798890211272],
        [1798890211527, 1798890212579],
    ];
    for (stack, [found, replaced]) in upgraded(&redis).await.iter().zip(found_revisions) {
        for (session, at, expected) in [
            ("sources", 0, json!(["Q3 plan", "person", 3])),
            ("sources", 1, json!(["Chat", "automatic", 1])),
            (
                "browser",
                0,
                json!(["Typed or a title", "unproven-browser", 1]),
            ),
            ("found", 0, json!(["From before", "unproven-found", found])),
            (
                "replaced",
                0,
                json!(["Round the gateway", "unproven-found", replaced]),
            ),
            ("doubt", 0, json!(["Mine", "person", 2])),
            ("lease", 0, json!(["Mine", "person", 1])),
        ] {
            let record = &stack.inspect(session).await["records"][at];
            let shown = json!([record["name"], record["source"], record["revision"]]);
            assert_eq!(shown, expected, "{session}");
        }
        let history = &stack.inspect("replaced").await["history"];
        let expected = json!([["Mine", "person"], ["Round the gateway", "found"]]);
        assert_eq!(fields(history, ["name", "who"]), expected);
        let found_at = &stack.inspect("found").await["history"][0]["at"];
        assert!(!found_at.to_string().contains("1970"), "{found_at}");
        for (session, expected) in [
            ("doubt", &["agent"][..]),
            ("lease", &["person"]),
            ("sources", &[]),
        ] {
            let shown = stack.inspect(session).await;
            let entries = shown["history"].as_array().unwrap().iter();
            let unanswered = entries.filter(|it| it["result"] == "unanswered");
            assert_eq!(
                Vec::from_iter(unanswered.map(|it| &it["who"])),
                expected,
                "{session}"
            );
        }
    }
}

#[tokio::test]
async fn names_stay_protected_and_a_pair_from_before_works_once() {
    let redis = Redis::start().await;
    let check = async |stack: Stack| {
        let Stack { api, gateway, .. } = &stack;
        let keeps = async |session| {
            let name = api.name(session).unwrap();
            let reply = gateway.send(Caller::AGENT.rename(session, "Stale")).await;
            assert_eq!(reply.pair().0, name);
        };
        join_all(["sources", "browser", "found", "replaced", "doubt", "lease"].map(keeps)).await;
        stack
            .rename(Caller::AGENT.of(Project::B), "sources", "Better")
            .await;

        let asked = || Caller::AGENT.replace("sources", "Asked", &("Q3 plan".into(), 3));
        assert_eq!(gateway.send(asked()).await.status, 200);
        stack.rename(Caller::BROWSER, "sources", "Q3 plan").await;
        assert_eq!(gateway.send(asked()).await.status, 409);
    };
    join_all(upgraded(&redis).await.map(check)).await;
}

#[tokio::test]
async fn writes_that_were_unanswered_are_known_when_they_land() {
    let redis = Redis::start().await;
    for Stack { api, gateway, .. } in &upgraded(&redis).await {
        api.write_around("doubt", "Late");
        api.write_around("lease", "In flight");
        for (session, name) in [("doubt", "Mine"), ("lease", "In flight")] {
            let reply = gateway.send(Caller::AGENT.rename(session, "Stale")).await;
            assert_eq!(reply.pair().0, name);
            assert!(reply.text().contains("a person named it"), "{reply:?}");
            eventually("the name", async || api.name(session).unwrap() == name).await;
        }
    }
}

#[tokio::test]
async fn a_dump_of_it_loads_whole() {
    let redis = Redis::start().await;
    let ([from, _], to) = (upgraded(&redis).await, Stack::embedded().await);
    let dump = from.run(&["dump"]).await.exits(0).out;
    feed(&mut to.command(&["load"]), &dump).await.exits(0);
    for session in ["sources", "browser", "found", "replaced", "doubt", "lease"] {
        let history = async |stack: &Stack| {
            fields(
                &stack.inspect(session).await["history"],
                ["entry", "name", "who"],
            )
        };
        assert_eq!(history(&to).await, history(&from).await);
    }
}
