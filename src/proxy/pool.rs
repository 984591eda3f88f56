//! Idle connections to the upstream.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use http::{Request, Response};
use hyper::body::Incoming;
use tokio::time::Instant;

use super::connection::Connection;
use super::connector::Connector;
use super::{Error, RequestBody, Upstream};

/// The API closes an idle connection after 2 or 5 s, unannounced. A request that crosses that
/// close could not be sent again, so the proxy lets go first.
const IDLE_LIMIT: Duration = Duration::from_secs(1);

pub(super) struct Pool<B> {
    connector: Connector,
    idle: Mutex<Idle<B>>,
}

struct Idle<B> {
    /// Each with the time that it expires, oldest first.
    connections: Vec<(Instant, Connection<B>)>,
    has_reaper: bool,
}

impl<B: RequestBody> Pool<B> {
    pub(super) fn new(connector: Connector) -> Self {
        let idle = Mutex::new(Idle {
            connections: Vec::new(),
            has_reaper: false,
        });
        Self { connector, idle }
    }

    pub(super) fn upstream(&self) -> &Upstream {
        &self.connector.upstream
    }

    /// Sends `request` once, and returns the connection that the answer's body is arriving on.
    pub(super) async fn send(
        &self,
        mut request: Request<B>,
    ) -> Result<(Response<Incoming>, Connection<B>), Error> {
        loop {
            let (mut connection, is_fresh) = match self.take() {
                Some(idle) => (idle, false),
                // Boxed, or every request's future would have room for a TLS handshake.
                None => match Box::pin(Connection::open(&self.connector)).await {
                    Ok(fresh) => (fresh, true),
                    Err(error) => return Err(Error::NotSent(error)),
                },
            };
            let mut failure = match connection.send(request).await {
                Ok(response) => return Ok((response, connection)),
                Err(failure) => failure,
            };
            request = match failure.take_message() {
                Some(unsent) if !is_fresh => unsent,
                Some(_) => return Err(Error::NotSent(io::Error::other(failure.into_error()))),
                None => return Err(Error::possibly_sent(failure.into_error())),
            };
        }
    }

    /// Keeps `connection` for another request, if it is fit for one.
    pub(super) fn put(self: &Arc<Self>, mut connection: Connection<B>) {
        if !connection.is_reusable() {
            return;
        }
        let mut idle = self.idle();
        idle.connections
            .push((Instant::now() + IDLE_LIMIT, connection));
        if !std::mem::replace(&mut idle.has_reaper, true) {
            tokio::spawn(Self::reap(Arc::downgrade(self)));
        }
    }

    /// The most recently used connection, so that those left from a burst expire.
    fn take(&self) -> Option<Connection<B>> {
        let (expiry, connection) = self.idle().connections.pop()?;
        (Instant::now() < expiry).then_some(connection)
    }

    /// Closes connections as they expire, until there are none.
    async fn reap(pool: Weak<Self>) {
        while let Some(next) = pool.upgrade().and_then(|pool| pool.close_expired()) {
            tokio::time::sleep_until(next).await;
        }
    }

    /// Returns when the next connection expires.
    fn close_expired(&self) -> Option<Instant> {
        let now = Instant::now();
        let mut idle = self.idle();
        idle.connections.retain(|(expiry, _)| now < *expiry);
        idle.has_reaper = !idle.connections.is_empty();
        idle.connections.first().map(|(expiry, _)| *expiry)
    }

    fn idle(&self) -> MutexGuard<'_, Idle<B>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
