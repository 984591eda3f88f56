use std::time::Duration;

use nameguard::store::{Change, Error, Redis, Store};
pub(crate) use testkit::eventually;

pub(crate) use crate::contract::*;

pub(crate) const HOUR: Duration = Duration::from_secs(60 * 60);

pub(crate) fn connect(url: &str) -> Redis {
    try_connect(url).unwrap()
}

pub(crate) fn try_connect(url: &str) -> Result<Redis, Error> {
    #[expect(deprecated, reason = "ring lacks only post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Redis::new(url.parse().unwrap())
}

/// Writes as the guard does: it waits a second for the store, and no longer.
pub(crate) async fn try_put(store: &dyn Store, session: &str, bytes: &str) -> bool {
    let write = async {
        let change = Change {
            expected: &store.load(session).await?.bytes,
            ..change("", bytes)
        };
        store.replace(session, change).await
    };
    let answer = tokio::time::timeout(Duration::from_secs(1), write).await;
    matches!(answer, Ok(Ok(None)))
}

pub(crate) async fn recovers(store: &dyn Store, session: &str) {
    eventually("the store to take writes", async || {
        try_put(store, session, "back").await
    })
    .await;
}
