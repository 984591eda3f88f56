//! Three gateways on one deployment, under load, through a failover.

use std::time::Duration;

use testkit::chaos::{Finding, Run, Trouble};
use testkit::redis::{Cluster, Redis, Sentinel};
use testkit::{Caller, Gateway, eventually, patiently};
use tokio::time::sleep;

const RATE: u32 = 40;

/// Asks until the answer is not "try again".
async fn refusal(gateway: &Gateway, session: &str) -> (String, u64) {
    patiently("a refusal", async {
        loop {
            let reply = gateway.send(Caller::AGENT.rename(session, "Stale")).await;
            if reply.status < 500 {
                return reply.pair();
            }
            sleep(Duration::from_millis(50)).await;
        }
    })
    .await
}

/// `fail` ends once the deployment has a primary again.
async fn keeps_names(url: &str, trouble: Trouble, settle: impl Future, fail: impl Future) {
    let (run, api) = Run::start(1, 0.0);
    let binary = env!("CARGO_BIN_EXE_nameguard");
    let gateways = run.start_gateways(binary, &api, url).await;
    // Enough sessions to reach every shard.
    let sessions: Vec<_> = (0..12).map(|n| format!("named-{n}")).collect();
    let mut pairs = Vec::new();
    for session in &sessions {
        let name = async || {
            gateways[0]
                .send(Caller::BROWSER.rename(session, "Mine"))
                .await
        };
        eventually("a recorded name", async || {
            name().await.verdict() == Some("applied")
        })
        .await;
        pairs.push(refusal(&gateways[1], session).await);
    }
    for gateway in &gateways {
        let queued = async || gateway.metric("nameguard_outage_queue", &[]).await;
        eventually("an empty queue", async || queued().await == 0.0).await;
    }
    settle.await;

    // The same revision shows that the record came through, and was not made again from the row.
    let every_gateway_refuses_as_before = async {
        for (session, pair) in sessions.iter().zip(&pairs) {
            for gateway in &gateways {
                assert_eq!(refusal(gateway, session).await, *pair);
            }
        }
    };
    let more_renames = async || {
        let goal = run.answered() + 100;
        eventually("more renames", async || run.answered() >= goal).await;
    };
    let story = async {
        more_renames().await;
        let failover = async {
            fail.await;
            every_gateway_refuses_as_before.await;
        };
        run.suffer(Trouble::Outage, run.suffer(trouble, Box::pin(failover)))
            .await;
        more_renames().await;
    };
    run.load(RATE, Box::pin(story)).await;

    let report = run.take_report();
    assert!(
        report.violations.is_empty(),
        "{}",
        report.violations.join("\n")
    );
    assert!(report.findings[&Finding::Kept] >= 10, "{report:?}");
    for answer in [
        "agent: 200 applied",
        "agent: 409 refused",
        "asked-for: 200 applied",
    ] {
        assert!(report.answers.contains_key(answer), "{report:?}");
    }
    for gateway in &gateways {
        assert!(
            !gateway.log().contains("s3cret-of-the"),
            "a password is in the log"
        );
    }
}

#[tokio::test]
async fn names_outlive_a_crash_of_redis_over_tls() {
    let server = Redis::start_secured().await;
    keeps_names(&server.url(), Trouble::Outage, async {}, server.restart()).await;
}

#[tokio::test]
async fn names_outlive_the_death_of_sentinels_primary() {
    let deployment = Sentinel::start_secured().await;
    let fail = async {
        let primary = deployment.primary().await;
        primary.kill().await;
        deployment.successor_of(primary).await;
    };
    keeps_names(
        &deployment.url(),
        Trouble::RollBack,
        deployment.settle(),
        fail,
    )
    .await;
}

#[tokio::test]
async fn names_outlive_a_planned_sentinel_failover() {
    let deployment = Sentinel::start().await;
    let fail = async {
        let primary = deployment.primary().await;
        deployment.begin_failover().await;
        deployment.successor_of(primary).await;
    };
    keeps_names(
        &deployment.url(),
        Trouble::RollBack,
        deployment.settle(),
        fail,
    )
    .await;
}

#[tokio::test]
async fn names_outlive_the_death_of_a_clusters_primary() {
    let cluster = Cluster::start_secured().await;
    let fail = async {
        cluster.shards[0][0].kill().await;
        cluster.wait_for_promotion(0).await;
    };
    keeps_names(&cluster.url(), Trouble::RollBack, cluster.settle(), fail).await;
}
