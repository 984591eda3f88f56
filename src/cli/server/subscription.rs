//! An event stream that has no end of its own.
//!
//! A browser holds one open for hours, and it is idle nearly all that time. So on HTTP/1.1, hyper
//! lets go of the caller's socket once the head has left, and its buffers are freed.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Buf, Bytes};
use http::header::CONTENT_TYPE;
use http::{Response, StatusCode};
use http_body::{Body, Frame};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_util::sync::WaitForCancellationFutureOwned;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::service::Download;
use super::worker::Lifecycle;

pub(super) struct Subscription {
    events: Download,
    closing: Pin<Box<WaitForCancellationFutureOwned>>,
    _connection: TaskTrackerToken,
}

impl Subscription {
    /// Whether the answer to a GET is one. The events that answer a POST end with that call.
    pub(super) fn is(response: &Response<Download>) -> bool {
        let content_type = || response.headers().get(CONTENT_TYPE);
        response.body().size_hint().exact().is_none()
            && response.status() == StatusCode::OK
            && content_type().is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"))
    }

    pub(super) fn new(events: Download, lifecycle: &Lifecycle) -> Box<Self> {
        Box::new(Self {
            events,
            closing: Box::pin(lifecycle.closing.clone().cancelled_owned()),
            _connection: lifecycle.connections.token(),
        })
    }

    /// Ends cleanly at shutdown, which makes the caller reconnect.
    pub(super) fn poll_frame(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if self.closing.as_mut().poll(cx).is_ready() {
            return Poll::Ready(None);
        }
        Pin::new(&mut self.events).poll_frame(cx)
    }

    /// Writes the events as the chunks of a body whose head has been sent (RFC 9112, 7.1).
    pub(super) async fn relay(mut self: Box<Self>, caller: &mut TcpStream) -> io::Result<()> {
        loop {
            let mut ignored = [0; 32];
            let frame = tokio::select! {
                frame = poll_fn(|cx| self.poll_frame(cx)) => frame,
                read = caller.read(&mut ignored) => match read? {
                    0 => return Ok(()),
                    _ => continue,
                },
            };
            let Some(frame) = frame else {
                return caller.write_all(b"0\r\n\r\n").await;
            };
            let data = frame
                .map_err(io::Error::other)?
                .into_data()
                .unwrap_or_default();
            if !data.is_empty() {
                let size = Bytes::from(format!("{:x}\r\n", data.len()));
                caller
                    .write_all_buf(&mut size.chain(data).chain(&b"\r\n"[..]))
                    .await?;
            }
        }
    }
}
