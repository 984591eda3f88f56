//! The store for any number of gateways: one key for each session, one script for each call.
//!
//! A script makes at most one write, so a server that is full or read-only changes nothing.

mod connection;
mod health;
mod link;
mod scan;
mod sentinel;
mod url;

use std::fmt;
use std::sync::LazyLock;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use redis::{Cmd, ErrorKind, FromRedisValue, ServerErrorKind};

use self::connection::Dialer;
pub use self::health::{Health, Primary};
use self::link::Links;
use self::url::Topology;
pub use self::url::{InvalidRedisUrl, RedisUrl};
use super::layout::{self, Session};
use super::{Bid, Commit, Error, Grant, Snapshot, Store};

const KEY_PREFIX: &str = "nameguard:";

static ACQUIRE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("acquire.lua")));
static RELEASE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("release.lua")));
static RENEW: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("renew.lua")));
static PEEK: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("peek.lua")));

struct Script {
    source: &'static str,
    digest: String,
}

impl Script {
    fn new(source: &'static str) -> Self {
        let digest = redis::Script::new(source).get_hash().to_owned();
        Self { source, digest }
    }
}

/// A [`Store`] on Redis 6.2 or later, or Valkey: one server, Sentinel or Cluster.
///
/// It connects when it is first used, and again whenever the server is lost or replaced.
///
/// A call is sent again if its connection drops. A commit whose first answer was lost that way
/// returns `false`, as the lease is no longer its own.
pub struct Redis {
    url: RedisUrl,
    links: Links,
}

impl Redis {
    /// Reads the certificates that the URL names, and does not connect.
    pub fn new(url: RedisUrl) -> Result<Self, Error> {
        let links = Links::new(Dialer::new(&url)?);
        Ok(Self { url, links })
    }

    async fn run<T: FromRedisValue>(
        &self,
        script: &Script,
        session: &str,
        args: &[&[u8]],
    ) -> Result<T, Error> {
        let key = [KEY_PREFIX, session].concat();
        let command = |verb: &str, script: &str| {
            let args_size: usize = args.iter().map(|arg| arg.len()).sum();
            let size = verb.len() + script.len() + 1 + key.len() + args_size;
            let mut command = Cmd::with_capacity(4 + args.len(), size);
            command.arg(verb).arg(script).arg("1").arg(&key).arg(args);
            command
        };
        match self.links.query(&command("EVALSHA", &script.digest)).await {
            // EVAL, unlike SCRIPT LOAD, goes to the very node that lacks the script.
            Err(error) if error.kind() == ErrorKind::Server(ServerErrorKind::NoScript) => {
                self.links.query(&command("EVAL", script.source)).await
            }
            answer => answer,
        }
        .map_err(|error| match (&self.url.topology, error.redirect_node()) {
            (Topology::Single, Some(_)) => {
                Error::new("the server is part of a cluster: name it with redis+cluster://")
            }
            _ => Error::new(error),
        })
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Redis").field(&self.url).finish()
    }
}

#[async_trait]
impl Store for Redis {
    async fn acquire(&self, session: &str, bid: Bid<'_>) -> Result<Option<Grant>, Error> {
        let (holder, terms) = (layout::holder(bid.token), layout::terms(bid.term, bid.note));
        let args: [&[u8]; 3] = [&holder, &terms, b"force"];
        let args = if bid.force { &args } else { &args[..2] };
        let found: Option<Bytes> = self.run(&ACQUIRE, session, args).await?;
        let found = found.map(Session::decode).transpose()?;
        Ok(found.map(|session| session.grant(bid.token)))
    }

    async fn commit(&self, session: &str, commit: Commit<'_>) -> Result<bool, Error> {
        let (holder, ledger) = (layout::holder(commit.token), layout::ledger(&commit));
        let instead: Option<Bytes> = match (commit.renew, commit.keep_for) {
            (Some(term), _) => {
                let life = layout::life(&commit).to_string();
                let term = layout::millis(term).to_string();
                let args: [&[u8]; 4] = [&holder, &ledger, life.as_bytes(), term.as_bytes()];
                self.run(&RENEW, session, &args).await?
            }
            (None, Some(time)) => {
                // Redis refuses an expiry of zero, and one that overflows its clock.
                let time = time.as_millis().clamp(1, 1 << 60).to_string();
                let args: [&[u8]; 3] = [&holder, &ledger, time.as_bytes()];
                self.run(&RELEASE, session, &args).await?
            }
            (None, None) => self.run(&RELEASE, session, &[&holder, &ledger]).await?,
        };
        layout::check_format(instead.as_deref().unwrap_or_default())?;
        Ok(instead.is_none())
    }

    async fn peek(&self, session: &str) -> Result<Snapshot, Error> {
        let (found, now) = self.run(&PEEK, session, &[]).await?;
        Ok(Session::decode(found)?.snapshot(now))
    }

    fn scan(&self) -> BoxStream<'_, Result<(String, Bytes), Error>> {
        scan::ledgers(&self.links)
    }
}
