//! Idle connections to the upstream.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::{Request, Response};
use http_body_util::{Either, Empty};
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::connection::{Connection, Outgoing, RequestBody};
use super::connector::Connector;
use super::error::Error;
use super::upstream::Upstream;

/// The API closes an idle connection after 2 or 5 s, unannounced. A write that crosses that
/// close could not be sent again, so the proxy lets go first.
const IDLE_LIMIT: Duration = Duration::from_secs(1);

/// Only a new connection looks the upstream's name up, and steady traffic would never need one.
const AGE_LIMIT: Duration = Duration::from_secs(30);

/// An answer, and the connection that its body is arriving on.
type Exchange<B> = (Response<Incoming>, Connection<B>);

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

    pub(super) async fn send(&self, request: Request<B>) -> Result<Exchange<B>, Error> {
        let is_read = request.method().is_safe() && request.body().is_end_stream();
        let mut request = request.map(Either::Left);
        while let Some(mut connection) = self.take() {
            let copy = is_read.then(|| copy_head(&request));
            let mut failure = match connection.send(request).await {
                Ok(response) => return Ok((response, connection)),
                Err(failure) => failure,
            };
            request = match (failure.take_message(), copy) {
                (Some(unsent), _) => unsent,
                // The upstream closed as the request arrived (RFC 9112, 9.3.1).
                (None, Some(copy)) if !failure.error().is_parse() => {
                    let again = Box::pin(self.send_fresh(copy)).await;
                    // Whatever stopped the copy, the first may have been seen.
                    return again.map_err(|_| Error::possibly_sent(failure.into_error()));
                }
                (None, _) => return Err(Error::possibly_sent(failure.into_error())),
            };
        }
        // Boxed, or every request's future would have room for a TLS handshake.
        Box::pin(self.send_fresh(request)).await
    }

    async fn send_fresh(&self, request: Outgoing<B>) -> Result<Exchange<B>, Error> {
        let connection = Connection::open(&self.connector).await;
        let mut connection = connection.map_err(Error::NotSent)?;
        match connection.send(request).await {
            Ok(response) => Ok((response, connection)),
            Err(failure) if failure.message().is_some() => {
                Err(Error::NotSent(io::Error::other(failure.into_error())))
            }
            Err(failure) => Err(Error::possibly_sent(failure.into_error())),
        }
    }

    /// Keeps `connection` for another request, if it is fit for one.
    pub(super) fn put(self: &Arc<Self>, mut connection: Connection<B>) {
        let now = Instant::now();
        if now >= connection.opened + AGE_LIMIT || !connection.is_reusable() {
            return;
        }
        let mut idle = self.idle.lock();
        idle.connections.push((now + IDLE_LIMIT, connection));
        if !std::mem::replace(&mut idle.has_reaper, true) {
            tokio::spawn(Self::reap(Arc::downgrade(self)));
        }
    }

    /// The most recently used connection, so that those left from a burst expire.
    fn take(&self) -> Option<Connection<B>> {
        let (expiry, connection) = self.idle.lock().connections.pop()?;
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
        let mut idle = self.idle.lock();
        idle.connections.retain(|(expiry, _)| now < *expiry);
        idle.has_reaper = !idle.connections.is_empty();
        idle.connections.first().map(|(expiry, _)| *expiry)
    }
}

fn copy_head<B>(request: &Outgoing<B>) -> Outgoing<B> {
    let mut copy = Request::new(Either::Right(Empty::new()));
    copy.method_mut().clone_from(request.method());
    copy.uri_mut().clone_from(request.uri());
    copy.headers_mut().clone_from(request.headers());
    copy
}
