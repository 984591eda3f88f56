//! The repository's own `docker-compose.yml`.

use testkit::standin::StandIn;
use testkit::{Caller, client};

use crate::engine::{Project, REPOSITORY};

const UP: &str =
    "NAMEGUARD_UPSTREAM=http://host.docker.internal:${API#*:} docker compose up --wait";

#[tokio::test]
async fn a_name_outlives_the_death_of_both_containers() {
    let api = StandIn::legacy();
    let server = api.serve();
    let project = Project::new("nameguard-test-alone", REPOSITORY, server.addr).await;
    let send = async |caller: Caller, name| {
        client::send(([127, 0, 0, 1], 8700).into(), caller.rename("s1", name)).await
    };
    let (gateway, redis) = (project.container("nameguard"), project.container("redis"));

    project.sh(UP).await;
    let report = project
        .sh(&format!("docker exec {gateway} nameguard check"))
        .await;
    assert!(!report.contains("warn"), "{report}");
    assert_eq!(send(Caller::BROWSER, "Q3 plan").await.status, 200);
    let refusal = send(Caller::LEGACY_AGENT, "Chat").await.pair();

    project
        .sh(&format!("docker rm --force {gateway} {redis}"))
        .await;
    project.sh(UP).await;
    // A name that was only found in the row would have another revision.
    assert_eq!(send(Caller::LEGACY_AGENT, "Chat").await.pair(), refusal);

    project
        .sh(&format!("NAMEGUARD_LEGACY_AGENT=none {UP}"))
        .await;
    assert_eq!(api.name("s1").unwrap(), "Q3 plan");
    assert_eq!(send(Caller::LEGACY_AGENT, "Chat").await.status, 200);
}
