//! Picks the header writes out of the traffic, and hands those that set a name to their own task.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::future::{BoxFuture, Either, MapOk};
use futures_util::{FutureExt, TryFutureExt};
use http::{Request, Response};
use http_body_util::BodyExt;
use tokio::time::{timeout, timeout_at};
use tower::{BoxError, Service, ServiceExt};

use super::api::{Api, describe_failure};
use super::outcome::{Outcome, RequestId, Verdict};
use super::write::{CALLERS_PATIENCE, Write};
use super::{Body, Guard};
use crate::agenta::envelope::Problem;
use crate::agenta::{BODY_LIMIT, Rename, is_header_write};
use crate::proxy::strip_hop_by_hop;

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

        let answer = async move {
            let request_id = RequestId::of(request.headers());
            let (mut head, mut body) = request.into_parts();
            strip_hop_by_hop(&mut head.headers);
            let mut bytes = Bytes::new();
            let parsed = read_body(&mut body, &mut bytes)
                .await
                .and_then(|()| Rename::parse(&mut head, &bytes, guard.legacy_agent));
            let unjudged = match parsed {
                Ok(Some((caller, rename))) => {
                    let write = Write::new(guard.clone(), rename, request_id);
                    let api = Api::new(inner, caller);
                    return see_through(&guard, write, api).await.map(Body::from);
                }
                Err(problem) if guard.enforces() => {
                    return Outcome::problem(Verdict::Rejected, problem)
                        .report_unjudged(&request_id);
                }
                Err(problem) => (Verdict::WouldRefuse, Some(problem.code)),
                Ok(None) => (Verdict::Forwarded, None),
            };
            let outcome = match inner
                .oneshot(Request::from_parts(head, Body::resumed(bytes, body)))
                .await
            {
                Ok(response) => Outcome {
                    verdict: unjudged.0,
                    code: unjudged.1,
                    response: response.map(Body::new),
                },
                Err(error) => {
                    let (fate, problem) = describe_failure(&error.into());
                    Outcome::problem(Verdict::without_answer(fate), problem)
                }
            };
            outcome.report_unjudged(&request_id)
        };
        Either::Right(answer.map(Ok).boxed())
    }
}

/// Runs the write in a task of its own, which neither a hang-up nor the 504 cancels.
async fn see_through(guard: &Guard, write: Write, api: Api) -> Response<Bytes> {
    let deadline = write.started + CALLERS_PATIENCE;
    let problem = match timeout_at(deadline, guard.tasks.spawn(write.run(api))).await {
        Ok(Ok(response)) => return response,
        Ok(Err(_panicked)) => Problem::api_failed(),
        Err(_elapsed) => Problem::api_timeout(),
    };
    // The task reports the verdict, once there is one.
    Outcome::problem(Verdict::Unknown, problem).into_response()
}

/// Leaves what it has read in `bytes` even when it gives up, so that observing loses nothing.
async fn read_body<B>(body: &mut B, bytes: &mut Bytes) -> Result<(), Problem>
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
                Some(Err(_)) => return Err(Problem::body_incomplete()),
                None => return Ok(()),
            }
        }
        Err(Problem::too_large())
    };
    let result = timeout(BODY_PATIENCE, read)
        .await
        .unwrap_or_else(|_| Err(Problem::body_incomplete()));
    *bytes = buffer.freeze();
    result
}
