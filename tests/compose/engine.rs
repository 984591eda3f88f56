//! A Compose project, and the way from its containers to the stand-in.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};
use std::thread;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;

pub(crate) const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// Dropping it removes its containers, networks and volumes.
pub(crate) struct Project {
    name: &'static str,
    folder: PathBuf,
    api: SocketAddr,
}

impl Project {
    /// Scripts run in `folder`, and their containers reach the stand-in at `$API`.
    pub(crate) async fn new(name: &'static str, folder: impl AsRef<Path>, api: SocketAddr) -> Self {
        let mut project = Self {
            name,
            folder: folder.as_ref().into(),
            api,
        };
        let subnet = "docker network inspect bridge --format '{{(index .IPAM.Config 0).Subnet}}'";
        let subnet = project.sh(subnet).await;
        // The engine takes the subnet's first address, which containers know as `host-gateway`.
        let (prefix, _) = subnet.rsplit_once('.').unwrap();
        let listener = TcpListener::bind(format!("{prefix}.1:0")).await.unwrap();
        project.api = listener.local_addr().unwrap();
        tokio::spawn(relay(listener, api));
        project
    }

    /// Runs a script that must succeed, and returns its output.
    pub(crate) async fn sh(&self, script: &str) -> String {
        let outcome = self.try_sh(script).await;
        outcome.unwrap_or_else(|output| panic!("this failed:\n{script}\n{output}"))
    }

    pub(crate) async fn try_sh(&self, script: &str) -> Result<String, String> {
        let output = Command::new("bash")
            .args(["-e", "-o", "pipefail", "-c", script])
            .current_dir(&self.folder)
            .env("NAMEGUARD", REPOSITORY)
            .env("COMPOSE_PROJECT_NAME", self.name)
            .env("API", self.api.to_string())
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output();
        let output = output.await.unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        if output.status.success() {
            Ok(text.trim().to_owned())
        } else {
            Err(format!("{text}{}", String::from_utf8_lossy(&output.stderr)))
        }
    }

    pub(crate) fn container(&self, service: &str) -> String {
        format!("{}-{service}-1", self.name)
    }

    fn compose(&self, args: &[&str]) {
        let mut command = process::Command::new("docker");
        command.args(["compose", "--project-name", self.name]);
        let _best_effort = command.args(args).stderr(Stdio::null()).status();
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if thread::panicking() {
            self.compose(&["logs", "--tail=20"]);
        }
        self.compose(&["down", "--volumes", "--timeout=0"]);
    }
}

async fn relay(listener: TcpListener, to: SocketAddr) {
    loop {
        let (mut caller, _) = listener.accept().await.unwrap();
        let mut api = TcpStream::connect(to).await.unwrap();
        tokio::spawn(async move {
            caller.set_nodelay(true)?;
            api.set_nodelay(true)?;
            copy_bidirectional(&mut caller, &mut api).await
        });
    }
}
