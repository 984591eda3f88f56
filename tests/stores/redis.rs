//! One Redis server: its faults, its settings and what is stored in it.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use nameguard::store::{self, Commit, Health, NOTE_LIFE, Store};
use testkit::redis::{ACL_RULES, PASSWORD, Redis, USER};

use crate::support::*;

async fn holding_a_ledger() -> (Redis, store::Redis) {
    let server = Redis::start().await;
    let store = connect(&server.url());
    put(&store, "s", "kept").await;
    (server, store)
}

async fn connections_made(server: &Redis) -> u64 {
    server
        .info("stats", "total_connections_received")
        .await
        .parse()
        .unwrap()
}

#[tokio::test]
async fn the_store_starts_without_redis_and_finds_it_later() {
    let server = Redis::start().await;
    server.kill().await;
    let store = connect(&server.url());
    let error = store.peek("s").await.unwrap_err().to_string();
    assert!(error.contains("refused"), "{error}");
    server.restart().await;
    recovers(&store, "s").await;
}

#[tokio::test]
async fn the_first_call_after_a_restart_finds_the_ledger_and_the_note() {
    let (server, store) = holding_a_ledger().await;
    take(&store, "s", bid(1, "note")).await;
    server.restart().await;
    eventually("an answer", async || store.peek("s").await.is_ok()).await;
    let grant = take(&store, "s", forced(2, "")).await;
    assert_eq!(
        (grant.ledger, grant.abandoned),
        ("kept".into(), vec!["note".into()])
    );
}

#[tokio::test]
async fn no_call_fails_for_a_dropped_connection_or_a_lost_script() {
    let (server, store) = holding_a_ledger().await;
    server.drop_connections().await;
    take(&store, "s", bid(1, "")).await;
    server.flush_scripts().await;
    server.drop_connections().await;
    assert!(store.commit("s", release(1, "new")).await.unwrap());
    assert_eq!(take(&store, "s", bid(2, "")).await.ledger, "new");
}

#[tokio::test]
async fn a_frozen_server_is_given_up_although_every_caller_leaves_first() {
    let (server, store) = holding_a_ledger().await;
    server.freeze();
    eventually("calls to fail at once", async || {
        let call = tokio::time::timeout(Duration::from_millis(50), store.peek("s"));
        matches!(call.await, Ok(Err(_)))
    })
    .await;
    server.thaw();
    recovers(&store, "s").await;
}

#[tokio::test]
async fn a_server_that_refuses_writes_changes_nothing_and_says_why() {
    let (server, store) = holding_a_ledger().await;
    take(&store, "s", bid(1, "note")).await;
    let is_refused = async |cause: &str| {
        let renew = Commit {
            renew: Some(HOUR),
            ..release(1, "new")
        };
        for error in [
            store.acquire("s", forced(2, "other")).await.unwrap_err(),
            store.commit("s", release(1, "new")).await.unwrap_err(),
            store.commit("s", renew).await.unwrap_err(),
        ] {
            assert!(error.to_string().contains(cause), "{error}");
        }
        let held = store.peek("s").await.unwrap();
        assert_eq!(
            (held.ledger, held.notes),
            ("kept".into(), vec!["note".into()])
        );
    };
    server.set_full(true).await;
    is_refused("maxmemory").await;
    server.set_full(false).await;
    server.set_read_only(true).await;
    is_refused("read only").await;
    server.set_read_only(false).await;
    assert!(store.commit("s", release(1, "new")).await.unwrap());
}

/// Behind a name or a load balancer, only a new connection reaches the new primary.
#[tokio::test]
async fn a_demoted_server_is_dialled_again_at_a_measured_pace() {
    let (server, store) = holding_a_ledger().await;
    server.set_read_only(true).await;
    let before = connections_made(&server).await;
    let calls = join_all((0..200).map(|token| store.acquire("s", bid(token, "")))).await;
    assert!(calls.iter().all(Result::is_err));
    let made = connections_made(&server).await - before - 1;
    assert!((1..20).contains(&made), "{made} connections");
}

#[tokio::test]
async fn an_acquire_answered_after_its_caller_left_keeps_its_note() {
    let (server, store) = holding_a_ledger().await;
    server.pause(HOUR).await;
    tokio::select! {
        _ = store.acquire("s", bid(1, "late")) => panic!("answered during the pause"),
        () = eventually("the script to be held back", async || server.info("clients", "blocked_clients").await == "1") => {}
    }
    server.unpause().await;
    assert_eq!(take(&store, "s", forced(2, "")).await.abandoned, ["late"]);
}

#[tokio::test]
async fn each_call_is_one_script_on_one_shared_connection() {
    let (server, store) = holding_a_ledger().await;
    let scripts = server.script_calls().await;
    let connections = connections_made(&server).await;
    join_all((0..100).map(async |n| put(&store, &format!("s{n}"), "x").await)).await;
    assert_eq!(
        connections_made(&server).await - connections,
        1,
        "only the test's own"
    );
    assert_eq!(server.script_calls().await - scripts, 200);
}

#[test]
fn the_store_outlives_the_runtime_that_first_used_it() {
    let runtime = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
    };
    let idle = runtime();
    let (_server, store) = idle.block_on(holding_a_ledger());
    assert_eq!(runtime().block_on(ledger(&store, "s")), "kept");
    drop(idle);
    assert_eq!(runtime().block_on(ledger(&store, "s")), "kept");
}

