//! An answer's body, and what shutdown does about it.

use std::pin::Pin;
use std::task::{Context, Poll};

use http_body::{Body, Frame, SizeHint};
use tokio_util::sync::WaitForCancellationFutureOwned;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::activity::InFlight;

/// Counts as a request in progress until it is dropped.
pub(super) struct AnswerBody<B> {
    pub(super) body: B,
    pub(super) at_shutdown: AtShutdown,
    pub(super) _in_flight: InFlight,
}

pub(super) enum AtShutdown {
    /// The server waits for it.
    Finishes { _awaited: TaskTrackerToken },
    /// It has no end of its own. A clean one makes the caller reconnect.
    Ends(Pin<Box<WaitForCancellationFutureOwned>>),
}

impl<B: Body + Unpin> Body for AnswerBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        if let AtShutdown::Ends(closing) = &mut self.at_shutdown
            && closing.as_mut().poll(cx).is_ready()
        {
            return Poll::Ready(None);
        }
        Pin::new(&mut self.body).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
