//! The rollout page's commands, beside a real Traefik with its Docker provider.

use std::collections::BTreeMap;

use testkit::standin::{Project, Role};

use crate::agenta::{Agenta, GATEWAYS, RUN, SCRIPT};
use crate::traffic::{AGENTS_STOPPED, ENFORCED, OBSERVED, UNGUARDED};

const NAME: &str = "nameguard-test-rollout";

/// The shell blocks that have not been run yet, by heading.
struct Page(BTreeMap<&'static str, Vec<String>>);

impl Page {
    /// It renames the containers, so that no real stack is touched.
    fn read() -> Self {
        let sections = include_str!("../../docs/rollout.md").split("\n#");
        let sections = sections.map(|section| {
            let heading = section.lines().next().unwrap().trim_matches(['#', ' ']);
            let blocks = section.split("```sh\n").skip(1);
            let blocks = blocks.map(|block| block.split("```").next().unwrap());
            let blocks = blocks.map(|block| block.replace("agenta-oss-gh", NAME));
            (heading, Vec::from_iter(blocks))
        });
        Self(sections.filter(|(_, blocks)| !blocks.is_empty()).collect())
    }

    fn take<const N: usize>(&mut self, heading: &str) -> [String; N] {
        self.0.remove(heading).expect(heading).try_into().unwrap()
    }
}

#[tokio::test]
async fn from_install_to_removal_no_step_opens_a_gap() {
    let agenta = Agenta::start(NAME, "traefik", "").await;
    let (mut page, traffic) = (Page::read(), &agenta.traffic);
    let untouched = agenta.containers().await;

    let [install] = page.take("Install");
    // With this variable, Compose would delete every container that its files do not name.
    let first = format!("export COMPOSE_REMOVE_ORPHANS=1\n{install}");
    let stages = [UNGUARDED, ENFORCED];
    traffic.during("install", &stages, agenta.sh(&first)).await;
    let installed = agenta.containers().await;
    let report = agenta.sh(&install).await;
    assert!(report.contains("a nameguard that enforces"), "{report}");
    assert_eq!(agenta.containers().await, installed);

    commands_reach_the_gateways_store(&agenta, &mut page).await;
    let mistakes = mistakes_replace_no_gateway(&agenta);
    traffic.during("mistakes", &[ENFORCED], mistakes).await;

    let [observe, reasons, enforce] = page.take("Observe");
    agenta.lose(&GATEWAYS, AGENTS_STOPPED).await;
    let stages = [AGENTS_STOPPED, OBSERVED];
    traffic
        .during("observe", &stages, agenta.sh(&observe))
        .await;
    let reasons = agenta.sh(&reasons).await;
    assert!(reasons.contains("reason=named-by-person"), "{reasons}");

    // To begin with the first gateway would now leave none.
    agenta.lose(&["nameguard-b"], OBSERVED).await;
    let stages = [OBSERVED, ENFORCED];
    traffic
        .during("enforce", &stages, agenta.sh(&enforce))
        .await;

    // The test of the takeover rolls two running gateways, which takes much longer.
    agenta.lose(&GATEWAYS, AGENTS_STOPPED).await;
    let [roll] = page.take("Roll");
    let stages = [AGENTS_STOPPED, ENFORCED];
    traffic.during("roll", &stages, agenta.sh(&roll)).await;

    let [remove] = page.take("Remove");
    let remove = async {
        let advice = agenta.sh(&remove).await;
        let redis = format!(
            "docker exec {} redis-cli",
            agenta.container("redis-durable")
        );
        let keys = format!("{redis} -p 6381 -n 1 keys '*'");
        agenta
            .sh(&format!("{redis} -p 6381 -n 1 set other 1"))
            .await;
        assert!(agenta.sh(&keys).await.contains("nameguard:"));
        agenta.follow(&advice).await;
        assert_eq!(agenta.sh(&keys).await, "other");
        agenta.sh(&remove).await;
    };
    traffic
        .during("remove", &[ENFORCED, UNGUARDED], remove)
        .await;
    agenta.sh(&format!("{RUN} up --detach")).await;
    assert_eq!(agenta.containers().await, untouched);

    // The page says that no test runs these.
    assert_eq!(
        Vec::from_iter(page.0.into_keys()),
        ["Kubernetes", "systemd"]
    );
}

async fn commands_reach_the_gateways_store(agenta: &Agenta, page: &mut Page) {
    let key = Project::B.token(Role::Editor);
    let [read_key, audit] = page.take("Audit the names that exist");
    let [put_back] = page.take("Upgrade Agenta");
    let [export] = page.take("Hand the names over");
    let with_key = |block: &str| format!("{{\n{read_key}}} <<<{key}\n{block}");

    agenta.api.of(Project::B).write_around("older", "Q2 plan");
    agenta.sh(&with_key(&(audit + &put_back))).await;
    let list = format!("{SCRIPT} list --project {}", Project::B.id());
    assert!(agenta.sh(&list).await.contains("older"));
    let psql = agenta.sh(&with_key(&export)).await;
    assert!(psql.contains("agenta_oss_core") && psql.contains("ag.name.source"));

    let move_through_a_file = format!(
        "{SCRIPT} dump >names.jsonl
         docker exec {} redis-cli -p 6381 flushall
         {SCRIPT} load <names.jsonl
         {list}",
        agenta.container("redis-durable")
    );
    assert!(agenta.sh(&move_through_a_file).await.contains("older"));

    agenta.api.of(Project::B).write_around("other", "Q1 plan");
    let key_file = format!("umask 077; echo {key} >keys; {SCRIPT} audit --api-keys keys; {list}");
    assert!(agenta.sh(&key_file).await.contains("other"));
    agenta
        .refuses(&format!("{SCRIPT} audit"), "no API key")
        .await;

    // Unnamed, the stack is either found, or listed with those of the other tests.
    let unnamed = format!("COMPOSE_PROJECT_NAME= {list} 2>&1 || true");
    let output = agenta.sh(&unnamed).await;
    assert!(
        output.contains("older") || output.contains(NAME),
        "{output}"
    );
}

async fn mistakes_replace_no_gateway(agenta: &Agenta) {
    let before = agenta.containers().await;
    let roll = format!("{SCRIPT} roll --image nameguard-test-tools");
    agenta.refuses(&roll, "the trial failed").await;
    for (line, why) in [
        ("NAMEGUARD_REDIS=redis://redis-durable:6379/1", "cannot use"),
        // A gateway with this setting is healthy, but Traefik cannot reach it.
        ("NAMEGUARD_LISTEN=127.0.0.1:8700", "Connection refused"),
        ("NAMEGUARD_MOED=observe", "did you mean"),
    ] {
        let roll = format!(
            "(cat config/compose/nameguard.env; echo {line}) >agenta/nameguard.env; {SCRIPT} roll"
        );
        agenta.refuses(&roll, why).await;
    }
    assert_eq!(agenta.containers().await, before);

    // The typo is still in the file.
    let run = format!("{RUN} run --rm --label traefik.enable=false nameguard check");
    agenta.sh(&run).await;
    agenta.sh("cp config/compose/nameguard.env agenta").await;
}
