//! What every store promises. Each behaviour uses sessions of its own, so one deployment serves all.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use nameguard::store::{Bid, Commit, Embedded, Grant, Snapshot, Store};
use testkit::redis::{Cluster, Redis, Sentinel};

use crate::support::*;

async fn keeps_the_contract(store: &dyn Store) {
    an_unknown_session_is_empty_and_free(store).await;
    the_next_holder_finds_the_ledger(store).await;
    a_running_lease_turns_others_away(store).await;
    an_overdue_lease_is_taken_over_with_its_note(store).await;
    notes_pile_up_oldest_first_until_a_commit(store).await;
    a_holder_that_was_taken_over_cannot_commit(store).await;
    an_overdue_holder_commits_until_it_is_taken_over(store).await;
    a_released_token_cannot_commit_again(store).await;
    a_repeated_bid_gets_the_same_answer(store).await;
    renewing_keeps_the_lease_and_only_the_holders_note(store).await;
    an_empty_ledger_leaves_nothing(store).await;
    a_ledger_expires_when_asked_to(store).await;
    a_lease_keeps_a_ledger_past_its_time(store).await;
    any_bytes_and_any_id_come_back_unchanged(store).await;
    contending_holders_lose_no_update(store).await;
    a_scan_lists_every_ledger_and_no_bare_lease(store).await;
}

#[tokio::test]
async fn the_embedded_store_keeps_the_contract() {
    let directory = tempfile::tempdir().unwrap();
    keeps_the_contract(&Embedded::open(directory.path()).unwrap()).await;
}

#[tokio::test]
async fn the_embedded_store_keeps_the_contract_beside_a_gateway() {
    let directory = tempfile::tempdir().unwrap();
    let _gateway = Embedded::open(directory.path()).unwrap();
    keeps_the_contract(&Embedded::attach(directory.path()).unwrap()).await;
}

#[tokio::test]
async fn redis_keeps_the_contract() {
    let server = Redis::start().await;
    keeps_the_contract(&connect(&server.url())).await;
}

#[tokio::test]
async fn redis_keeps_the_contract_over_tls_with_the_least_rights() {
    let server = Redis::start_secured().await;
    keeps_the_contract(&connect(&server.url().replace('?', "/3?"))).await;
}

#[tokio::test]
async fn sentinel_keeps_the_contract_over_tls_with_the_least_rights() {
    let deployment = Sentinel::start_secured().await;
    keeps_the_contract(&connect(&deployment.url())).await;
}

#[tokio::test]
async fn cluster_keeps_the_contract_over_tls_with_the_least_rights() {
    let deployment = Cluster::start_secured().await;
    keeps_the_contract(&connect(&deployment.url())).await;
}

const BRIEF: Duration = Duration::from_millis(20);

async fn until_overdue(store: &dyn Store, id: &str) {
    let lease = async || store.peek(id).await.unwrap().lease;
    eventually("the lease to run out", async || {
        lease().await == Some(Duration::ZERO)
    })
    .await;
}

async fn an_unknown_session_is_empty_and_free(store: &dyn Store) {
    assert_eq!(store.peek("unknown").await.unwrap(), Snapshot::default());
    assert!(!store.commit("unknown", release(1, "x")).await.unwrap());
    assert_eq!(
        take(store, "unknown", bid(1, "note")).await,
        Grant::default()
    );
}

async fn the_next_holder_finds_the_ledger(store: &dyn Store) {
    take(store, "next", bid(1, "note")).await;
    assert!(store.commit("next", release(1, "kept")).await.unwrap());
    let free = Snapshot {
        ledger: "kept".into(),
        ..Snapshot::default()
    };
    assert_eq!(store.peek("next").await.unwrap(), free);
    let grant = Grant {
        ledger: "kept".into(),
        ..Grant::default()
    };
    assert_eq!(take(store, "next", bid(2, "")).await, grant);
}

