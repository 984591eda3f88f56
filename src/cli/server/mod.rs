//! The listener, its workers, and how they stop.

mod activity;
mod connection;
mod errors;
mod service;
mod socket;
mod subscription;
mod worker;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Context;
use futures_util::future::join_all;
use socket2::{Domain, Socket, Type};
use tokio::time::{Instant, sleep, timeout_at};

use self::worker::Worker;
use crate::guard::NameGuardLayer;
use crate::proxy::Upstream;

/// The kernel lowers this to its own limit.
const BACKLOG: i32 = 65_535;

/// Gives connections time to close when the process has no file descriptor left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Binds without `SO_REUSEPORT`, so that a second gateway on the same port is an error.
pub(crate) fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

/// The gateway's public port.
pub(crate) struct Server {
    pub(crate) listener: TcpListener,
    pub(crate) upstream: Upstream,
    pub(crate) layer: NameGuardLayer,
    pub(crate) workers: NonZeroUsize,
    pub(crate) grace: Duration,
}

impl Server {
    /// Serves until `shutdown`, then stops within the grace time.
    ///
    /// The calling runtime is the first worker, and accepts for all of them.
    pub(crate) async fn run(self, shutdown: impl Future<Output = ()>) -> anyhow::Result<()> {
        self.listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(self.listener)?;
        let workers = (0..self.workers.get())
            .map(|index| Worker::start(index, &self.upstream, self.layer.clone()))
            .collect::<anyhow::Result<Vec<_>>>()
            .context("could not start the workers")?;

        tokio::select! {
            () = shutdown => {}
            () = accept(listener, &workers) => {}
        }

        // The rest of the grace time is for the process to exit in.
        let deadline = Instant::now() + self.grace.mul_f32(0.95);
        if timeout_at(deadline, stop(&workers, &self.layer))
            .await
            .is_err()
        {
            tracing::warn!("the grace time ran out with work in progress");
        }
        Ok(())
    }
}

/// Hands each new connection to the worker that has the fewest.
async fn accept(listener: tokio::net::TcpListener, workers: &[Worker]) {
    loop {
        match listener.accept().await {
            Ok((stream, client)) => {
                let idlest = workers.iter().min_by_key(|worker| worker.connections());
                idlest
                    .expect("there is a worker")
                    .serve(stream, client.ip());
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::error!(%error, "could not accept a connection");
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn stop(workers: &[Worker], layer: &NameGuardLayer) {
    let requests = join_all(workers.iter().map(Worker::finish_requests));
    // Alongside, or one long download would leave no time to settle.
    tokio::join!(requests, layer.drain());
    // Again, for a write that was still arriving.
    layer.drain().await;
    join_all(workers.iter().map(Worker::close_streams)).await;
}
