//! Sentinel and Cluster, while their servers fail.

use futures_util::StreamExt;
use nameguard::store::Store;
use testkit::redis::{Cluster, Redis, Sentinel};

use crate::support::*;

async fn holds(server: &Redis, id: &str) -> bool {
    let keys: Vec<String> = server.query(&["KEYS", &format!("nameguard:{id}")]).await;
    !keys.is_empty()
}

#[tokio::test]
async fn sentinel_replaces_a_frozen_primary_while_a_sentinel_is_dead() {
    let deployment = Sentinel::start().await;
    let store = connect(&deployment.url());
    put(&store, "s", "kept").await;
    deployment.settle().await;
    deployment.sentinels[0].kill().await;
    deployment.primary().await.freeze();

    recovers(&store, "other").await;
    assert_eq!(load(&store, "s").await, "kept");
}

#[tokio::test]
async fn the_store_leaves_a_replaced_primary_that_still_takes_writes() {
    let deployment = Sentinel::start_secured().await;
    let store = connect(&deployment.url());
    put(&store, "s", "kept").await;
    deployment.settle().await;
    let old = deployment.primary().await;
    // Without these, Sentinel cannot demote it or drop its clients.
    old.run(&[
        "ACL",
        "SETUSER",
        "default",
        "-slaveof",
        "-replicaof",
        "-client",
    ])
    .await;
    deployment.begin_failover().await;
    let new = deployment.successor_of(old).await;

    eventually("writes to reach the new primary", async || {
        try_put(&store, "after", "x").await && holds(new, "after").await
    })
    .await;
    assert_eq!(old.info("replication", "role").await, "master");
    assert!(scan(&store).await.contains_key("after"));
}

#[tokio::test]
async fn a_planned_failover_loses_at_most_the_write_that_is_under_way() {
    let deployment = Sentinel::start().await;
    let user = "ACL SETUSER gateway on >password resetchannels \
                +sentinel|get-master-addr-by-name +subscribe &+selected-slave";
    for sentinel in &deployment.sentinels {
        sentinel.run(&user.split(' ').collect::<Vec<_>>()).await;
    }
    let store =
        connect(&(deployment.url() + "?sentinel_username=gateway&sentinel_password=password"));
    put(&store, "s", "kept").await;
    deployment.settle().await;
    let old = deployment.primary().await;
    let new = deployment.other_than(old);

    let mut written = Vec::new();
    let write_until_moved = eventually("writes to reach the new primary", async || {
        let id = format!("s{}", written.len());
        put(&store, &id, "x").await;
        // Redis replicates asynchronously, and what a lagging replica lacks is not the store's loss.
        let is_promoted = async || new.info("replication", "role").await == "master";
        let is_settled = async || holds(new, &id).await || is_promoted().await;
        eventually("the replica to have it, or be promoted", is_settled).await;
        written.push(id);
        new.calls("get").await > 0
    });
    tokio::join!(write_until_moved, deployment.begin_failover());
    deployment.successor_of(old).await;
    let kept = scan(&store).await;
    written.retain(|id| !kept.contains_key(id));
    assert!(written.len() <= 1, "lost {written:?}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_kernel_probes_a_silent_subscription_to_a_sentinel() {
    let deployment = Sentinel::start().await;
    let store = connect(&deployment.url());
    put(&store, "s", "kept").await;
    let sentinel = &deployment.sentinels[0];

    eventually("a subscriber with a keep-alive timer", async || {
        let clients: String = sentinel.query(&["CLIENT", "LIST", "TYPE", "pubsub"]).await;
        let mut fields = clients.split(' ');
        let Some(port) = fields.find_map(|it| it.strip_prefix("addr=127.0.0.1:")) else {
            return false;
        };
        let port: u16 = port.parse().unwrap();
        let ends = format!(":{port:04X} 0100007F:{:04X} ", sentinel.port());
        let sockets = std::fs::read_to_string("/proc/net/tcp").unwrap();
        // Timer 2 is the keep-alive.
        (sockets.lines()).any(|it| it.contains(&ends) && it.contains(" 02:"))
    })
    .await;
}

#[tokio::test]
async fn a_sentinel_that_names_the_wrong_server_is_outvoted() {
    let deployment = Sentinel::start_secured().await;
    let primary = deployment.primary().await;
    let (dead, stranger) = (Redis::start().await, deployment.start_stranger().await);
    dead.kill().await;
    for wrong in [&dead, deployment.other_than(primary), &stranger] {
        for sentinel in &deployment.sentinels {
            deployment.point(sentinel, wrong).await;
            let id = format!("{}-{}", wrong.port(), sentinel.port());
            put(&connect(&deployment.url()), &id, "x").await;
            assert!(holds(primary, &id).await);
            deployment.point(sentinel, primary).await;
        }
    }
}

#[tokio::test]
async fn one_right_sentinel_is_enough_beside_a_wrong_and_a_frozen_one() {
    let deployment = Sentinel::start().await;
    let replica = deployment.other_than(deployment.primary().await);
    deployment.point(&deployment.sentinels[0], replica).await;
    deployment.sentinels[1].freeze();
    put(&connect(&deployment.url()), "s", "x").await;
}

#[tokio::test]
async fn a_user_on_the_sentinels_needs_one_command() {
    let deployment = Sentinel::start().await;
    for sentinel in &deployment.sentinels {
        let right = "+sentinel|get-master-addr-by-name";
        sentinel
            .run(&["ACL", "SETUSER", "finder", "on", ">right", right])
            .await;
    }
    let url = |password| {
        format!(
            "{}?sentinel_username=finder&sentinel_password={password}",
            deployment.url()
        )
    };
    put(&connect(&url("right")), "s", "x").await;
    let error = connect(&url("wrong"))
        .load("s")
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("no sentinel") && error.contains("password"),
        "{error}"
    );
}