async fn a_running_lease_turns_others_away(store: &dyn Store) {
    take(store, "running", bid(1, "first")).await;
    assert_eq!(
        store.acquire("running", bid(2, "second")).await.unwrap(),
        None
    );
    let held = store.peek("running").await.unwrap();
    assert_eq!(held.notes, ["first"]);
    assert!((HOUR / 2..=HOUR).contains(&held.lease.unwrap()), "{held:?}");
}

async fn an_overdue_lease_is_taken_over_with_its_note(store: &dyn Store) {
    put(store, "overdue", "kept").await;
    take(
        store,
        "overdue",
        Bid {
            term: BRIEF,
            ..bid(1, "left")
        },
    )
    .await;
    until_overdue(store, "overdue").await;
    let grant = Grant {
        ledger: "kept".into(),
        abandoned: vec!["left".into()],
        took_over: true,
    };
    assert_eq!(take(store, "overdue", bid(2, "mine")).await, grant);
}

async fn notes_pile_up_oldest_first_until_a_commit(store: &dyn Store) {
    take(store, "pile", bid(1, "")).await;
    let grant = take(store, "pile", forced(2, "a")).await;
    assert_eq!(
        grant,
        Grant {
            took_over: true,
            ..Grant::default()
        }
    );
    take(store, "pile", forced(3, "b")).await;
    assert_eq!(
        take(store, "pile", forced(4, "c")).await.abandoned,
        ["a", "b"]
    );
    assert_eq!(store.peek("pile").await.unwrap().notes, ["a", "b", "c"]);
    assert!(store.commit("pile", release(4, "x")).await.unwrap());
    assert!(take(store, "pile", bid(5, "")).await.abandoned.is_empty());
}

async fn a_holder_that_was_taken_over_cannot_commit(store: &dyn Store) {
    take(store, "fenced", bid(1, "old")).await;
    take(store, "fenced", forced(2, "new")).await;
    for renew in [None, Some(HOUR)] {
        assert!(
            !store
                .commit(
                    "fenced",
                    Commit {
                        renew,
                        ..release(1, "stale")
                    }
                )
                .await
                .unwrap()
        );
    }
    assert_eq!(store.peek("fenced").await.unwrap().notes, ["old", "new"]);
    assert!(store.commit("fenced", release(2, "fresh")).await.unwrap());
    assert!(!store.commit("fenced", release(1, "stale")).await.unwrap());
    assert_eq!(ledger(store, "fenced").await, "fresh");
}

async fn an_overdue_holder_commits_until_it_is_taken_over(store: &dyn Store) {
    take(
        store,
        "slow",
        Bid {
            term: BRIEF,
            ..bid(1, "")
        },
    )
    .await;
    until_overdue(store, "slow").await;
    assert!(store.commit("slow", release(1, "late")).await.unwrap());
    assert_eq!(ledger(store, "slow").await, "late");
}

async fn a_released_token_cannot_commit_again(store: &dyn Store) {
    take(store, "twice", bid(1, "")).await;
    assert!(store.commit("twice", release(1, "first")).await.unwrap());
    assert!(!store.commit("twice", release(1, "second")).await.unwrap());
    assert_eq!(ledger(store, "twice").await, "first");
}

async fn a_repeated_bid_gets_the_same_answer(store: &dyn Store) {
    put(store, "repeat", "kept").await;
    for bid in [bid(1, "a"), forced(2, "b")] {
        let first = take(store, "repeat", bid).await;
        assert_eq!(take(store, "repeat", bid).await, first);
    }
    assert_eq!(store.peek("repeat").await.unwrap().notes, ["a", "b"]);
}

async fn renewing_keeps_the_lease_and_only_the_holders_note(store: &dyn Store) {
    take(store, "renew", bid(1, "earlier")).await;
    take(
        store,
        "renew",
        Bid {
            term: BRIEF,
            ..forced(2, "own")
        },
    )
    .await;
    until_overdue(store, "renew").await;
    for ledger in ["", "halfway"] {
        let renew = Commit {
            renew: Some(HOUR),
            ..release(2, ledger)
        };
        assert!(store.commit("renew", renew).await.unwrap());
        assert_eq!(store.acquire("renew", bid(3, "")).await.unwrap(), None);
    }
    let grant = Grant {
        ledger: "halfway".into(),
        abandoned: vec!["own".into()],
        took_over: true,
    };
    assert_eq!(take(store, "renew", forced(4, "")).await, grant);
}

