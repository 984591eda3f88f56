//! One thread's share of the connections.

use std::net::IpAddr;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio::runtime::{self, Handle};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use tower::Layer;

use super::connection;
use super::service::Upload;
use crate::guard::NameGuardLayer;
use crate::proxy::{Proxy, Upstream};

/// A single-threaded runtime with its own upstream pool, so that a request stays on one thread.
pub(super) struct Worker {
    runtime: Handle,
    proxy: Proxy<Upload>,
    layer: NameGuardLayer,
    lifecycle: Arc<Lifecycle>,
    _ends_thread: DropGuard,
}

/// What a worker has in progress, and how far its shutdown has come.
#[derive(Default)]
pub(super) struct Lifecycle {
    /// Connections that may have more to send.
    pub(super) connections: TaskTracker,
    /// Requests that will end by themselves.
    pub(super) requests: TaskTracker,
    /// Cancelled first: a connection takes no further request.
    pub(super) draining: CancellationToken,
    /// Cancelled last: endless streams end.
    pub(super) closing: CancellationToken,
}

impl Worker {
    /// Worker 0 is the calling runtime. Any other gets a thread that lasts as long as it does.
    pub(super) fn start(
        index: usize,
        upstream: &Upstream,
        layer: NameGuardLayer,
    ) -> anyhow::Result<Self> {
        let dropped = CancellationToken::new();
        let runtime = if index == 0 {
            Handle::current()
        } else {
            let runtime = runtime::Builder::new_current_thread()
                .enable_all()
                .build()?;
            let (handle, dropped) = (runtime.handle().clone(), dropped.clone());
            std::thread::Builder::new()
                .name(format!("worker-{index}"))
                .spawn(move || runtime.block_on(dropped.cancelled()))?;
            handle
        };
        Ok(Self {
            runtime,
            proxy: Proxy::new(upstream.clone())?,
            layer,
            lifecycle: Arc::default(),
            _ends_thread: dropped.drop_guard(),
        })
    }

    pub(super) fn connections(&self) -> usize {
        self.lifecycle.connections.len()
    }

    /// Moves `stream` from the accepting runtime to this worker's.
    pub(super) fn serve(&self, stream: TcpStream, client: IpAddr) {
        let service = self.layer.layer(self.proxy.for_client(client));
        let _runtime = self.runtime.enter();
        match stream.into_std().and_then(TcpStream::from_std) {
            Ok(stream) => connection::spawn(stream, service, self.lifecycle.clone()),
            Err(error) => tracing::error!(%error, "could not hand a connection to a worker"),
        }
    }

    /// Takes no more requests, and waits for all but the endless streams.
    pub(super) async fn finish_requests(&self) {
        self.lifecycle.draining.cancel();
        self.lifecycle.requests.close();
        self.lifecycle.requests.wait().await;
    }

    /// Ends the endless streams, and waits until every answer has left.
    pub(super) async fn close_streams(&self) {
        self.lifecycle.closing.cancel();
        self.lifecycle.connections.close();
        self.lifecycle.connections.wait().await;
    }
}
