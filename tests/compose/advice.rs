//! A stack in which Agenta itself must change: it runs nginx, and its agents call the API directly.

use testkit::patiently;

use crate::agenta::{Agenta, GATEWAYS, SCRIPT};
use crate::traffic::{AGENTS_STOPPED, OBSERVED, UNGUARDED};

#[tokio::test]
async fn the_commands_that_the_script_prints_finish_the_install_and_the_removal() {
    let agenta = Agenta::start("nameguard-test-advice", "nginx", "http://api:8000/api").await;
    let (install, remove) = (format!("{SCRIPT} install"), format!("{SCRIPT} remove"));
    let settle = async |stage| patiently("nginx", agenta.traffic.settle(stage)).await;
    let roll = format!("{SCRIPT} roll");
    agenta.refuses(&roll, "not installed").await;

    let observe = format!("{install} --observe");
    let advice = agenta.refuses(&observe, "nginx does not send").await;
    agenta.follow(&advice).await;
    let advice = agenta.refuses(&install, "agents bypass").await;
    agenta.follow(&advice).await;
    agenta.sh(&install).await;
    settle(OBSERVED).await;
    agenta
        .direct_renames_are_answered_with("would-refuse")
        .await;

    agenta.lose(&GATEWAYS, AGENTS_STOPPED).await;

    let advice = agenta.refuses(&remove, "through the gateways").await;
    agenta.follow(&advice).await;
    let advice = agenta.refuses(&remove, "nginx sends").await;
    agenta.sh("cp agenta/nginx.conf{.before-nameguard,}").await;
    agenta.follow(&advice).await;
    let own = "agenta/docker-compose.gh.nameguard.mine.local.yml";
    agenta
        .sh(&format!("touch {own}; {remove}; ls {own}.removed"))
        .await;
    settle(UNGUARDED).await;
    agenta.direct_renames_are_answered_with("200 OK").await;
}
