use std::num::NonZeroUsize;
use std::ops::Deref;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tempfile::TempDir;
use testkit::{PATIENCE, patiently};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{advance, pause};
use tokio_util::sync::CancellationToken;

use super::ends::Ends;
use super::wire::Wire;
use crate::NameGuardLayer;
use crate::server::{Server, bind};
use crate::store::Embedded;

pub(super) struct Rig {
    pub(super) ends: Ends,
    pub(super) shutdown: CancellationToken,
    pub(super) server: JoinHandle<anyhow::Result<()>>,
    _holds_clock: mpsc::Sender<()>,
    _data: TempDir,
}

impl Rig {
    pub(super) async fn start() -> Self {
        Self::start_with("http").await
    }

    pub(super) async fn start_with(scheme: &str) -> Self {
        pause();
        // A paused clock jumps to the next timer whenever the runtime waits, unless a blocking task
        // runs. This one ends when a test hangs, so that `patiently` can fail it.
        let (_holds_clock, released) = mpsc::channel();
        spawn_blocking(move || released.recv_timeout(PATIENCE));

        let api = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let upstream = format!("{scheme}://{}", api.local_addr().unwrap());
        let data = TempDir::new().unwrap();
        let server = Server {
            upstream: upstream.parse().unwrap(),
            layer: NameGuardLayer::new(Arc::new(Embedded::open(data.path()).unwrap())),
            workers: NonZeroUsize::MIN,
            grace: Duration::from_secs(600),
        };
        let listener = bind(([127, 0, 0, 1], 0).into()).unwrap();
        let front = listener.local_addr().unwrap();
        let shutdown = CancellationToken::new();
        Self {
            ends: Ends { front, api },
            server: tokio::spawn(server.run(listener, shutdown.clone().cancelled_owned())),
            shutdown,
            _holds_clock,
            _data: data,
        }
    }

    /// A caller that has had one answer, and the connection that it left in the pool.
    pub(super) async fn after_one_request(&self) -> (Wire, Wire) {
        let (mut caller, mut api) = self.pending_get().await;
        api.answer("ok").await;
        caller.message().await;
        (caller, api)
    }

    pub(super) async fn stopped(&mut self) {
        let outcome = patiently("the server to stop", &mut self.server).await;
        outcome.unwrap().unwrap();
    }
}

impl Deref for Rig {
    type Target = Ends;

    fn deref(&self) -> &Ends {
        &self.ends
    }
}

/// Moves the clock in steps, between which the server sees what has been sent to it.
pub(super) async fn pass_seconds(seconds: f64) {
    for _ in 0..(seconds * 100.0) as u32 {
        advance(Duration::from_millis(10)).await;
    }
}
