//! One Redis server: its faults, its settings and what is stored in it.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use nameguard::store::{self, Store};
use testkit::redis::{ACL_RULES, PASSWORD, Redis};

use crate::support::*;

async fn holding_a_session() -> (Redis, store::Redis) {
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
    let error = store.load("s").await.unwrap_err().to_string();
    assert!(error.contains("refused"), "{error}");
    server.restart().await;
    recovers(&store, "s").await;
}

#[tokio::test]
async fn a_session_outlives_a_restart() {
    let (server, store) = holding_a_session().await;
    server.restart().await;
    eventually("an answer", async || store.load("s").await.is_ok()).await;
    assert_eq!(load(&store, "s").await, "kept");
}

#[tokio::test]
async fn no_call_fails_for_a_dropped_connection_or_a_lost_script() {
    let (server, store) = holding_a_session().await;
    server.drop_connections().await;
    assert_eq!(load(&store, "s").await, "kept");
    server.flush_scripts().await;
    server.drop_connections().await;
    assert_eq!(replace(&store, "s", change("kept", "new")).await, None);
    assert_eq!(load(&store, "s").await, "new");
}

#[tokio::test]
async fn a_frozen_server_is_given_up_although_every_caller_leaves_first() {
    let (server, store) = holding_a_session().await;
    server.freeze();
    eventually("calls to fail at once", async || {
        let call = tokio::time::timeout(Duration::from_millis(50), store.load("s"));
        matches!(call.await, Ok(Err(_)))
    })
    .await;
    server.thaw();
    recovers(&store, "s").await;
}

#[tokio::test]
async fn a_server_that_refuses_writes_changes_nothing_and_says_why() {
    let (server, store) = holding_a_session().await;
    let is_refused = async |cause: &str| {
        let error = store.replace("s", change("kept", "new")).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(load(&store, "s").await, "kept");
    };
    server.set_full(true).await;
    is_refused("maxmemory").await;
    server.set_full(false).await;
    server.set_read_only(true).await;
    is_refused("read only").await;
    server.set_read_only(false).await;
    put(&store, "s", "new").await;
}

/// Behind a name or a load balancer, only a new connection reaches the new primary.
#[tokio::test]
async fn a_demoted_server_is_dialled_again_at_a_measured_pace() {
    let (server, store) = holding_a_session().await;
    server.set_read_only(true).await;
    let before = connections_made(&server).await;
    let calls = join_all((0..200).map(|_| store.replace("s", change("kept", "new")))).await;
    assert!(calls.iter().all(Result::is_err));
    let made = connections_made(&server).await - before - 1;
    assert!((1..20).contains(&made), "{made} connections");
}

#[tokio::test]
async fn a_change_answered_after_its_caller_left_takes_effect() {
    let (server, store) = holding_a_session().await;
    server.pause(HOUR).await;
    tokio::select! {
        _ = store.replace("s", change("kept", "late")) => panic!("answered during the pause"),
        () = eventually("the script to be held back", async || server.info("clients", "blocked_clients").await == "1") => {}
    }
    server.unpause().await;
    assert_eq!(load(&store, "s").await, "late");
}

#[tokio::test]
async fn each_call_is_one_round_trip_on_one_shared_connection() {
    let (server, store) = holding_a_session().await;
    let calls = server.store_calls().await;
    let connections = connections_made(&server).await;
    join_all((0..100).map(async |n| put(&store, &format!("s{n}"), "x").await)).await;
    assert_eq!(
        connections_made(&server).await - connections,
        1,
        "only the test's own"
    );
    assert_eq!(server.store_calls().await - calls, 200);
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
    let (_server, store) = idle.block_on(holding_a_session());
    assert_eq!(runtime().block_on(load(&store, "s")), "kept");
    drop(idle);
    assert_eq!(runtime().block_on(load(&store, "s")), "kept");
}

#[tokio::test]
async fn dropping_the_store_closes_its_connection() {
    let (server, store) = holding_a_session().await;
    drop(store);
    let clients = async || server.info("clients", "connected_clients").await;
    eventually("the connection to close", async || clients().await == "1").await;
}

#[tokio::test]
async fn a_session_is_one_key_with_the_expiry_that_was_last_asked_for() {
    let (server, store) = holding_a_session().await;
    for (keep_for, left) in [(Some(HOUR), 3000..=3600), (None, -1..=-1)] {
        put_for(&store, "s", "x", keep_for).await;
        assert!(left.contains(&server.query::<i64>(&["TTL", "nameguard:s"]).await));
    }
    assert_eq!(server.query::<String>(&["GET", "nameguard:s"]).await, "x");
    assert_eq!(server.query::<u64>(&["DBSIZE"]).await, 1);
}

#[tokio::test]
async fn a_wrong_password_is_named_and_not_shown() {
    let server = Redis::start_secured().await;
    let store = connect(&server.url().replace(PASSWORD, "hunter2"));
    let errors = [
        store.load("s").await.unwrap_err(),
        store.scan().next().await.unwrap().unwrap_err(),
    ];
    for error in errors {
        let text = format!("{error} {error:?} {store:?}");
        assert!(
            text.contains("password") && !text.contains("hunter2"),
            "{text}"
        );
    }
}

#[test]
fn the_manual_gives_the_rights_that_the_tests_run_with() {
    assert!(include_str!("../../docs/stores.md").contains(ACL_RULES));
}
