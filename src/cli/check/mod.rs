//! `nameguard check`: tries the settings, the API, the store and the public route.

mod address;
mod api;
mod finding;
mod store;

use std::io;

use anyhow::ensure;
use clap::Args;

use self::address::Address;
use self::finding::Finding;
use super::settings::Settings;
use crate::Mode;

#[derive(Args)]
pub(super) struct Check {
    /// Agenta's public address, to see whether renames sent there cross a gateway, and in what mode
    #[arg(long, value_name = "URL")]
    public_url: Option<Address>,

    #[command(flatten)]
    settings: Settings,
}

impl Check {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let (upstream, place) = (self.settings.upstream().ok(), self.settings.place().ok());
        let (api, store, route) = tokio::join!(
            async { Some(api::upstream(upstream?).await) },
            async { Some(store::examine(place?).await) },
            async { Some(api::route(self.public_url.as_ref()?).await) },
        );
        let report = [
            ("settings", settings(&self.settings, route.is_some())),
            ("API", Vec::from_iter(api)),
            ("store", store.unwrap_or_default()),
            ("route", Vec::from_iter(route)),
        ];

        let mut out = io::stdout().lock();
        let mut is_sound = true;
        for (subject, findings) in report {
            for finding in findings {
                finding.write(&mut out, subject)?;
                is_sound &= !finding.is_failure();
            }
        }
        ensure!(
            is_sound,
            "the gateway cannot protect names until what failed is mended"
        );
        Ok(())
    }
}

fn settings(settings: &Settings, is_route_tried: bool) -> Vec<Finding> {
    let (listen, admin) = (settings.listen, settings.admin.admin_listen);
    let missing = [settings.upstream().err(), settings.place().err()];
    let mut findings = Vec::from_iter(missing.into_iter().flatten().map(Finding::failure));

    let overlap =
        listen.ip() == admin.ip() || listen.ip().is_unspecified() || admin.ip().is_unspecified();
    if overlap && listen.port() == admin.port() && listen.port() != 0 {
        let port = admin.port();
        let clash = Finding::failure(format!("--listen and --admin-listen share port {port}"));
        findings.push(clash.remedy("Give the admin port a number of its own."));
    }
    // The running gateway's mode may not be this command's, and the route's finding tells it.
    if !is_route_tried && matches!(settings.mode, Mode::Observe) {
        let idle = Finding::warning("the mode is observe, so no rename is refused");
        findings.push(idle.remedy(api::ENFORCE));
    }
    if findings.is_empty() {
        let duty = if is_route_tried { "listen" } else { "enforce" };
        findings.push(Finding::ok(format!(
            "set to {duty} on {listen}, with the admin port on {admin}"
        )));
    }
    findings
}
