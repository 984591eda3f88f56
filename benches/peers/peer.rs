//! The proxies under test.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use crate::bench::Bench;
use crate::process::Running;

const CONFIGS: [(&str, &str); 4] = [
    ("nginx.conf", include_str!("config/nginx.conf")),
    ("guard.lua", include_str!("config/guard.lua")),
    ("haproxy.cfg", include_str!("config/haproxy.cfg")),
    (
        "traefik-routes.toml",
        include_str!("config/traefik-routes.toml"),
    ),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Peer {
    Nameguard,
    Nginx,
    NginxWithLua,
    Haproxy,
    Traefik,
}

impl Peer {
    pub(crate) const PROXIES: [Self; 4] =
        [Self::Nameguard, Self::Nginx, Self::Haproxy, Self::Traefik];
    pub(crate) const GUARDS: [Self; 2] = [Self::Nameguard, Self::NginxWithLua];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Nameguard => "nameguard",
            Self::Nginx => "nginx",
            Self::NginxWithLua => "nginx with Lua",
            Self::Haproxy => "HAProxy",
            Self::Traefik => "Traefik",
        }
    }

    /// Starts it on one core, in front of the bench's API.
    pub(crate) async fn start(self, bench: &Bench) -> Running {
        Running::start(1, |dir, listen| self.command(bench, dir, listen)).await
    }

    /// Writes the configuration into `dir`, and returns the command that uses it.
    pub(crate) fn command(self, bench: &Bench, dir: &Path, listen: SocketAddr) -> Command {
        for (name, template) in CONFIGS {
            let config = template
                .replace("@DIR@", dir.to_str().unwrap())
                .replace("@LISTEN@", &listen.to_string())
                .replace("@API@", &bench.server.addr.to_string())
                .replace("@REDIS_PORT@", &bench.redis.port().to_string());
            fs::write(dir.join(name), config).unwrap();
        }
        let mut command = Command::new(self.program(bench));
        match self {
            Self::Nameguard => command
                .args(["serve", "--admin-listen", "127.0.0.1:0"])
                .env("NAMEGUARD_LISTEN", listen.to_string())
                .env("NAMEGUARD_UPSTREAM", bench.server.url())
                .env("NAMEGUARD_REDIS", bench.redis.url()),
            Self::Nginx | Self::NginxWithLua => command.arg("-c").arg(dir.join("nginx.conf")),
            Self::Haproxy => command.args(["-f", "haproxy.cfg"]),
            Self::Traefik => command
                .args([
                    "--global.checknewversion=false",
                    "--global.sendanonymoususage=false",
                ])
                .arg(format!("--entrypoints.web.address={listen}"))
                .arg("--providers.file.filename=traefik-routes.toml"),
        };
        command
    }

    pub(crate) fn version(self, bench: &Bench) -> String {
        let flag = match self {
            Self::Nameguard => "--version",
            Self::Nginx | Self::NginxWithLua | Self::Haproxy => "-v",
            Self::Traefik => "version",
        };
        let output = Command::new(self.program(bench)).arg(flag).output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {}: {error}", self.name()));
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let mut numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.');
        let version = numbers
            .find(|number| number.contains('.'))
            .unwrap_or("of unknown version");
        format!("{} {version}", self.name())
    }

    fn program(self, bench: &Bench) -> &Path {
        match self {
            Self::Nameguard => &bench.binary,
            Self::Nginx | Self::NginxWithLua => Path::new("nginx"),
            Self::Haproxy => Path::new("haproxy"),
            Self::Traefik => Path::new("traefik"),
        }
    }
}
