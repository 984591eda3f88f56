use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use nameguard::store::{Bid, Commit, Grant, Redis, Store};
pub(crate) use testkit::eventually;

pub(crate) const HOUR: Duration = Duration::from_secs(60 * 60);

pub(crate) fn connect(url: &str) -> Redis {
    Redis::new(url.parse().unwrap()).unwrap()
}

/// A bid that does not run out during a test.
pub(crate) fn bid(token: u64, note: &str) -> Bid<'_> {
    Bid {
        token,
        term: HOUR,
        force: false,
        note: note.as_bytes(),
    }
}

pub(crate) fn forced(token: u64, note: &str) -> Bid<'_> {
    Bid {
        force: true,
        ..bid(token, note)
    }
}

/// A commit that releases the lease and keeps the ledger for good.
pub(crate) fn release(token: u64, ledger: &str) -> Commit<'_> {
    Commit {
        token,
        ledger: ledger.as_bytes(),
        keep_for: None,
        renew: None,
    }
}

pub(crate) async fn take(store: &dyn Store, session: &str, bid: Bid<'_>) -> Grant {
    store
        .acquire(session, bid)
        .await
        .unwrap()
        .expect("the lease is another's")
}

pub(crate) async fn put(store: &dyn Store, session: &str, ledger: &str) {
    put_for(store, session, ledger, None).await;
}

pub(crate) async fn put_for(
    store: &dyn Store,
    session: &str,
    ledger: &str,
    keep_for: Option<Duration>,
) {
    let token = fastrand::u64(..);
    take(store, session, bid(token, "")).await;
    assert!(
        store
            .commit(
                session,
                Commit {
                    keep_for,
                    ..release(token, ledger)
                }
            )
            .await
            .unwrap()
    );
}

/// Writes as the guard does: it waits a second for the store, and no longer.
pub(crate) async fn try_put(store: &dyn Store, session: &str, ledger: &str) -> bool {
    let token = fastrand::u64(..);
    let write = async {
        store.acquire(session, forced(token, "")).await?;
        store.commit(session, release(token, ledger)).await
    };
    matches!(
        tokio::time::timeout(Duration::from_secs(1), write).await,
        Ok(Ok(true))
    )
}

pub(crate) async fn ledger(store: &dyn Store, session: &str) -> Bytes {
    store.peek(session).await.unwrap().ledger
}

pub(crate) async fn scan(store: &dyn Store) -> BTreeMap<String, Bytes> {
    store.scan().try_collect().await.unwrap()
}

pub(crate) async fn recovers(store: &dyn Store, session: &str) {
    eventually("the store to take writes", async || {
        try_put(store, session, "back").await
    })
    .await;
}
