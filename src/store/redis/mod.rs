//! The store for any number of gateways: one key for each session, one round trip for each call.
//!
//! A server that is full or read-only refuses the script's first write, so nothing is half done.

mod connection;
#[cfg(feature = "cli")]
mod health;
mod link;
mod scan;
mod sentinel;
mod tls;
mod url;

use std::fmt;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use redis::{Cmd, ErrorKind, Pipeline, Script, ServerErrorKind};

use self::connection::{Dialer, Request};
#[cfg(feature = "cli")]
pub(crate) use self::health::Health;
use self::link::Links;
pub use self::url::{InvalidRedisUrl, RedisUrl};
use super::{Change, Error, Snapshot, Store};

const KEY_PREFIX: &str = "nameguard:";

const REPLACE: &str = include_str!("replace.lua");
static REPLACE_DIGEST: LazyLock<Script> = LazyLock::new(|| Script::new(REPLACE));

/// A [`Store`] on Redis 6.2 or later, or Valkey: one server, Sentinel or Cluster.
///
/// It connects when it is first used, and again whenever the server is lost or replaced.
pub struct Redis {
    links: Links,
}

impl Redis {
    /// Reads the certificates that the URL names, and does not connect.
    ///
    /// For a `rediss` URL the program must have installed a rustls `CryptoProvider`.
    ///
    /// ```
    /// # use nameguard::store::{Redis, RedisUrl};
    /// let url: RedisUrl = "rediss://redis:6379".parse()?;
    /// assert!(Redis::new(url.clone()).is_err());
    ///
    /// # #[expect(deprecated)]
    /// let provider = rustls::crypto::ring::default_provider();
    /// provider.install_default().expect("none is installed yet");
    /// Redis::new(url)?;
    /// # Ok::<_, tower::BoxError>(())
    /// ```
    pub fn new(url: RedisUrl) -> Result<Self, Error> {
        let links = Links::new(Dialer::new(&url)?);
        Ok(Self { links })
    }

    async fn compare_and_set(
        &self,
        session: &str,
        change: Change<'_>,
        when_full: WhenFull,
    ) -> Result<Option<Snapshot>, Error> {
        let key = [KEY_PREFIX, session].concat();
        let last = change.expected.len() as isize - 1;
        // Redis refuses an expiry of zero, and one that overflows its clock.
        let millis = |time: Duration| time.as_millis().clamp(1, 1 << 60) as u64;
        let request = |verb: &str, script: &str| {
            let size = script.len() + key.len() + change.expected.len() + change.bytes.len();
            let mut command = Cmd::with_capacity(9, size + 32);
            command.arg((verb, script, 1, &key, change.expected, last, change.bytes));
            command.arg(change.keep_for.map_or(0, millis));
            command.arg((when_full == WhenFull::Write).then_some("even if full"));
            Request::One(command)
        };
        let digest = REPLACE_DIGEST.get_hash();
        let instead: Option<_> = match self.links.query(&request("EVALSHA", digest)).await {
            // EVAL, unlike SCRIPT LOAD, goes to the very node that lacks the script.
            Err(error) if error.kind() == ErrorKind::Server(ServerErrorKind::NoScript) => {
                self.links.query(&request("EVAL", REPLACE)).await
            }
            answer => answer,
        }
        .map_err(|error| self.links.dialer.explain(error))?;
        Ok(instead.map(snapshot))
    }
}

/// What becomes of a change while the server is at its `maxmemory`.
#[derive(Clone, Copy, PartialEq)]
enum WhenFull {
    Refuse,
    Write,
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Redis")
            .field(&self.links.dialer.url)
            .finish()
    }
}

#[async_trait]
impl Store for Redis {
    async fn load(&self, session: &str) -> Result<Snapshot, Error> {
        // A script would cost Redis more than these two together.
        let mut commands = Pipeline::with_capacity(2);
        commands.get([KEY_PREFIX, session].concat()).cmd("TIME");
        let found = self.links.query(&Request::Several(commands)).await;
        let found = found.map_err(|error| self.links.dialer.explain(error))?;
        Ok(snapshot(found))
    }

    async fn replace(&self, session: &str, change: Change<'_>) -> Result<Option<Snapshot>, Error> {
        self.compare_and_set(session, change, WhenFull::Refuse)
            .await
    }

    async fn shrink(&self, session: &str, change: Change<'_>) -> Result<Option<Snapshot>, Error> {
        self.compare_and_set(session, change, WhenFull::Write).await
    }

    fn scan(&self) -> BoxStream<'_, Result<(String, Bytes), Error>> {
        scan::sessions(&self.links)
    }
}

fn snapshot((bytes, (seconds, micros)): (Option<Bytes>, (u64, u64))) -> Snapshot {
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds) + Duration::from_micros(micros);
    let bytes = bytes.unwrap_or_default();
    Snapshot { bytes, now }
}
