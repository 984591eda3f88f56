//! The body of the upstream's answer.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;

use super::connection::{Connection, RequestBody};
use super::pool::Pool;

/// The upstream's answer, read only as fast as it is polled.
///
/// Its connection goes back to the pool at the end of the body, and closes if the body is dropped
/// before that.
pub struct ResponseBody<B: RequestBody> {
    frames: Incoming,
    source: Option<(Connection<B>, Arc<Pool<B>>)>,
    /// Held back for one poll: a server that meets it drops whatever it has not yet written.
    failure: Option<hyper::Error>,
}

impl<B: RequestBody> ResponseBody<B> {
    pub(super) fn new(frames: Incoming, connection: Connection<B>, pool: Arc<Pool<B>>) -> Self {
        let mut body = Self::detached(frames);
        body.source = Some((connection, pool));
        // An empty body is never polled.
        if body.is_end_stream() {
            body.release();
        }
        body
    }

    /// A body that needs no more of its connection.
    pub(super) fn detached(frames: Incoming) -> Self {
        Self {
            frames,
            source: None,
            failure: None,
        }
    }

    fn release(&mut self) {
        if let Some((connection, pool)) = self.source.take() {
            pool.put(connection);
        }
    }
}

impl<B: RequestBody> Body for ResponseBody<B> {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if let Some(failure) = self.failure.take() {
            return Poll::Ready(Some(Err(failure)));
        }
        let Self { frames, source, .. } = &mut *self;
        let mut next = |cx: &mut Context<'_>| Pin::new(&mut *frames).poll_frame(cx);
        let frame = ready!(match source {
            Some((connection, _)) => connection.poll_output(cx, next),
            None => next(cx),
        });
        if let Some(Err(failure)) = frame {
            self.failure = Some(failure);
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        if frame.is_none() || self.is_end_stream() {
            self.release();
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.frames.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.frames.size_hint()
    }
}
