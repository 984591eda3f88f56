//! One request, from its head to the end of its answer.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::CONTENT_TYPE;
use http::{Method, Request, Response};
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio_util::sync::WaitForCancellationFutureOwned;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tower::ServiceExt;

use super::activity::{Activity, InFlight};
use super::errors;
use super::worker::Lifecycle;
use crate::guard::{self, NameGuard};
use crate::proxy::{Proxy, ResponseBody, translate_http2};

pub(super) type Upload = guard::Body<Incoming>;
pub(super) type Stack = NameGuard<Proxy<Upload>>;

/// Answers every request of one connection, and keeps count of those in progress.
pub(super) struct Gateway {
    stack: Stack,
    activity: Arc<Activity>,
    lifecycle: Arc<Lifecycle>,
}

impl Gateway {
    pub(super) fn new(stack: Stack, activity: Arc<Activity>, lifecycle: Arc<Lifecycle>) -> Self {
        Self {
            stack,
            activity,
            lifecycle,
        }
    }
}

impl hyper::service::Service<Request<Incoming>> for Gateway {
    type Response = Response<Answer>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Answer>, Infallible>>;

    fn call(&self, mut request: Request<Incoming>) -> Self::Future {
        // Ahead of the guard, whose own calls need the caller's `Host` too.
        translate_http2(&mut request);
        let is_get = request.method() == Method::GET;
        let in_flight = self.activity.begin_request();
        let awaited = self.lifecycle.requests.token();
        let lifecycle = self.lifecycle.clone();
        let answer = self.stack.clone().oneshot(request);
        Box::pin(async move {
            let response = answer.await.unwrap_or_else(errors::no_answer);
            let ending = if is_get && is_event_stream(&response) {
                Ending::AtShutdown(Box::pin(lifecycle.closing.clone().cancelled_owned()))
            } else {
                Ending::ByItself { _awaited: awaited }
            };
            Ok(response.map(|body| Answer {
                body,
                ending,
                _in_flight: in_flight,
            }))
        })
    }
}

fn is_event_stream<B>(response: &Response<B>) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE);
    content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/event-stream"))
}

/// An answer's body, which counts as a request in progress until it is dropped.
pub(super) struct Answer {
    body: guard::Body<ResponseBody<Upload>>,
    ending: Ending,
    _in_flight: InFlight,
}

enum Ending {
    /// Shutdown waits for it. That includes the events that answer a POST, which are one call's.
    ByItself { _awaited: TaskTrackerToken },
    /// A subscription, whose caller reconnects when it ends.
    AtShutdown(Pin<Box<WaitForCancellationFutureOwned>>),
}

impl Body for Answer {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        match (frame, &mut self.ending) {
            (Poll::Pending, Ending::AtShutdown(closing)) => {
                closing.as_mut().poll(cx).map(|()| None)
            }
            (frame, _) => frame,
        }
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
