//! A proxy's process.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use http::Request;
use http_body_util::Full;
use tempfile::TempDir;
use testkit::{client, patiently};

use crate::machine;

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
