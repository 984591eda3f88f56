//! A cluster of three shards, each a primary and a replica.

use std::ops::Range;

use super::security::Security;
use super::{Redis, host_list};
use crate::eventually;

const SHARDS: usize = 3;
const SLOTS: usize = 16384;

pub struct Cluster {
    /// Each starts as `[primary, replica]`.
    pub shards: Vec<[Redis; 2]>,
}

impl Cluster {
    pub async fn start() -> Self {
        Self::launch(None).await
    }

    /// With TLS throughout and an ACL user.
    pub async fn start_secured() -> Self {
        Self::launch(Some(&Security::new())).await
    }

    async fn launch(security: Option<&Security>) -> Self {
        let config = "cluster-enabled yes\ncluster-node-timeout 2000\n\
                      cluster-replica-validity-factor 0\nrepl-ping-replica-period 1";
        let mut cluster = Self { shards: Vec::new() };
        for shard in 0..SHARDS {
            let primary = Redis::launch(security, config, &[]).await;
            primary
                .take_slots(shard * SLOTS / SHARDS..(shard + 1) * SLOTS / SHARDS)
                .await;
            primary
                .run(&["CLUSTER", "SET-CONFIG-EPOCH", &(shard + 1).to_string()])
                .await;
            cluster
                .shards
                .push([primary, Redis::launch(security, config, &[]).await]);
        }
        for (met, node) in cluster.nodes().enumerate() {
            for other in cluster.nodes().take(met) {
                node.run(&["CLUSTER", "MEET", "127.0.0.1", &other.port().to_string()])
                    .await;
            }
        }
        for [primary, replica] in &cluster.shards {
            let id: String = primary.query(&["CLUSTER", "MYID"]).await;
            eventually("the replica to find its primary", async || {
                replica
                    .try_query::<()>(&["CLUSTER", "REPLICATE", &id])
                    .await
                    .is_ok()
            })
            .await;
        }
        for node in cluster.nodes() {
            node.wait_for_cluster().await;
        }
        cluster
    }

    /// What to give `--redis`.
    pub fn url(&self) -> String {
        let seeds = host_list(self.shards.iter().map(|[first, _]| first));
        self.shards[0][0].url_of("+cluster", &seeds)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Redis> {
        self.shards.iter().flatten()
    }

    /// Waits until every shard could fail over, and its replica holds all that was written.
    pub async fn settle(&self) {
        for [primary, replica] in &self.shards {
            replica.catch_up_with(primary).await;
        }
        for node in self.nodes() {
            eventually("every node to know every replica", async || {
                let nodes: String = node.query(&["CLUSTER", "NODES"]).await;
                nodes.matches("slave").count() == SHARDS
            })
            .await;
        }
    }

    /// Waits until the shard's replica has become its primary.
    pub async fn wait_for_promotion(&self, shard: usize) {
        eventually("the replica to be promoted", async || {
            self.shards[shard][1].info("replication", "role").await == "master"
        })
        .await;
    }
}

impl Redis {
    /// A whole cluster in one server, as hosted services offer it.
    pub async fn start_as_only_shard() -> Self {
        let server = Self::launch(None, "cluster-enabled yes", &[]).await;
        server.take_slots(0..SLOTS).await;
        server.wait_for_cluster().await;
        server
    }

    async fn take_slots(&self, slots: Range<usize>) {
        let slots: Vec<_> = slots.map(|slot| slot.to_string()).collect();
        let mut command = vec!["CLUSTER", "ADDSLOTS"];
        command.extend(slots.iter().map(String::as_str));
        self.run(&command).await;
    }

    async fn wait_for_cluster(&self) {
        eventually("the cluster to come up", async || {
            let info: String = self.query(&["CLUSTER", "INFO"]).await;
            info.contains("cluster_state:ok")
        })
        .await;
    }
}
