//! One request, from its head to its answer's.

use std::cell::RefCell;
use std::convert::Infallible;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::header::{CONNECTION, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode, Version};
use http_body::Body;
use hyper::body::Incoming;
use tower::Service;

use super::answer::{AnswerBody, AtShutdown};
use super::lifecycle::Lifecycle;
use super::refusals;
use super::socket::Socket;
use crate::agenta::Origin;
use crate::guard::{self, NameGuard, problem_for};
use crate::proxy::{self, Proxy, ResponseBody};

pub(super) type Upload = guard::Body<Incoming>;
type Download = guard::Body<ResponseBody<Upload>>;
pub(super) type Stack = NameGuard<Proxy<Upload>>;

/// Answers every request of one connection, and keeps count of those in progress.
pub(super) struct Gateway {
    stack: RefCell<Stack>,
    socket: Socket,
    lifecycle: Arc<Lifecycle>,
}

impl Gateway {
    pub(super) fn new(stack: Stack, socket: Socket, lifecycle: Arc<Lifecycle>) -> Self {
        Self {
            stack: RefCell::new(stack),
            socket,
            lifecycle,
        }
    }
}

impl hyper::service::Service<Request<Incoming>> for Gateway {
    type Response = Response<AnswerBody<Download>>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn call(&self, mut request: Request<Incoming>) -> Self::Future {
        let is_get = request.method() == Method::GET && request.body().is_end_stream();
        let is_http1 = request.version() < Version::HTTP_2;
        let origin = Origin::of(request.headers());
        let is_head = request.method() == Method::HEAD;
        let http10 = (request.version() == Version::HTTP_10).then(|| self.socket.clone());
        let mut in_flight = self.socket.activity.begin_request();
        let lifecycle = self.lifecycle.clone();
        let _awaited = lifecycle.requests.token();
        let answer = refusals::check_head(&request).map(|()| {
            // Ahead of the guard, whose own calls need the caller's `Host` too.
            proxy::normalize(&mut request);
            // The proxy is always ready, and so is the guard around it.
            self.stack.borrow_mut().call(request)
        });
        Box::pin(async move {
            let answer = match answer {
                Ok(answer) => answer.await.map_err(|error| problem_for(&error.into())),
                Err(problem) => Err(problem),
            };
            let mut response = answer.unwrap_or_else(|problem| {
                let mut response = problem.into_response();
                origin.allow_if_harmless(&mut response);
                // On HTTP/2, hyper would send the body.
                response.map(|body| if is_head { Download::default() } else { body })
            });
            // HTTP/1.0 has no chunks, so nothing else would tell a broken answer from a whole one.
            if let Some(socket) = http10.filter(|_| response.body().size_hint().exact().is_none()) {
                socket.reset_unless_shut_down();
            }

            let is_events = is_event_stream(&response);
            if is_events {
                in_flight.note_events();
            }
            // The events that answer a POST end with that call.
            let is_subscription = is_events && is_get;
            let at_shutdown = if is_subscription {
                in_flight.note_subscription();
                AtShutdown::Ends(Box::pin(lifecycle.closing.clone().cancelled_owned()))
            } else {
                AtShutdown::Finishes { _awaited }
            };
            if is_http1 && (is_subscription || lifecycle.draining.is_cancelled()) {
                // A WebSocket's 101 keeps its own.
                let connection = response.headers_mut().entry(CONNECTION);
                connection.or_insert(HeaderValue::from_static("close"));
            }
            Ok(response.map(|body| AnswerBody {
                body,
                at_shutdown,
                _in_flight: in_flight,
            }))
        })
    }
}

fn is_event_stream(response: &Response<Download>) -> bool {
    let content_type = || response.headers().get(CONTENT_TYPE);
    response.body().size_hint().exact().is_none()
        && response.status() == StatusCode::OK
        && content_type().is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"))
}
