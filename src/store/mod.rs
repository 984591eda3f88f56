//! Bytes for each session id. What they mean is no business of a store's.

#[cfg(feature = "embedded")]
mod embedded;
#[cfg(feature = "redis")]
mod redis;

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;

#[cfg(feature = "embedded")]
pub use self::embedded::Embedded;
#[cfg(feature = "cli")]
pub(crate) use self::redis::Health;
#[cfg(feature = "redis")]
pub use self::redis::{InvalidRedisUrl, Redis, RedisUrl};

/// Where each session's journal is kept.
///
/// The guard puts its own time limit on each call, and drops the future when that passes. A call
/// that was dropped, or that failed, may still take effect.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Reads a session. It sees every `replace` that has returned.
    async fn load(&self, session: &str) -> Result<Snapshot, Error>;

    /// Compares and sets in one step. Returns `None` once the change is stored, or what is there
    /// instead, with nothing changed, if the bytes are not the expected ones.
    ///
    /// A store may send a call twice when its connection drops. If the first was applied, the
    /// answer is then the change's own bytes.
    async fn replace(&self, session: &str, change: Change<'_>) -> Result<Option<Snapshot>, Error>;

    /// Like [`replace`](Self::replace), for a change that erases data. A store that is full
    /// should take it all the same, because that is how an operator makes room.
    async fn shrink(&self, session: &str, change: Change<'_>) -> Result<Option<Snapshot>, Error> {
        self.replace(session, change).await
    }

    /// Streams each session id with its bytes, in no order and possibly more than once.
    ///
    /// An error stands for a part of the store that could not be read; the rest still follows.
    fn scan(&self) -> BoxStream<'_, Result<(String, Bytes), Error>>;

    /// Why the store will not work again without an operator, if it knows that.
    ///
    /// It answers at once, so a liveness probe can ask. An outage that may end is not damage.
    fn damage(&self) -> Option<Error> {
        None
    }
}

/// A session as it stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// Empty if there are none.
    pub bytes: Bytes,
    /// The store's clock, to the microsecond.
    pub now: SystemTime,
}

/// A write that depends on what is stored.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    /// How the stored bytes must start. Empty means that there must be none.
    pub expected: &'a [u8],
    /// The new bytes. Empty erases the session.
    pub bytes: &'a [u8],
    /// How long to keep them; `None` is for good.
    pub keep_for: Option<Duration>,
}

/// The store could not be reached, or would not do as asked. The text never holds a password.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(tower::BoxError);

impl Error {
    /// Wraps the cause.
    pub fn new(cause: impl Into<tower::BoxError>) -> Self {
        Self(cause.into())
    }
}