#[tokio::test]
async fn a_service_that_sentinel_does_not_know_is_named() {
    let deployment = Sentinel::start().await;
    let error = connect(&format!("{}-typo", deployment.url()))
        .load("s")
        .await
        .unwrap_err();
    assert!(error.to_string().contains("no such service"), "{error}");
    assert!(error.to_string().contains("names-typo"), "{error}");
}

#[tokio::test]
async fn a_cluster_replaces_a_killed_primary_and_then_a_frozen_one() {
    let cluster = Cluster::start().await;
    let store = connect(&cluster.url());
    let ids: Vec<_> = (0..30).map(|n| format!("s{n}")).collect();
    for id in &ids {
        put(&store, id, id).await;
    }
    cluster.settle().await;

    for shard in [0, 1] {
        match shard {
            0 => cluster.shards[shard][0].kill().await,
            _ => cluster.shards[shard][0].freeze(),
        }
        for id in &ids {
            recovers(&store, &format!("{shard}-{id}")).await;
        }
        for id in &ids {
            eventually("the session to be back", async || {
                store.load(id).await.is_ok()
            })
            .await;
            assert_eq!(load(&store, id).await, id);
        }
    }
    assert_eq!(scan(&store).await.len(), 3 * ids.len());
}

#[tokio::test]
async fn a_cluster_that_has_lost_a_shard_serves_and_scans_the_rest() {
    let cluster = Cluster::start().await;
    let store = connect(&cluster.url());
    for n in 0..30 {
        put(&store, &format!("s{n}"), "x").await;
    }
    for node in cluster.nodes() {
        node.run(&["CONFIG", "SET", "cluster-require-full-coverage", "no"])
            .await;
    }
    let [primary, replica] = &cluster.shards[1];
    let lost: usize = primary.query(&["DBSIZE"]).await;
    replica.kill().await;
    primary.kill().await;

    let listed: Vec<_> = store.scan().collect().await;
    let (good, bad): (Vec<_>, Vec<_>) = listed.into_iter().partition(Result::is_ok);
    assert_eq!((good.len(), bad.len()), (30 - lost, 1), "{bad:?}");
    assert!(
        format!("{bad:?}").contains(&primary.port().to_string()),
        "{bad:?}"
    );
    let started_since = connect(&cluster.url());
    for (id, _) in good.into_iter().flatten() {
        put(&store, &id, "y").await;
        put(&started_since, &id, "z").await;
    }
}

#[tokio::test]
async fn a_session_follows_its_slot_to_another_shard() {
    let cluster = Cluster::start().await;
    let store = connect(&cluster.url());
    put(&store, "s", "before").await;
    let mut primaries: Vec<_> = cluster.shards.iter().map(|[primary, _]| primary).collect();
    while !holds(primaries[0], "s").await {
        primaries.rotate_left(1);
    }
    let (from, to) = (primaries[0], primaries[1]);
    let slot = from
        .query::<u16>(&["CLUSTER", "KEYSLOT", "nameguard:s"])
        .await
        .to_string();
    let id = async |node: &Redis| node.query::<String>(&["CLUSTER", "MYID"]).await;
    to.run(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &id(from).await])
        .await;
    from.run(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &id(to).await])
        .await;
    from.run(&[
        "MIGRATE",
        "127.0.0.1",
        &to.port().to_string(),
        "nameguard:s",
        "0",
        "60000",
    ])
    .await;

    assert_eq!(load(&store, "s").await, "before");
    put(&store, "s", "midway").await;
    for node in [to, from] {
        node.run(&["CLUSTER", "SETSLOT", &slot, "NODE", &id(to).await])
            .await;
    }
    assert_eq!(load(&store, "s").await, "midway");
}

#[tokio::test]
async fn a_cluster_node_under_a_plain_url_says_which_url_to_use() {
    let cluster = Cluster::start().await;
    let store = connect(&cluster.shards[0][0].url());
    let mut errors = Vec::new();
    for n in 0..30 {
        errors.extend(store.load(&format!("s{n}")).await.err());
    }
    // A scan of this node alone would pass for the whole store.
    let scanned = store.scan().next().await.unwrap().unwrap_err();
    for error in [&errors[0], &scanned] {
        assert!(error.to_string().contains("redis+cluster://"), "{error}");
    }
}
