//! Two gateways on Redis with Sentinel, under the checker, while links are cut and containers die.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use testkit::chaos::{Finding, Run, Trouble};
use testkit::{Caller, client, eventually};
use tokio::time::sleep;

use crate::engine::{Project, REPOSITORY};

const RATE: u32 = 20;
/// Longer than a lock lasts, and than a read of the API may take.
const FAULT: Duration = Duration::from_secs(6);

// The last part of each address in fleet.yml.
const API: [u8; 1] = [2];
const GATEWAYS: [u8; 2] = [10, 11];
const REDIS: [u8; 3] = [20, 21, 22];
const SENTINELS: [u8; 3] = [30, 31, 32];

fn address(host: u8) -> Ipv4Addr {
    Ipv4Addr::new(198, 18, 87, host)
}

fn gateway(number: usize) -> SocketAddr {
    (address(GATEWAYS[number]), 8700).into()
}

struct Fleet(Project);

impl Fleet {
    async fn docker(&self, verb: &str, service: &str) {
        let container = self.0.container(service);
        self.0.sh(&format!("docker {verb} {container}")).await;
    }

    /// Does one thing to a container, and after `meanwhile` another.
    async fn between(&self, [harm, mend]: [&str; 2], service: &str, meanwhile: impl Future) {
        self.docker(harm, service).await;
        meanwhile.await;
        self.docker(mend, service).await;
    }

    /// Drops its packets to these hosts in silence, by sending them to a hardware address that
    /// nobody has. Afterwards TCP delivers what was held up.
    async fn cut(&self, service: &str, hosts: &[u8], meanwhile: impl Future) {
        let container = self.0.container(service);
        let neighbours = async |verb: &str| {
            let line = |&host| {
                let host = address(host);
                format!("neighbour {verb} {host} dev eth0 lladdr 02:00:00:00:00:00\n")
            };
            let lines: String = hosts.iter().map(line).collect();
            let script = format!(
                "docker run --rm -i --network container:{container} --cap-add NET_ADMIN \
                 nameguard-test-tools ip -batch - <<<'{lines}'"
            );
            self.0.sh(&script).await;
        };
        neighbours("replace").await;
        meanwhile.await;
        neighbours("delete").await;
    }

    async fn ask(&self, service: &str, command: &str) -> String {
        let script = format!(
            "docker exec {} redis-cli {command}",
            self.0.container(service)
        );
        self.0.try_sh(&script).await.unwrap_or_default()
    }

    async fn primary(&self) -> String {
        let ask = "-p 26379 sentinel get-master-addr-by-name names";
        let answer = self.ask("sentinel-0", ask).await;
        let is_named = |&host: &u8| answer.starts_with(&address(host).to_string());
        format!("redis-{}", REDIS.iter().position(is_named).unwrap())
    }

    async fn failover(&self, old: &str) {
        eventually("a new primary", async || self.primary().await != old).await;
    }

    /// Waits until Redis could fail over, and both gateways judge renames.
    async fn recover(&self) {
        eventually("two replicas and three sentinels", async || {
            let replication = self.ask(&self.primary().await, "info replication").await;
            let sentinel = self.ask("sentinel-0", "-p 26379 info sentinel").await;
            replication.matches("state=online").count() == 2
                && sentinel.contains("slaves=2,sentinels=3")
        })
        .await;
        for number in 0..GATEWAYS.len() {
            eventually("a gateway that judges", async || {
                let rename = Caller::AGENT.rename("canary", "Chat");
                let reply = client::try_send(gateway(number), rename).await;
                reply.is_ok_and(|reply| reply.verdict() == Some("applied"))
            })
            .await;
        }
    }
}

#[tokio::test]
async fn no_name_is_lost_to_cut_links_or_to_dead_and_paused_containers() {
    let (run, api) = Run::start(1, 0.0);
    let fleet = Fleet(Project::new("nameguard-test-fleet", REPOSITORY, api.server.addr).await);
    let up = "docker compose --file tests/compose/fleet.yml up --wait";
    fleet.0.sh(up).await;
    fleet.recover().await;
    for number in 0..GATEWAYS.len() {
        run.route(number, gateway(number));
    }

    let suffer = async |troubles: &[Trouble], fault: LocalBoxFuture<'_, ()>| {
        let goal = run.answered() + 60;
        eventually("more renames", async || run.answered() >= goal).await;
        let mut fault = async {
            fault.await;
            fleet.recover().await;
        }
        .boxed_local();
        for &trouble in troubles {
            fault = run.suffer(trouble, fault).boxed_local();
        }
        fault.await;
    };
    let kill = ["kill", "start"];
    // `docker pause` can fail on a busy machine, with "unable to freeze".
    let pause = ["kill --signal STOP", "kill --signal CONT"];
    // A bare `sleep` would count from now, and not from the start of the fault.
    let lapse = || async { sleep(FAULT).await };
    let story = async {
        let store = [REDIS, SENTINELS].concat();
        let cut = fleet.cut("gateway-0", &store, lapse());
        suffer(&[Trouble::Cutoff(0)], cut.boxed_local()).await;
        let cut = fleet.cut("gateway-1", &API, lapse());
        suffer(&[Trouble::Freeze(1)], cut.boxed_local()).await;
        let paused = fleet.between(pause, "gateway-0", lapse());
        suffer(&[Trouble::Freeze(0)], paused.boxed_local()).await;
        let killed = fleet.between(kill, "gateway-1", async {});
        suffer(&[Trouble::Kill(1)], killed.boxed_local()).await;

        // The gateways still reach the old primary, so it takes writes that the failover loses.
        let failover = [Trouble::Outage, Trouble::RollBack];
        let old = fleet.primary().await;
        let cut = fleet.cut(&old, &store, fleet.failover(&old));
        suffer(&failover, cut.boxed_local()).await;
        for harm in [pause, kill] {
            let old = fleet.primary().await;
            let lost = fleet.between(harm, &old, fleet.failover(&old));
            suffer(&failover, lost.boxed_local()).await;
        }
    };
    run.load(RATE, story.boxed_local()).await;

    let report = run.take_report();
    println!("fleet: {:?}\nfleet: {:?}", report.findings, report.answers);
    assert!(
        report.violations.is_empty(),
        "{}",
        report.violations.join("\n")
    );
    assert!(report.findings[&Finding::Kept] >= 50, "{report:?}");
    for answer in ["agent: 409 refused", "person: 200 unrecorded"] {
        assert!(report.answers.contains_key(answer), "{report:?}");
    }
}
