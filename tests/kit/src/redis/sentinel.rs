//! A primary and a replica, watched by three sentinels.

use std::collections::HashMap;

use super::security::{ADMIN_PASSWORD, Security};
use super::{Redis, host_list};
use crate::eventually;

const SERVICE: &str = "names";

pub struct Sentinel {
    pub servers: [Redis; 2],
    pub sentinels: Vec<Redis>,
    security: Option<Security>,
}

impl Sentinel {
    pub async fn start() -> Self {
        Self::launch(None).await
    }

    /// With TLS throughout, an ACL user on the servers and a password on the sentinels.
    pub async fn start_secured() -> Self {
        Self::launch(Some(&Security::new())).await
    }

    async fn launch(security: Option<&Security>) -> Self {
        let primary = Redis::launch(security, "", &[]).await;
        let port = primary.port();
        let replica = Redis::launch(security, &format!("replicaof 127.0.0.1 {port}"), &[]).await;
        replica.catch_up_with(&primary).await;

        let mut config = format!(
            "sentinel monitor {SERVICE} 127.0.0.1 {port} 2\n\
             sentinel down-after-milliseconds {SERVICE} 2000\n\
             sentinel failover-timeout {SERVICE} 4000\n"
        );
        if security.is_some() {
            config += &format!("sentinel auth-pass {SERVICE} {ADMIN_PASSWORD}");
        }
        let mut sentinels = Vec::new();
        for _ in 0..3 {
            sentinels.push(Redis::launch(security, &config, &["--sentinel"]).await);
        }
        Self {
            servers: [primary, replica],
            sentinels,
            security: security.cloned(),
        }
    }

    /// What to give `--redis`.
    pub fn url(&self) -> String {
        let rest = format!("{}/{SERVICE}", host_list(&self.sentinels));
        let url = self.servers[0].url_of("+sentinel", &rest);
        if self.security.is_some() {
            format!("{url}&sentinel_password={ADMIN_PASSWORD}")
        } else {
            url
        }
    }

    pub async fn primary(&self) -> &Redis {
        let port = self.view(self.running().next().unwrap(), "port").await;
        self.servers
            .iter()
            .find(|server| server.port().to_string() == port)
            .unwrap()
    }

    /// Waits until the sentinels could fail over, and the replica holds all that was written.
    pub async fn settle(&self) {
        for sentinel in self.running() {
            eventually(
                "the sentinels to find each other and the replica",
                async || {
                    self.view(sentinel, "num-other-sentinels").await == "2"
                        && self.view(sentinel, "num-slaves").await == "1"
                },
            )
            .await;
        }
        let primary = self.primary().await;
        self.other_than(primary).catch_up_with(primary).await;
    }

    /// Promotes the replica while the primary still runs, and does not wait.
    pub async fn begin_failover(&self) {
        let sentinel = self.running().next().unwrap();
        eventually("a sentinel to start a failover", async || {
            sentinel
                .try_query::<()>(&["SENTINEL", "FAILOVER", SERVICE])
                .await
                .is_ok()
        })
        .await;
    }

    /// Waits until every sentinel names the other server, and returns that.
    pub async fn successor_of(&self, old: &Redis) -> &Redis {
        let new = self.other_than(old);
        for sentinel in self.running() {
            eventually("the replica to be promoted", async || {
                self.view(sentinel, "port").await == new.port().to_string()
            })
            .await;
        }
        new
    }

    /// A primary that takes the same users, and is no part of the deployment.
    pub async fn start_stranger(&self) -> Redis {
        Redis::launch(self.security.as_ref(), "", &[]).await
    }

    /// Makes one sentinel name this server. It gets a quorum that it cannot reach, so it stays so.
    pub async fn point(&self, sentinel: &Redis, server: &Redis) {
        let port = server.port().to_string();
        sentinel.run(&["SENTINEL", "REMOVE", SERVICE]).await;
        let monitor = ["SENTINEL", "MONITOR", SERVICE, "127.0.0.1", &port, "9"];
        sentinel.run(&monitor).await;
    }

    pub fn other_than(&self, one: &Redis) -> &Redis {
        self.servers
            .iter()
            .find(|server| server.port() != one.port())
            .unwrap()
    }

    fn running(&self) -> impl Iterator<Item = &Redis> {
        self.sentinels
            .iter()
            .filter(|sentinel| sentinel.is_running())
    }

    async fn view(&self, sentinel: &Redis, field: &str) -> String {
        let view: HashMap<String, String> = sentinel.query(&["SENTINEL", "MASTER", SERVICE]).await;
        view[field].clone()
    }
}