async fn an_empty_ledger_leaves_nothing(store: &dyn Store) {
    put(store, "erased", "x").await;
    put(store, "erased", "").await;
    assert_eq!(store.peek("erased").await.unwrap(), Snapshot::default());
}

async fn a_ledger_expires_when_asked_to(store: &dyn Store) {
    put_for(store, "reprieved", "x", Some(BRIEF)).await;
    put(store, "reprieved", "for good").await;
    put_for(store, "distant", "x", Some(Duration::MAX)).await;
    put_for(store, "instant", "x", Some(Duration::ZERO)).await;
    put(store, "brief", "for good").await;
    put_for(store, "brief", "x", Some(BRIEF)).await;
    eventually("the ledger to expire", async || {
        ledger(store, "brief").await.is_empty()
    })
    .await;
    assert_eq!(ledger(store, "instant").await, "");
    assert_eq!(ledger(store, "reprieved").await, "for good");
    assert_eq!(ledger(store, "distant").await, "x");
}

async fn a_lease_keeps_a_ledger_past_its_time(store: &dyn Store) {
    take(store, "held", bid(1, "first")).await;
    let renew = Commit {
        keep_for: Some(BRIEF),
        renew: Some(HOUR),
        ..release(1, "kept")
    };
    assert!(store.commit("held", renew).await.unwrap());
    take(store, "held", forced(2, "second")).await;
    put_for(store, "clock", "x", Some(BRIEF)).await;
    eventually("its time to pass", async || {
        ledger(store, "clock").await.is_empty()
    })
    .await;
    let held = store.peek("held").await.unwrap();
    assert_eq!((&held.ledger[..], held.notes.len()), (&b"kept"[..], 2));
}

async fn any_bytes_and_any_id_come_back_unchanged(store: &dyn Store) {
    let bytes: Vec<u8> = (0..=255).cycle().take(200_000).collect();
    for (id, token) in [("line\n", 0), ("{a} *é\0", u64::MAX), ("", 1 << 53)] {
        take(
            store,
            id,
            Bid {
                note: &bytes,
                ..bid(token, "")
            },
        )
        .await;
        assert!(!store.commit(id, release(token ^ 1, "")).await.unwrap());
        let commit = Commit {
            ledger: &bytes[1..],
            renew: Some(HOUR),
            ..release(token, "")
        };
        assert!(store.commit(id, commit).await.unwrap());
        let held = store.peek(id).await.unwrap();
        assert!(held.ledger == bytes[1..] && held.notes == [&bytes[..]]);
        assert!(scan(store).await[id] == bytes[1..]);
    }
}

async fn contending_holders_lose_no_update(store: &dyn Store) {
    let append = async |token| {
        let grant = loop {
            if let Some(grant) = store.acquire("contended", bid(token, "")).await.unwrap() {
                break grant;
            }
        };
        let ledger = &[&grant.ledger[..], b"+"].concat();
        assert!(
            store
                .commit(
                    "contended",
                    Commit {
                        ledger,
                        ..release(token, "")
                    }
                )
                .await
                .unwrap()
        );
    };
    join_all((0..32).map(append)).await;
    assert_eq!(ledger(store, "contended").await.len(), 32);
}

async fn a_scan_lists_every_ledger_and_no_bare_lease(store: &dyn Store) {
    let ids: Vec<_> = (0..2500).map(|n| format!("many-{n}")).collect();
    stream::iter(&ids)
        .for_each_concurrent(100, |id| put(store, id, id))
        .await;
    take(store, "many-7", bid(1, "note")).await;
    take(store, "many-bare", bid(1, "note")).await;
    let mut listed = scan(store).await;
    listed.retain(|id, _| id.starts_with("many-"));
    assert_eq!(listed.len(), ids.len());
    assert!(listed.iter().all(|(id, ledger)| ledger == id));
    assert!(
        !scan(store).await.contains_key("brief"),
        "an expired ledger is listed"
    );
}
