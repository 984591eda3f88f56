//! What every store promises. It stands alone, so that the simulation can hold its fake to it.
//!
//! Each behaviour uses sessions of its own, so one deployment serves all.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use nameguard::store::{Change, Store};
use testkit::eventually;

const BRIEF: Duration = Duration::from_millis(20);

pub(crate) async fn keeps_the_contract(store: &dyn Store) {
    an_unknown_session_is_empty(store).await;
    a_change_needs_the_start_that_it_expects(store).await;
    a_repeated_change_is_shown_its_own_bytes(store).await;
    empty_bytes_erase_the_session(store).await;
    shrinking_is_a_change_like_any_other(store).await;
    bytes_expire_when_asked_to(store).await;
    the_clock_runs_on(store).await;
    any_bytes_and_any_id_come_back_unchanged(store).await;
    contending_writers_lose_no_update(store).await;
    a_scan_lists_every_session_that_is_kept(store).await;
    assert!(store.damage().is_none());
}

/// A change that is kept for good.
pub(crate) fn change<'a>(expected: &'a str, bytes: &'a str) -> Change<'a> {
    Change {
        expected: expected.as_bytes(),
        bytes: bytes.as_bytes(),
        keep_for: None,
    }
}

/// Returns what was there instead, if the change was not made.
pub(crate) async fn replace(store: &dyn Store, id: &str, change: Change<'_>) -> Option<Bytes> {
    let instead = store.replace(id, change).await.unwrap();
    instead.map(|instead| instead.bytes)
}

pub(crate) async fn load(store: &dyn Store, id: &str) -> Bytes {
    store.load(id).await.unwrap().bytes
}

pub(crate) async fn put(store: &dyn Store, id: &str, bytes: &str) {
    put_for(store, id, bytes, None).await;
}

pub(crate) async fn put_for(store: &dyn Store, id: &str, bytes: &str, keep_for: Option<Duration>) {
    let change = Change {
        expected: &load(store, id).await,
        bytes: bytes.as_bytes(),
        keep_for,
    };
    assert_eq!(replace(store, id, change).await, None);
}

pub(crate) async fn scan(store: &dyn Store) -> BTreeMap<String, Bytes> {
    store.scan().try_collect().await.unwrap()
}

async fn an_unknown_session_is_empty(store: &dyn Store) {
    let instead = replace(store, "unknown", change("x", "y")).await;
    assert_eq!(instead.unwrap(), "");
    assert_eq!(load(store, "unknown").await, "");
}

async fn a_change_needs_the_start_that_it_expects(store: &dyn Store) {
    put(store, "start", "first").await;
    for wrong in ["", "irst", "firsT", "first and more", "F"] {
        for bytes in ["other", ""] {
            let instead = replace(store, "start", change(wrong, bytes)).await;
            assert_eq!(instead.unwrap(), "first", "expecting {wrong:?}");
        }
    }
    for (start, bytes) in [("f", "second"), ("sec", "third"), ("third", "4")] {
        assert_eq!(replace(store, "start", change(start, bytes)).await, None);
        assert_eq!(load(store, "start").await, bytes);
    }
}

async fn a_repeated_change_is_shown_its_own_bytes(store: &dyn Store) {
    for change in [change("", "one"), change("one", "two")] {
        assert_eq!(replace(store, "twice", change).await, None);
        assert_eq!(replace(store, "twice", change).await.unwrap(), change.bytes);
    }
}

async fn empty_bytes_erase_the_session(store: &dyn Store) {
    put(store, "erased", "x").await;
    for expected in ["x", ""] {
        assert_eq!(replace(store, "erased", change(expected, "")).await, None);
        assert_eq!(load(store, "erased").await, "");
    }
    assert!(!scan(store).await.contains_key("erased"));
}

async fn shrinking_is_a_change_like_any_other(store: &dyn Store) {
    put(store, "shrunk", "first").await;
    let instead = store.shrink("shrunk", change("x", "y")).await.unwrap();
    assert_eq!(instead.unwrap().bytes, "first");
    for (start, bytes) in [("first", "y"), ("y", "")] {
        let instead = store.shrink("shrunk", change(start, bytes)).await;
        assert_eq!(instead.unwrap(), None);
        assert_eq!(load(store, "shrunk").await, bytes);
    }
}

async fn bytes_expire_when_asked_to(store: &dyn Store) {
    put_for(store, "reprieved", "x", Some(Duration::from_secs(3600))).await;
    put(store, "reprieved", "for good").await;
    put_for(store, "distant", "x", Some(Duration::MAX)).await;
    put_for(store, "instant", "x", Some(Duration::ZERO)).await;
    put(store, "brief", "for good").await;
    put_for(store, "brief", "x", Some(BRIEF)).await;
    eventually("the bytes to expire", async || {
        load(store, "brief").await.is_empty()
    })
    .await;
    assert_eq!(load(store, "reprieved").await, "for good");
    assert_eq!(load(store, "distant").await, "x");
    assert!(!scan(store).await.contains_key("brief"));
    assert_eq!(replace(store, "instant", change("", "new")).await, None);
}

async fn the_clock_runs_on(store: &dyn Store) {
    let before = store.load("clock").await.unwrap().now;
    tokio::time::sleep(BRIEF).await;
    let refused = store.replace("clock", change("x", "y")).await.unwrap();
    let passed = refused.unwrap().now.duration_since(before).unwrap();
    assert!(
        passed >= BRIEF / 2 && passed < BRIEF * 100_000,
        "{passed:?}"
    );
}

async fn any_bytes_and_any_id_come_back_unchanged(store: &dyn Store) {
    let bytes: Vec<u8> = (0..=255).cycle().take(200_000).collect();
    for id in ["line\n", "{a} *é\0", ""] {
        for (expected, bytes) in [(&[][..], &bytes[..]), (&bytes[..300], &bytes[1..])] {
            let change = Change {
                expected,
                bytes,
                keep_for: None,
            };
            assert_eq!(replace(store, id, change).await, None);
            assert!(load(store, id).await == bytes);
        }
        assert!(scan(store).await[id] == bytes[1..]);
    }
}

async fn contending_writers_lose_no_update(store: &dyn Store) {
    let count_up = async |_| {
        let mut found = Some(Bytes::new());
        while let Some(bytes) = found {
            let expected = str::from_utf8(&bytes).unwrap();
            let next = format!("{:02}", expected.parse().unwrap_or(0) + 1);
            found = replace(store, "contended", change(expected, &next)).await;
        }
    };
    join_all((0..32).map(count_up)).await;
    assert_eq!(load(store, "contended").await, "32");
}

async fn a_scan_lists_every_session_that_is_kept(store: &dyn Store) {
    let ids: Vec<_> = (0..2500).map(|n| format!("many-{n}")).collect();
    stream::iter(&ids)
        .for_each_concurrent(100, |id| put(store, id, id))
        .await;
    let mut listed = scan(store).await;
    listed.retain(|id, _| id.starts_with("many-"));
    assert_eq!(listed.len(), ids.len());
    assert!(listed.iter().all(|(id, bytes)| bytes == id));
}
