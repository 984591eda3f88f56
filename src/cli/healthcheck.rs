//! `nameguard healthcheck`: asks the local gateway whether it is ready.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use anyhow::ensure;
use clap::Args;

use super::probe;
use super::settings::{AdminPort, SettingsFile};

#[derive(Args)]
pub(super) struct Healthcheck {
    #[command(flatten)]
    admin: AdminPort,

    #[command(flatten)]
    file: SettingsFile,
}

impl Healthcheck {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let mut address = self.admin.admin_listen;
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        let gateway = format!("http://{address}").parse()?;
        // A container has one health check, so it stands for both probes.
        for path in ["/readyz", "/healthz"] {
            let answer = probe::get(&gateway, path).await?;
            let (status, why) = (answer.status(), String::from_utf8_lossy(answer.body()));
            ensure!(
                status.is_success(),
                "not ready: {address} answers {path} with {status}: {}",
                why.trim()
            );
        }
        Ok(())
    }
}
