//! The inner service, called with one caller's credential.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Limited};
use tokio::time::timeout;
use tower::{BoxError, Service, ServiceExt};

use super::body::Body;
use super::pace::Lane;
use super::reply::Reply;
use crate::agenta::{Caller, Problem};

/// How long to wait for a call that sets no name.
pub(super) const READ_PATIENCE: Duration = Duration::from_secs(5);
/// Under the 30 seconds after which an agent's runner gives up.
pub(super) const CALLERS_PATIENCE: Duration = Duration::from_secs(25);
/// An answer settles a write, so it is worth waiting for long after the caller has gone.
const WRITE_PATIENCE: Duration = CALLERS_PATIENCE.saturating_add(Duration::from_secs(5 * 60));

/// Far above any row, whose name and description the API does not limit.
const ROW_LIMIT: usize = 16 << 20;

type Streamed = Response<UnsyncBoxBody<Bytes, io::Error>>;
type Call = dyn Fn(Request<Bytes>) -> BoxFuture<'static, Result<Streamed, BoxError>> + Send + Sync;

/// The inner service, with its type erased.
#[derive(Clone)]
pub(super) struct Inner {
    call: Arc<Call>,
    /// For background calls: the lane that hears what each answer says of the quota.
    lane: Option<Arc<Lane>>,
}

pub(super) struct Api {
    pub(super) caller: Caller,
    pub(super) inner: Inner,
}

impl Inner {
    pub(super) fn new<S, B, R>(inner: S) -> Self
    where
        S: Service<Request<Body<B>>, Response = Response<R>, Error: Into<BoxError>, Future: Send>,
        S: Clone + Send + Sync + 'static,
        B: Send + 'static,
        R: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let call = move |request: Request<Bytes>| {
            let answer = inner.clone().oneshot(request.map(Body::from));
            let erase = |body: R| body.map_err(io::Error::other).boxed_unsync();
            let erased = answer.map(move |answer| Ok(answer.map_err(Into::into)?.map(erase)));
            erased.boxed()
        };
        Self {
            call: Arc::new(call),
            lane: None,
        }
    }

    pub(super) fn in_lane(self, lane: Arc<Lane>) -> Self {
        let lane = Some(lane);
        Self { lane, ..self }
    }

    /// Returns once the answer's head has come.
    pub(super) async fn call(&self, request: Request<Bytes>) -> Result<Streamed, BoxError> {
        let answer = (self.call)(request).await?;
        if let Some(lane) = &self.lane {
            lane.hear(answer.headers());
        }
        Ok(answer)
    }

    /// Returns the whole answer, of at most `limit` bytes.
    pub(super) async fn fetch(
        &self,
        request: Request<Bytes>,
        limit: usize,
        patience: Duration,
    ) -> Result<Response<Bytes>, Problem> {
        let whole = async {
            let (head, body) = self.call(request).await?.into_parts();
            let body = Limited::new(body, limit).collect().await?;
            Ok::<_, BoxError>(Response::from_parts(head, body.to_bytes()))
        };
        match timeout(patience, whole).await {
            Ok(answer) => answer.map_err(|error| problem_for(&error)),
            Err(_elapsed) => Err(Problem::API_TIMEOUT),
        }
    }
}

impl Api {
    /// A copy that can be kept after the request has gone.
    pub(super) fn detached(&self) -> Self {
        let (caller, inner) = (self.caller.detached(), self.inner.clone());
        Self { caller, inner }
    }

    pub(super) async fn read(&self) -> Reply {
        self.send(self.caller.read(), READ_PATIENCE).await
    }

    pub(super) async fn write(&self, request: Request<Bytes>) -> Reply {
        self.send(request, WRITE_PATIENCE).await
    }

    pub(super) async fn send(&self, request: Request<Bytes>, patience: Duration) -> Reply {
        self.inner.fetch(request, ROW_LIMIT, patience).await.into()
    }
}

/// Logs why the inner service gave no answer, and says what to answer in its place.
pub(crate) fn problem_for(error: &BoxError) -> Problem {
    let causes = std::iter::successors(Some(&**error as &dyn std::error::Error), |it| it.source());
    let cause = Vec::from_iter(causes.map(ToString::to_string)).join(": ");
    // Only the proxy can know that a request was not sent.
    let problem = match error {
        #[cfg(feature = "proxy")]
        error if let Some(error) = error.downcast_ref::<crate::proxy::Error>() => match error {
            crate::proxy::Error::BrokenBody(_) => {
                let message = "The body broke off or was malformed.";
                return Problem::bad_request(http::StatusCode::BAD_REQUEST, message);
            }
            _ if error.is_not_sent() => Problem::API_UNREACHABLE,
            _ => Problem::API_FAILED,
        },
        _ => Problem::API_FAILED,
    };
    tracing::warn!(target: "nameguard", cause, "a request got no answer");
    problem
}
