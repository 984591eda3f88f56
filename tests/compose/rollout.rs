//! The rollout page's commands, on the overlays and a real Traefik with its Docker provider.

use testkit::standin::StandIn;
use testkit::{Caller, eventually, patiently};

use crate::engine::Project;
use crate::traffic::{AGENTS_STOPPED, ENFORCED, OBSERVED, Traffic, UNGUARDED};

const NAME: &str = "nameguard-test-agenta";
const RUN: &str = "hosting/docker-compose/run.sh";

/// The shell blocks under a heading, with the containers renamed so that no real stack is touched.
fn manual<const N: usize>(heading: &str) -> [String; N] {
    let page = include_str!("../../docs/rollout.md");
    let (_, rest) = page.split_once(&format!("# {heading}\n")).unwrap();
    let section = rest.split("\n#").next().unwrap();
    let blocks = section.split("```sh\n").skip(1);
    let blocks = blocks.map(|block| block.split("```").next().unwrap());
    let blocks = Vec::from_iter(blocks.map(|block| block.replace("agenta-oss-gh", NAME)));
    blocks.try_into().unwrap()
}

#[tokio::test]
async fn from_install_to_removal_no_step_opens_a_gap() {
    let api = StandIn::legacy();
    api.stop_logging();
    let (server, checkout) = (api.serve(), tempfile::tempdir().unwrap());
    let agenta = Project::new(NAME, &checkout, server.addr).await;
    agenta
        .sh(&format!(
            "mkdir -p hosting/docker-compose/oss
             cp \"$NAMEGUARD\"/tests/compose/agenta/run.sh {RUN}
             cp \"$NAMEGUARD\"/tests/compose/agenta/*.yml hosting/docker-compose/oss/
             {RUN} up --detach"
        ))
        .await;
    let door = agenta.sh(&format!("{RUN} port traefik 80")).await;
    let traffic = Traffic::new(door.parse().unwrap());
    patiently("Traefik to start", traffic.settle(UNGUARDED)).await;

    let [install, check] = manual("On Agenta's Compose stack");
    let install = async {
        agenta.sh(&install).await;
        eventually("the route", async || agenta.try_sh(&check).await.is_ok()).await;
    };
    traffic
        .during("install", &[UNGUARDED, OBSERVED], install)
        .await;
    let [reasons] = manual("Observe");
    let reasons = agenta.sh(&reasons).await;
    assert!(reasons.contains("reason=named-by-person"), "{reasons}");

    let ([roll], [enforce], [remove]) = (manual("Roll"), manual("Enforce"), manual("Remove"));
    traffic
        .during("roll while observing", &[OBSERVED], agenta.sh(&roll))
        .await;
    traffic
        .during("enforce", &[OBSERVED, ENFORCED], agenta.sh(&enforce))
        .await;

    let whole_api = format!("{}\n{roll}", copy("whole-api"));
    traffic
        .during("roll to all of /api", &[ENFORCED], agenta.sh(&whole_api))
        .await;

    let [first, second] = ["nameguard", "nameguard-b"].map(|it| agenta.container(it));
    let lose_the_first = async {
        agenta.sh(&format!("docker stop {first}")).await;
        agents_that_skip_traefik_are_guarded(&agenta, &api).await;
    };
    traffic
        .during("stop one", &[ENFORCED], lose_the_first)
        .await;
    let stop = format!("docker stop {second}");
    traffic
        .during("stop both", &[ENFORCED, AGENTS_STOPPED], agenta.sh(&stop))
        .await;
    let start = format!("docker start {first} {second}");
    traffic
        .during("start", &[AGENTS_STOPPED, ENFORCED], agenta.sh(&start))
        .await;

    traffic
        .during("remove", &[ENFORCED, UNGUARDED], agenta.sh(&remove))
        .await;
}

fn copy(overlay: &str) -> String {
    format!(
        "cp \"$NAMEGUARD\"/config/compose/docker-compose.gh.nameguard.{overlay}.local.yml \
         hosting/docker-compose/oss/"
    )
}

async fn agents_that_skip_traefik_are_guarded(agenta: &Project, api: &StandIn) {
    agenta.sh(&copy("services")).await;
    agenta
        .sh(&format!("{RUN} --recreate runner --recreate services"))
        .await;
    api.write_around("direct", "Q3 plan");
    for service in ["services", "runner"] {
        let (container, token) = (agenta.container(service), Caller::LEGACY_AGENT.token());
        let rename = format!(
            r#"api=$(docker exec {container} printenv AGENTA_API_INTERNAL_URL)
               docker exec {container} curl --silent --json '{{"name": "Chat"}}' \
                 --header 'authorization: Secret {token}' "$api/sessions/streams/header?session_id=direct""#
        );
        let answer = agenta.sh(&rename).await;
        assert!(answer.contains("session_name_is_manual"), "{answer}");
    }
}
