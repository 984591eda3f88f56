//! What each primary says about its own settings.

use futures_util::future::join_all;
use redis::{InfoDict, RedisResult};

use super::Redis;
use super::link::primaries;
use super::url::Host;
use crate::store::Error;

/// A server that takes writes.
pub(crate) struct Primary {
    /// Its `host:port`.
    pub address: String,
    /// An error if it could not be reached, or turned the credentials away.
    pub health: Result<Health, Error>,
}

/// A server's settings. Each is `None` where the user may not run `INFO` or `CONFIG GET`.
pub(crate) struct Health {
    /// The version of Redis that it is, or is compatible with.
    pub version: Option<String>,
    /// Whether it is in fact a replica, which takes no writes.
    pub replica: Option<bool>,
    /// Whether it is a node of a cluster.
    pub cluster: Option<bool>,
    /// Whether it keeps an append-only file.
    pub append_only: Option<bool>,
    /// Its `appendfsync`: `always`, `everysec` or `no`.
    pub append_fsync: Option<String>,
    /// Whether it saves snapshots on a schedule.
    pub snapshots: Option<bool>,
    /// Its `maxmemory-policy`.
    pub eviction_policy: Option<String>,
}

impl Redis {
    /// Finds every primary and asks for its settings.
    pub(crate) async fn primaries(&self) -> Result<Vec<Primary>, Error> {
        let explain = |error| self.links.dialer.explain(error);
        let hosts = primaries(&self.links.dialer).await.map_err(explain)?;
        let primaries = hosts.iter().map(async |host| Primary {
            address: host.to_string(),
            health: self.health(host).await.map_err(explain),
        });
        Ok(join_all(primaries).await)
    }

    async fn health(&self, host: &Host) -> RedisResult<Health> {
        let mut node = self.links.dialer.node(host).await?;
        let info = unless_forbidden(redis::cmd("INFO").query_async(&mut node).await)?;
        let info = info.unwrap_or_else(|| InfoDict::new(""));
        let mut setting = async |name: &str| {
            let pair = redis::cmd("CONFIG")
                .arg("GET")
                .arg(name)
                .query_async(&mut node)
                .await;
            unless_forbidden::<Vec<String>>(pair).map(|pair| pair?.pop())
        };
        Ok(Health {
            version: info.get("redis_version"),
            replica: info.get("role").map(|role: String| role != "master"),
            cluster: info.get("cluster_enabled"),
            append_only: info.get("aof_enabled"),
            append_fsync: setting("appendfsync").await?,
            snapshots: setting("save").await?.map(|schedule| !schedule.is_empty()),
            eviction_policy: info.get("maxmemory_policy"),
        })
    }
}

/// An ACL answers `NOPERM`, and a hosted Redis that has removed the command answers `ERR`.
fn unless_forbidden<T>(answer: RedisResult<T>) -> RedisResult<Option<T>> {
    match answer {
        Err(error) if matches!(error.code(), Some("NOPERM" | "ERR")) => Ok(None),
        answer => answer.map(Some),
    }
}