#[tokio::test]
async fn dropping_the_store_closes_its_connection() {
    let (server, store) = holding_a_ledger().await;
    drop(store);
    let clients = async || server.info("clients", "connected_clients").await;
    eventually("the connection to close", async || clients().await == "1").await;
}

#[tokio::test]
async fn a_lease_never_shortens_a_life_and_gives_a_short_one_a_day() {
    let (server, store) = holding_a_ledger().await;
    let month = NOTE_LIFE * 30;
    put_for(&store, "month", "x", Some(month)).await;
    put_for(&store, "hour", "x", Some(HOUR)).await;
    let lives = [
        ("s", None),
        ("month", Some(month)),
        ("hour", Some(NOTE_LIFE)),
        ("new", Some(NOTE_LIFE)),
    ];
    for (id, life) in lives {
        for token in [1, 2] {
            take(&store, id, forced(token, "note")).await;
            let left: i64 = server.query(&["TTL", &format!("nameguard:{id}")]).await;
            let expected = life.map_or(-1..=-1, |life| {
                life.as_secs() as i64 - 60..=life.as_secs() as i64
            });
            assert!(expected.contains(&left), "{id}: {left}");
        }
    }
}

#[tokio::test]
async fn a_key_that_cannot_be_read_is_named_and_left_untouched() {
    let (server, store) = holding_a_ledger().await;
    for (value, cause) in [
        ("2D from a later release", "format 2"),
        ("hello", "not written by nameguard"),
    ] {
        server.run(&["SET", "nameguard:odd", value]).await;
        let (good, bad): (Vec<_>, Vec<_>) = store
            .scan()
            .collect::<Vec<_>>()
            .await
            .into_iter()
            .partition(Result::is_ok);
        assert_eq!((good.len(), bad.len()), (1, 1));
        for error in [
            store.acquire("odd", forced(1, "")).await.unwrap_err(),
            store.commit("odd", release(1, "")).await.unwrap_err(),
            store.peek("odd").await.unwrap_err(),
            bad.into_iter().next().unwrap().unwrap_err(),
        ] {
            assert!(error.to_string().contains(cause), "{error}");
        }
        assert_eq!(
            server.query::<String>(&["GET", "nameguard:odd"]).await,
            value
        );
    }
}

#[tokio::test]
async fn a_wrong_password_is_named_and_not_shown() {
    let server = Redis::start_secured().await;
    let store = connect(&server.url().replace(PASSWORD, "hunter2"));
    let errors = [
        store.peek("s").await.unwrap_err(),
        store.scan().next().await.unwrap().unwrap_err(),
        store
            .primaries()
            .await
            .unwrap()
            .remove(0)
            .health
            .unwrap_err(),
    ];
    for error in errors {
        let text = format!("{error} {error:?} {store:?}");
        assert!(
            text.contains("password") && !text.contains("hunter2"),
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_server_from_an_unknown_authority_is_not_trusted() {
    let server = Redis::start_secured().await;
    let store = connect(server.url().split('?').next().unwrap());
    let error = store.peek("s").await.unwrap_err().to_string();
    assert!(error.contains("certificate"), "{error}");
}

#[tokio::test]
async fn an_authority_saved_on_windows_is_read_and_any_other_file_is_named() {
    let server = Redis::start_secured().await;
    let url = server.url();
    let authority = url.split(['=', '&']).nth(1).unwrap();
    let pem = std::fs::read_to_string(authority).unwrap();
    std::fs::write(authority, format!("\u{feff}{}", pem.replace('\n', "\r\n"))).unwrap();
    put(&connect(&url), "s", "x").await;

    let refusal = || {
        store::Redis::new(url.parse().unwrap())
            .unwrap_err()
            .to_string()
    };
    std::fs::write(authority, [0x30, 0x82]).unwrap();
    assert!(
        refusal().contains("ca.pem: it is not in PEM format"),
        "{}",
        refusal()
    );
    std::fs::remove_file(authority).unwrap();
    assert!(refusal().contains("ca.pem: No such file"), "{}", refusal());
}

#[tokio::test]
async fn health_shows_persistence_and_eviction() {
    let args = [
        "--appendonly",
        "no",
        "--maxmemory",
        "1gb",
        "--maxmemory-policy",
        "volatile-lru",
    ];
    let server = Redis::start_with(&args).await;
    let primary = connect(&server.url()).primaries().await.unwrap().remove(0);
    assert_eq!(primary.address, format!("127.0.0.1:{}", server.port()));
    let expected = Health {
        version: Some(server.info("server", "redis_version").await),
        replica: Some(false),
        cluster: Some(false),
        append_only: Some(false),
        append_fsync: Some("no".into()),
        snapshots: Some(false),
        eviction_policy: Some("volatile-lru".into()),
        max_memory: Some(1 << 30),
    };
    assert_eq!(primary.health.unwrap(), expected);
}

#[tokio::test]
async fn health_is_unknown_where_the_user_may_not_ask() {
    let server = Redis::start_secured().await;
    let store = connect(&server.url());
    let health = async || store.primaries().await.unwrap().remove(0).health.unwrap();
    assert_eq!(health().await, Health::default());
    server.run(&["ACL", "SETUSER", USER, "+info"]).await;
    assert_eq!(
        (health().await.append_only, health().await.snapshots),
        (Some(true), None)
    );
}

#[test]
fn the_manual_gives_the_rights_that_the_tests_run_with() {
    assert!(include_str!("../../docs/stores.md").contains(ACL_RULES));
}
