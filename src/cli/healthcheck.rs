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
        let status = probe::get(&format!("http://{address}").parse()?, "/readyz")
            .await?
            .status();
        ensure!(
            status.is_success(),
            "not ready: {address} answers /readyz with {status}"
        );
        Ok(())
    }
}
