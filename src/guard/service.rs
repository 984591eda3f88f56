//! Picks the header writes out of the traffic, and hands those that set a name to their own task.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::future::{BoxFuture, Either, MapOk};
use futures_util::{FutureExt, TryFutureExt};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Request, Response};
use http_body_util::BodyExt;
use tokio::time::timeout;
use tower::{BoxError, Service, ServiceExt};
use tracing::Instrument;

use super::api::{Api, CALLERS_PATIENCE, Inner, problem_for};
use super::body::Body;
use super::budget::{Stage, Ticket};
use super::outcome::{Outcome, Report, Verdict};
use super::state::Guard;
use super::write::Write;
use crate::agenta::{
    BODY_LIMIT, Caller, Origin, Problem, Rename, Target, head_size, is_header_write,
};
use crate::hop_by_hop::strip_hop_by_hop;

/// Marks the request with which `nameguard check` looks for a gateway. It cannot be judged.
const PROBE: HeaderName = HeaderName::from_static("nameguard-check");
const BODY_PATIENCE: Duration = Duration::from_secs(10);

/// The service that [`NameGuardLayer`](super::NameGuardLayer) makes.
///
/// On the header route it always answers, with a `nameguard` header that gives the verdict. Every
/// other request goes straight to the inner service, whose errors are passed on.
#[derive(Clone)]
pub struct NameGuard<S> {
    inner: S,
    guard: Arc<Guard>,
}

impl<S> NameGuard<S> {
    pub(super) fn new(inner: S, guard: Arc<Guard>) -> Self {
        Self { inner, guard }
    }
}

type Wrap<R> = fn(Response<R>) -> Response<Body<R>>;

impl<S, B, R> Service<Request<B>> for NameGuard<S>
where
    S: Service<Request<Body<B>>, Response = Response<R>, Error: Into<BoxError>, Future: Send>,
    S: Clone + Send + Sync + 'static,
    B: http_body::Body<Data = Bytes> + Send + Unpin + 'static,
    R: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body<R>>;
    type Error = S::Error;
    type Future =
        Either<MapOk<S::Future, Wrap<R>>, BoxFuture<'static, Result<Self::Response, S::Error>>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        if !is_header_write(request.method(), request.uri().path()) {
            let wrap: Wrap<R> = |response| response.map(Body::new);
            return Either::Left(self.inner.call(request.map(Body::new)).map_ok(wrap));
        }
        // Gives back whatever `poll_ready` reserved: each of the guard's calls waits its own turn.
        self.inner = self.inner.clone();
        let Self { inner, guard } = self.clone();
        let origin = Origin::of(request.headers());
        let answer = answer(inner, guard, request).map(|mut answer| {
            origin.allow_if_harmless(&mut answer);
            Ok(answer)
        });
        Either::Right(answer.boxed())
    }
}

async fn answer<S, B, R>(inner: S, guard: Arc<Guard>, request: Request<B>) -> Response<Body<R>>
where
    S: Service<Request<Body<B>>, Response = Response<R>, Error: Into<BoxError>, Future: Send>,
    S: Clone + Send + Sync + 'static,
    B: http_body::Body<Data = Bytes> + Send + Unpin + 'static,
    R: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    let mut report = Report::new(request.headers());
    let (mut head, mut body) = request.into_parts();
    strip_hop_by_hop(&mut head.headers);
    let (mut bytes, is_probe) = (Bytes::new(), head.headers.contains_key(PROBE));
    let outcome = match admit(&guard, &head, &mut body, &mut bytes).await {
        Ok((target, Some(rename), ticket)) => {
            drop((body, bytes));
            let (caller, inner) = (Caller::new(head, target), Inner::new(inner));
            let api = Api { caller, inner };
            let write = Write::new(guard.clone(), api, rename, ticket, report);
            return see_through(&guard, write).await.map(Body::from);
        }
        // Even an observer keeps to its memory.
        Err(problem) if guard.mode.may_stop() || problem.status.is_server_error() => problem.into(),
        unjudged => {
            report.would_refuse = unjudged.as_ref().err().map(|problem| problem.code);
            let request = Request::from_parts(head, Body::resumed(bytes, body));
            match inner.oneshot(request).await {
                Ok(response) => Outcome::relay(Verdict::Forwarded, response.map(Body::new)),
                Err(error) => problem_for(&error.into()).into(),
            }
        }
    };
    let mut response = match is_probe {
        true => outcome.into_response(),
        false => report.conclude(outcome),
    };
    // Tells `nameguard check` what the live gateway does.
    let mode = HeaderValue::from_static(guard.mode.as_str());
    response.headers_mut().insert("nameguard-mode", mode);
    response
}

/// Makes room for a header write and reads it. It is no rename if it sets no name.
async fn admit<B>(
    guard: &Guard,
    head: &Parts,
    body: &mut B,
    bytes: &mut Bytes,
) -> Result<(Target, Option<Rename>, Ticket), Problem>
where
    B: http_body::Body<Data = Bytes> + Unpin,
{
    let target = Target::parse(&head.uri);
    let length = body.size_hint().exact().unwrap_or(u64::MAX);
    let size = head_size(head) + length.min(BODY_LIMIT as u64) as usize;
    let ticket = guard.budget.admit(size, None).or_else(|| {
        let caller = Caller::new(head.clone(), target.clone().ok()?);
        let project = guard.accepted.project_of(&caller)?;
        guard.budget.admit(size, Some(&project))
    });
    let ticket = ticket.ok_or(Problem::OVERLOADED)?;
    read_body(body, bytes, &ticket).await?;
    ticket.reach(Stage::Waiting);
    Ok((target?, Rename::parse(&head.headers, bytes)?, ticket))
}

/// Runs the write in a task of its own, which neither a hang-up nor the 504 cancels.
async fn see_through(guard: &Guard, write: Box<Write>) -> Response<Bytes> {
    struct Present(Arc<Ticket>);

    impl Drop for Present {
        fn drop(&mut self) {
            self.0.reach(Stage::CallerGone);
        }
    }

    let _caller = Present(write.ticket.clone());
    let task = guard.tasks.spawn(write.run().in_current_span());
    let problem = match timeout(CALLERS_PATIENCE, task).await {
        Ok(Ok(response)) => return response,
        Ok(Err(_panicked)) => Problem::API_FAILED,
        Err(_elapsed) => Problem::API_TIMEOUT,
    };
    // The task reports the verdict, once there is one.
    Outcome::from(problem).into_response()
}

/// Leaves what it has read in `bytes` even when it gives up, so that observing loses nothing.
async fn read_body<B>(body: &mut B, bytes: &mut Bytes, ticket: &Ticket) -> Result<(), Problem>
where
    B: http_body::Body<Data = Bytes> + Unpin,
{
    let mut buffer = BytesMut::new();
    let read = async {
        while buffer.len() as u64 + body.size_hint().lower().min(u32::MAX.into())
            <= BODY_LIMIT as u64
        {
            match body.frame().await {
                Some(Ok(frame)) => {
                    buffer.extend_from_slice(frame.data_ref().map_or(&[], |data| data))
                }
                Some(Err(_)) => return Err(Problem::BODY_INCOMPLETE),
                None => return Ok(()),
            }
        }
        Err(Problem::TOO_LARGE)
    };
    let result = match ticket.unless_shed(timeout(BODY_PATIENCE, read)).await {
        Some(read) => read.unwrap_or(Err(Problem::BODY_INCOMPLETE)),
        None => Err(Problem::OVERLOADED),
    };
    *bytes = buffer.freeze();
    result
}
