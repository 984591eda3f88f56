//! The binary, in front of a bare listener.

use std::ops::Deref;
use std::path::Path;

use tempfile::TempDir;
use testkit::{Gateway, eventually};
use tokio::net::{TcpListener, TcpStream};

use crate::ends::Ends;

pub(crate) struct Rig {
    pub(crate) gateway: Gateway,
    pub(crate) ends: Ends,
    _data: TempDir,
}

impl Rig {
    /// With one worker, so that every request meets the same pool.
    pub(crate) async fn start() -> Self {
        Self::start_with("http://127.0.0.1", &["--workers", "1"], &[]).await
    }

    /// `origin` is the upstream's URL without its port.
    pub(crate) async fn start_with(origin: &str, args: &[&str], env: &[(&str, &Path)]) -> Self {
        let api = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let upstream = format!("{origin}:{}", api.local_addr().unwrap().port());
        let data = TempDir::new().unwrap();
        let base = [
            "--upstream",
            &upstream,
            "--data-dir",
            data.path().to_str().unwrap(),
        ];
        let binary = env!("CARGO_BIN_EXE_nameguard");
        let gateway = Gateway::start_with_env(binary, base.iter().chain(args), env.to_vec()).await;
        let rig = Self {
            ends: Ends {
                front: gateway.addr,
                api,
            },
            gateway,
            _data: data,
        };
        // The gateway tries the API once at the start, and serves whatever comes of that.
        rig.accept().await;
        rig
    }

    /// Sends SIGTERM, and waits until the port refuses connections.
    pub(crate) async fn begin_shutdown(&self) {
        self.gateway.terminate();
        let is_closed = async || TcpStream::connect(self.gateway.addr).await.is_err();
        eventually("the port to close", is_closed).await;
    }
}

impl Deref for Rig {
    type Target = Ends;

    fn deref(&self) -> &Ends {
        &self.ends
    }
}
