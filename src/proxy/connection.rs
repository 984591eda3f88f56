//! One connection to the upstream, driven by the request that is using it.
//!
//! No task stands behind a connection. That spares two hand-overs between tasks for each request,
//! and a request that is dropped half way takes its connection with it.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use http_body::Body;
use http_body_util::{Either, Empty};
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1};
use hyper_util::rt::TokioIo;
use tokio::task::unconstrained;
use tokio::time::Instant;
use tower::BoxError;

use super::connector::Connector;
use super::headers::MAX_HEADERS;

/// Also the limit on an answer's head. A larger one saves system calls, and costs each slow
/// download memory.
const LARGEST_READ: usize = 128 * 1024;

/// A body that the proxy can send upstream.
pub trait RequestBody: Body<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static {}

impl<B: Body<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static> RequestBody for B {}

/// The caller's request, or a copy of one that has no body.
pub(super) type Outgoing<B> = Request<Either<B, Empty<Bytes>>>;

pub(super) struct Connection<B> {
    pub(super) opened: Instant,
    sender: http1::SendRequest<Either<B, Empty<Bytes>>>,
    /// Moves the bytes. `None` once the connection has closed.
    driver: Option<BoxFuture<'static, hyper::Result<()>>>,
}

impl<B: RequestBody> Connection<B> {
    pub(super) async fn open(connector: &Connector) -> io::Result<Self> {
        let socket = TokioIo::new(connector.connect().await?);
        let handshake = http1::Builder::new()
            .max_headers(MAX_HEADERS)
            .max_buf_size(LARGEST_READ)
            .handshake(socket);
        let (sender, driver) = handshake.await.map_err(io::Error::other)?;
        Ok(Self {
            opened: Instant::now(),
            sender,
            driver: Some(Box::pin(driver.with_upgrades())),
        })
    }

    /// Reads and writes what it can. A failure reaches the request or the body that it concerns.
    fn drive(&mut self, waker: &Waker) {
        if let Some(driver) = &mut self.driver
            && let Poll::Ready(_) = driver.as_mut().poll(&mut Context::from_waker(waker))
        {
            self.driver = None;
        }
    }

    /// Drives the connection until `output`, which nothing else feeds, has something.
    ///
    /// The task's waker is registered only when there is nothing yet. Otherwise hyper's channels
    /// would wake the task for what it has just taken from them.
    pub(super) fn poll_output<T>(
        &mut self,
        cx: &Context<'_>,
        mut output: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        for waker in [Waker::noop(), cx.waker()] {
            self.drive(waker);
            if let ready @ Poll::Ready(_) = output(&mut Context::from_waker(Waker::noop())) {
                return ready;
            }
        }
        Poll::Pending
    }

    /// Whether the last exchange is complete in both directions, and the upstream has not closed.
    pub(super) fn is_reusable(&mut self) -> bool {
        self.drive(Waker::noop());
        self.sender.is_ready()
    }

    /// The error holds the request if none of it was written.
    pub(super) async fn send(
        &mut self,
        request: Outgoing<B>,
    ) -> Result<Response<Incoming>, TrySendError<Outgoing<B>>> {
        // If tokio made this yield, no waker would bring the task back.
        let mut answer = pin!(unconstrained(self.sender.try_send_request(request)));
        poll_fn(|cx| self.poll_output(cx, |cx| answer.as_mut().poll(cx))).await
    }

    /// Drives the connection until hyper lets go of the socket.
    pub(super) async fn finish(self) {
        if let Some(driver) = self.driver {
            let _ = driver.await;
        }
    }
}
