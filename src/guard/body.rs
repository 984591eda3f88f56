use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Frame, SizeHint};

/// The body of a request or an answer that has crossed the guard.
///
/// It is the bytes that the guard read or wrote, if any, then what is left of the original.
#[derive(Debug)]
pub struct Body<B> {
    head: Bytes,
    rest: Option<B>,
}

impl<B> Body<B> {
    /// A body that the guard did not touch.
    pub fn new(body: B) -> Self {
        Self::resumed(Bytes::new(), body)
    }

    pub(super) fn resumed(head: Bytes, rest: B) -> Self {
        Self {
            head,
            rest: Some(rest),
        }
    }
}

impl<B> From<Bytes> for Body<B> {
    fn from(head: Bytes) -> Self {
        Self { head, rest: None }
    }
}

impl<B> Default for Body<B> {
    fn default() -> Self {
        Bytes::new().into()
    }
}

impl<B: http_body::Body<Data = Bytes> + Unpin> http_body::Body for Body<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        if !self.head.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.head)))));
        }
        match &mut self.rest {
            Some(rest) => Pin::new(rest).poll_frame(cx),
            None => Poll::Ready(None),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.head.is_empty() && self.rest.as_ref().is_none_or(B::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let head = SizeHint::with_exact(self.head.len() as u64);
        (self.rest.iter()).fold(head, |head, rest| head + rest.size_hint())
    }
}
