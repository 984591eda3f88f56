//! One thread's share of the connections.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::sync::{CancellationToken, DropGuard};
use tower::Layer;

use super::connection;
use super::lifecycle::Lifecycle;
use super::service::Upload;
use crate::guard::NameGuardLayer;
use crate::proxy::{Proxy, Upstream, tcp};

/// A runtime for a worker, which the thread that runs the server needs too.
pub(crate) fn runtime() -> io::Result<Runtime> {
    Builder::new_current_thread()
        // By default a task that another thread wakes gets one turn in 31. A request that the guard
        // has shed would keep its memory while a flood of new ones came in.
        .global_queue_interval(2)
        // Finishing the ready tasks before looking for more lets their calls to the store share a write.
        .event_interval(256)
        .enable_all()
        .build()
}

/// A single-threaded runtime with its own upstream pool, so that a request stays on one thread.
pub(super) struct Worker {
    pub(super) lifecycle: Arc<Lifecycle>,
    runtime: Handle,
    proxy: Proxy<Upload>,
    layer: NameGuardLayer,
    _ends_thread: DropGuard,
}

impl Worker {
    /// Worker 0 is the calling runtime. Any other gets a thread that lasts as long as it does.
    pub(super) fn start(
        index: usize,
        upstream: &Upstream,
        layer: &NameGuardLayer,
        lifecycle: Lifecycle,
    ) -> anyhow::Result<Self> {
        let dropped = CancellationToken::new();
        let runtime = if index == 0 {
            Handle::current()
        } else {
            let runtime = runtime()?;
            let (handle, dropped) = (runtime.handle().clone(), dropped.clone());
            std::thread::Builder::new()
                .name(format!("worker-{index}"))
                .spawn(move || runtime.block_on(dropped.cancelled()))?;
            handle
        };
        Ok(Self {
            lifecycle: Arc::new(lifecycle),
            runtime,
            proxy: Proxy::new(upstream.clone())?,
            layer: layer.clone(),
            _ends_thread: dropped.drop_guard(),
        })
    }

    /// Serves `stream` on this worker's runtime.
    pub(super) fn serve(&self, stream: std::net::TcpStream, client: IpAddr) {
        let _runtime = self.runtime.enter();
        match TcpStream::from_std(stream) {
            // Tuning fails only for a caller that has gone.
            Ok(stream) if tcp::tune(&stream).is_err() => {}
            Ok(stream) => {
                let stack = self.layer.layer(self.proxy.for_client(client));
                connection::spawn(stream, stack, self.lifecycle.clone());
            }
            Err(error) => tracing::error!(%error, "could not hand a connection to a worker"),
        }
    }
}
