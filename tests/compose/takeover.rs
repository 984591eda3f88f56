//! An installation that was made by hand, from the files of 0.2.0.

use testkit::patiently;

use crate::agenta::{Agenta, RUN, SCRIPT};
use crate::traffic::OBSERVED;

#[tokio::test]
async fn it_is_taken_over_and_rolled_with_no_gap_and_in_the_mode_that_it_ran_in() {
    let agenta = Agenta::start("nameguard-test-takeover", "traefik", "").await;
    // The old routers do not retry, and the other tests' containers can put Traefik ten seconds
    // behind, so these gateways serve on for longer than the default.
    let by_hand = format!(
        r#"cp "$NAMEGUARD"/tests/compose/0.2.0/* agenta
           cp config/compose/services.yml agenta/docker-compose.gh.nameguard.services.local.yml
           sed -i 's/MODE=.*/MODE=observe/; s/DELAY=.*/DELAY=20s/' agenta/nameguard.env
           {RUN} --recreate nameguard --recreate nameguard-b --recreate nameguard-fallback \
             --recreate runner --recreate services
           sed -i 's/MODE=.*/MODE=enforce/' agenta/nameguard.env"#
    );
    agenta.sh(&by_hand).await;
    patiently("the old gateways", agenta.traffic.settle(OBSERVED)).await;

    for command in ["install", "roll"] {
        let before = agenta.containers().await;
        let script = format!("{SCRIPT} {command}");
        let step = agenta.sh(&script);
        agenta.traffic.during(command, &[OBSERVED], step).await;

        let after = agenta.containers().await;
        let (kept, replaced): (Vec<_>, Vec<_>) = before.lines().partition(|it| after.contains(it));
        let is_a_gateway =
            |it: &&str| it.contains("-nameguard-1 ") || it.contains("-nameguard-b-1 ");
        assert!(!kept.iter().any(is_a_gateway), "{kept:?}");
        assert!(replaced.iter().all(|it| it.contains("takeover-nameguard-")));
    }
    agenta
        .direct_renames_are_answered_with("would-refuse")
        .await;
    let settings = agenta.sh("cat agenta/nameguard.env").await;
    assert!(settings.contains("`nameguard roll`"), "{settings}");
    let labels = format!("docker inspect {}", agenta.container("nameguard"));
    let labels = agenta.sh(&labels).await;
    assert!(labels.contains("(PathPrefix(`/api/`))\""), "{labels}");
}
