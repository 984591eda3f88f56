//! The main port, from binding it to the end of the grace time.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::time::Duration;
use std::{io, iter};

use anyhow::Context;
use futures_util::future::join_all;
use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

use super::lifecycle::Lifecycle;
use super::worker::Worker;
use crate::guard::NameGuardLayer;
use crate::proxy::Upstream;

/// The kernel lowers this to its own limit.
const BACKLOG: u16 = u16::MAX;

/// Gives connections time to close when the process has no file descriptor left.
pub(super) const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Binds without `SO_REUSEPORT`, so that a second gateway on the same port is an error.
pub(crate) fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG.into())?;
    TcpListener::from_std(socket.into())
}

/// The guard around a proxy, on as many threads as there are workers.
pub(crate) struct Server {
    pub(crate) upstream: Upstream,
    pub(crate) layer: NameGuardLayer,
    pub(crate) workers: NonZeroUsize,
    pub(crate) grace: Duration,
}

impl Server {
    /// Serves until `shutdown`, then stops within the grace time.
    ///
    /// The calling runtime is the first worker, and accepts for all of them.
    pub(crate) async fn run(
        self,
        listener: TcpListener,
        shutdown: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let workers = Lifecycle::for_workers()
            .take(self.workers.get())
            .enumerate()
            .map(|(index, lifecycle)| Worker::start(index, &self.upstream, &self.layer, lifecycle))
            .collect::<anyhow::Result<Vec<_>>>()
            .context("could not start the workers")?;

        tokio::select! {
            () = shutdown => {}
            () = accept(&listener, &workers) => {}
        }
        for (stream, client) in close(listener)? {
            idlest(&workers).serve(stream, client.ip());
        }

        // The rest of the grace time is for the process to exit in.
        let stop = timeout(self.grace.mul_f32(0.95), stop(&workers, &self.layer));
        if stop.await.is_err() {
            tracing::warn!("the grace time ran out before every connection and put-back had ended");
        }
        Ok(())
    }
}

async fn accept(listener: &TcpListener, workers: &[Worker]) {
    loop {
        let accepted = listener.accept().await;
        match accepted.and_then(|(stream, client)| Ok((stream.into_std()?, client))) {
            Ok((stream, client)) => idlest(workers).serve(stream, client.ip()),
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::error!(%error, "could not accept a connection");
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

/// Returns the connections that the kernel has already established, which closing would reset.
fn close(listener: TcpListener) -> io::Result<Vec<(std::net::TcpStream, SocketAddr)>> {
    let listener = listener.into_std()?;
    let waiting = iter::from_fn(|| listener.accept().ok()).take(BACKLOG.into());
    Ok(waiting
        .filter(|(stream, _)| stream.set_nonblocking(true).is_ok())
        .collect())
}

fn idlest(workers: &[Worker]) -> &Worker {
    let idlest = workers
        .iter()
        .min_by_key(|it| it.lifecycle.connections.len());
    idlest.expect("there is a worker")
}

async fn stop(workers: &[Worker], layer: &NameGuardLayer) {
    let lifecycles = || workers.iter().map(|worker| &*worker.lifecycle);
    // Side by side, or one long download would leave the guard no time to put names back.
    tokio::join!(
        join_all(lifecycles().map(Lifecycle::finish_requests)),
        layer.drain()
    );
    join_all(lifecycles().map(Lifecycle::close_connections)).await;
    // Again, for a write that was still on its way.
    layer.drain().await;
}
