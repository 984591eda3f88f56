//! One request, from its head to the end of its answer.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::CONNECTION;
use http::{HeaderValue, Method, Request, Response, Version};
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tower::Service;

use super::activity::{Activity, InFlight, Sequel};
use super::errors;
use super::subscription::Subscription;
use super::worker::Lifecycle;
use crate::guard::{self, NameGuard};
use crate::proxy::{Proxy, ResponseBody, translate_http2};

pub(super) type Upload = guard::Body<Incoming>;
pub(super) type Download = guard::Body<ResponseBody<Upload>>;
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
        let is_get = request.method() == Method::GET && request.body().is_end_stream();
        let version = request.version();
        // Ahead of the guard, whose own calls need the caller's `Host` too.
        translate_http2(&mut request);
        let in_flight = self.activity.begin_request();
        let awaited = self.lifecycle.requests.token();
        let lifecycle = self.lifecycle.clone();
        // The proxy is always ready, and so is the guard around it.
        let answer = self.stack.clone().call(request);
        Box::pin(async move {
            let response = answer.await.unwrap_or_else(errors::no_answer);
            let is_subscription = is_get && Subscription::is(&response);
            let (mut head, body) = response.into_parts();
            let content = if !is_subscription {
                Content::Finite {
                    body,
                    _awaited: awaited,
                }
            } else if version == Version::HTTP_11 {
                head.headers
                    .insert(CONNECTION, HeaderValue::from_static("close"));
                in_flight
                    .activity()
                    .end_with(Sequel::Events(Subscription::new(body, &lifecycle)));
                Content::HandedOver
            } else {
                Content::Endless(Subscription::new(body, &lifecycle))
            };
            Ok(Response::from_parts(
                head,
                Answer {
                    content,
                    _in_flight: in_flight,
                },
            ))
        })
    }
}

/// An answer's body, which counts as a request in progress until it is dropped.
pub(super) struct Answer {
    content: Content,
    _in_flight: InFlight,
}

enum Content {
    /// Shutdown waits for it.
    Finite {
        body: Download,
        _awaited: TaskTrackerToken,
    },
    Endless(Box<Subscription>),
    /// hyper writes only the head.
    HandedOver,
}

impl Body for Answer {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        match &mut self.content {
            Content::Finite { body, .. } => Pin::new(body).poll_frame(cx),
            Content::Endless(subscription) => subscription.poll_frame(cx),
            Content::HandedOver => Poll::Pending,
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(&self.content, Content::Finite { body, .. } if body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        match &self.content {
            Content::Finite { body, .. } => body.size_hint(),
            _ => SizeHint::default(),
        }
    }
}
