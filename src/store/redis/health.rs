//! What each primary says about its own settings.

use futures_util::future::join_all;
use redis::{InfoDict, RedisResult};

use super::Redis;
use super::link::primaries;
use super::url::Host;
use crate::store::Error;

/// A server's settings, less those that the user may not see.
pub(crate) struct Health {
    pub(crate) info: InfoDict,
    pub(crate) appendfsync: Option<String>,
    /// The schedule of snapshots.
    pub(crate) save: Option<String>,
}

impl Redis {
    /// The address of each server that takes writes, with its settings.
    pub(crate) async fn primaries(&self) -> Result<Vec<(String, Result<Health, Error>)>, Error> {
        let explain = |error| self.links.dialer.explain(error);
        let hosts = primaries(&self.links.dialer).await?;
        let ask = async |host: &Host| (host.to_string(), self.health(host).await.map_err(explain));
        Ok(join_all(hosts.iter().map(ask)).await)
    }

    async fn health(&self, host: &Host) -> RedisResult<Health> {
        let mut node = self.links.dialer.node(host).await?;
        let info = unless_forbidden(redis::cmd("INFO").query_async(&mut node).await)?;
        let mut setting = async |name: &str| {
            let mut get = redis::cmd("CONFIG");
            let pair = get.arg(("GET", name)).query_async(&mut node).await;
            unless_forbidden::<Vec<String>>(pair).map(|pair| pair?.pop())
        };
        Ok(Health {
            info: info.unwrap_or_else(|| InfoDict::new("")),
            appendfsync: setting("appendfsync").await?,
            save: setting("save").await?,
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
