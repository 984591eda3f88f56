//! The proxies under test, as processes.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use http::Request;
use http_body_util::Full;
use tempfile::TempDir;
use testkit::{client, patiently};

use crate::bench::Bench;
use crate::machine;

const CONFIGS: [(&str, &str); 4] = [
    ("nginx.conf", include_str!("config/nginx.conf")),
    ("guard.lua", include_str!("config/guard.lua")),
    ("haproxy.cfg", include_str!("config/haproxy.cfg")),
    (
        "traefik-routes.toml",
        include_str!("config/traefik-routes.toml"),
    ),
];

pub(crate) const NAMEGUARD: &str = env!("CARGO_BIN_EXE_nameguard");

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
        let mut command = Command::new(self.program());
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

    pub(crate) fn version(self) -> String {
        let flag = match self {
            Self::Nameguard => "--version",
            Self::Nginx | Self::NginxWithLua | Self::Haproxy => "-v",
            Self::Traefik => "version",
        };
        let output = Command::new(self.program()).arg(flag).output();
        let output =
            output.unwrap_or_else(|error| panic!("cannot run {}: {error}", self.program()));
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let mut numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.');
        let version = numbers
            .find(|number| number.contains('.'))
            .unwrap_or("of unknown version");
        format!("{} {version}", self.name())
    }

    fn program(self) -> &'static str {
        match self {
            Self::Nameguard => NAMEGUARD,
            Self::Nginx | Self::NginxWithLua => "nginx",
            Self::Haproxy => "haproxy",
            Self::Traefik => "traefik",
        }
    }
}

/// A proxy that has passed on its first request. It is killed when dropped.
pub(crate) struct Running {
    pub(crate) addr: SocketAddr,
    pub(crate) start_up: Duration,
    child: Child,
    dir: TempDir,
}

impl Running {
    /// `command` gets a scratch directory and the address to listen on.
    pub(crate) async fn start(
        cores: usize,
        command: impl FnOnce(&Path, SocketAddr) -> Command,
    ) -> Self {
        let dir = TempDir::new().unwrap();
        let addr = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let log = File::create(dir.path().join("log")).unwrap();
        let mut command = command(dir.path(), addr);
        command
            .current_dir(&dir)
            .stdout(log.try_clone().unwrap())
            .stderr(log);

        let began = Instant::now();
        let child = machine::on_proxy_cores(cores, || command.spawn())
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let mut running = Self {
            addr,
            start_up: Duration::ZERO,
            child,
            dir,
        };
        patiently("the proxy to start", running.first_answer()).await;
        running.start_up = began.elapsed();
        running
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    async fn first_answer(&mut self) {
        loop {
            let request = Request::get("/api/health").body(Full::default()).unwrap();
            if client::try_send(self.addr, request)
                .await
                .is_ok_and(|reply| reply.status == 200)
            {
                return;
            }
            assert!(
                self.child.try_wait().unwrap().is_none(),
                "the proxy has exited"
            );
            tokio::time::sleep(Duration::from_micros(100)).await;
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            let log = fs::read_to_string(self.dir.path().join("log")).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("{}", lines[lines.len().saturating_sub(10)..].join("\n"));
        }
    }
}
