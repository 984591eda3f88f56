//! A lease and bytes for each session id. What the bytes mean is no business of a store's.
//!
//! A session has a *ledger*, which only the holder of its lease may replace. A bidder leaves a
//! *note* with the lease, and the note outlives the lease: whoever takes over is handed the notes
//! of every holder that never committed.

mod embedded;
mod layout;
mod redis;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;

pub use self::embedded::Embedded;
pub use self::redis::{Health, InvalidRedisUrl, Primary, Redis, RedisUrl};

/// Where leases and ledgers are kept.
///
/// The guard puts its own time limit on each call, and drops the future when that passes. A call
/// that was dropped, or that failed, may still take effect.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Takes the session's lease, or returns `None` while another holder's time is still running.
    ///
    /// The note is as durable as a commit by the time this returns. Repeating a bid that already
    /// holds the lease gives the same answer again.
    async fn acquire(&self, session: &str, bid: Bid<'_>) -> Result<Option<Grant>, Error>;

    /// Replaces the ledger and drops the notes of earlier holders.
    ///
    /// Returns `false`, having changed nothing, unless the token is the last one that was granted
    /// the lease and has not released it. A holder past its time can commit until it is taken over.
    async fn commit(&self, session: &str, commit: Commit<'_>) -> Result<bool, Error>;

    /// Shows a session without taking its lease.
    async fn peek(&self, session: &str) -> Result<Snapshot, Error>;

    /// Streams each session id with its ledger, in no order and possibly more than once.
    ///
    /// An error stands for a part of the store that could not be read; the rest still follows.
    fn scan(&self) -> BoxStream<'_, Result<(String, Bytes), Error>>;
}

/// A request for a session's lease.
#[derive(Clone, Copy, Debug)]
pub struct Bid<'a> {
    /// Names the holder. A token is granted a lease once and not used again.
    pub token: u64,
    /// How long others must wait, by the store's clock.
    pub term: Duration,
    /// Takes the lease even from a holder whose time is still running.
    pub force: bool,
    /// What the next holder must learn if this one never commits. Empty for nothing.
    pub note: &'a [u8],
}

/// What a new holder finds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grant {
    /// Empty if there is none.
    pub ledger: Bytes,
    /// The notes of earlier holders that never committed, oldest first.
    pub abandoned: Vec<Bytes>,
    /// Whether the lease was taken from a holder that had not released it.
    pub took_over: bool,
}

/// A holder's write.
#[derive(Clone, Copy, Debug)]
pub struct Commit<'a> {
    /// The token of the bid that was granted.
    pub token: u64,
    /// The new ledger. Releasing with an empty one leaves nothing of the session in the store.
    pub ledger: &'a [u8],
    /// How long to keep the ledger; `None` is for good. While a lease or a note stands, the whole
    /// session is kept for at least [`NOTE_LIFE`].
    pub keep_for: Option<Duration>,
    /// Keeps the lease, and the holder's own note, for this much longer; `None` releases both.
    pub renew: Option<Duration>,
}

/// How long a store keeps a note that nobody comes for.
pub const NOTE_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// A session as it stands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// Empty if there is none.
    pub ledger: Bytes,
    /// The time left to the lease's holder: zero once it is overdue, `None` if it is free.
    pub lease: Option<Duration>,
    /// The notes of the holder and of those before it that never committed, oldest first.
    pub notes: Vec<Bytes>,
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
