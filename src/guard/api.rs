//! The inner service, called with one caller's credential.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use arcstr::ArcStr;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::header::RETRY_AFTER;
use http::{HeaderMap, Request, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Limited};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tower::{BoxError, Service, ServiceExt};

use super::body::Body;
use super::open::Key;
use super::sent::Sent;
use crate::agenta::{Caller, NativeRefusal, Problem, Transcript, read_row};
use crate::naming::{Answer, Entry, Evidence, Inquiry, Question, Row, Timestamp};

/// How long to wait for a call that sets no name.
pub(super) const READ_PATIENCE: Duration = Duration::from_secs(5);
/// Under the 30 seconds after which an agent's runner gives up.
pub(super) const CALLERS_PATIENCE: Duration = Duration::from_secs(25);
/// An answer settles a write, so it is worth waiting for long after the caller has gone.
const WRITE_PATIENCE: Duration = CALLERS_PATIENCE.saturating_add(Duration::from_secs(5 * 60));

/// How long to wait for a record, which usually shows about 280 ms after it is sent.
const TRANSCRIPT_LAG: Duration = Duration::from_secs(1);
/// Far above any row, whose name and description the API does not limit.
const ANSWER_LIMIT: usize = 16 << 20;

type Streamed = Response<UnsyncBoxBody<Bytes, io::Error>>;
type Call = dyn Fn(Request<Bytes>) -> BoxFuture<'static, Result<Streamed, BoxError>> + Send + Sync;

pub(super) struct Api {
    pub(super) caller: Caller,
    call: Arc<Call>,
}

/// What came of a read or a header write.
pub(super) struct Reply {
    /// Whether the API may have acted on the request without saying so.
    pub(super) is_unknown: bool,
    /// The row in a successful answer.
    pub(super) row: Option<Row>,
    pub(super) answer: Result<Response<Bytes>, Problem>,
}

/// Why the API gave nothing to go by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum ApiFailure {
    #[error("the API does not accept the key, or its role may not do this")]
    TurnedAway,
    #[error("the session has been killed or deleted")]
    NoRow,
    /// It may do better after this long.
    #[error("the API keeps failing; `nameguard check` may say why")]
    Unavailable(Duration),
}

impl ApiFailure {
    /// The API's `Retry-After`, or zero.
    pub(super) fn wait(self) -> Duration {
        match self {
            Self::Unavailable(wait) => wait,
            Self::TurnedAway | Self::NoRow => Duration::ZERO,
        }
    }
}

impl Api {
    pub(super) fn new<S, B, R>(inner: S, caller: Caller) -> Self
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
        let call = Arc::new(call);
        Self { caller, call }
    }

    /// Names the journal of the caller's session in this project.
    pub(super) fn key(&self, project: &ArcStr) -> Key {
        let (session, project) = (self.caller.session().clone(), project.clone());
        Key { session, project }
    }

    /// A copy that can be kept after the request has gone.
    pub(super) fn detached(&self) -> Self {
        let (caller, call) = (self.caller.detached(), self.call.clone());
        Self { caller, call }
    }

    pub(super) async fn read(&self) -> Reply {
        self.send(self.caller.read(), READ_PATIENCE).await
    }

    pub(super) async fn write(&self, request: Request<Bytes>) -> Reply {
        self.send(request, WRITE_PATIENCE).await
    }

    pub(super) async fn send(&self, request: Request<Bytes>, patience: Duration) -> Reply {
        let answer = (self.call)(request);
        let whole = async {
            let (head, body) = answer.await?.into_parts();
            let body = Limited::new(body, ANSWER_LIMIT).collect().await?;
            Ok::<_, BoxError>(Response::from_parts(head, body.to_bytes()))
        };
        let answer = match timeout(patience, whole).await {
            Ok(answer) => answer.map_err(|error| problem_for(&error)),
            Err(_elapsed) => Err(Problem::API_TIMEOUT),
        };
        let (is_unknown, row) = match &answer {
            Ok(answer) => match answer.status().as_u16() {
                200..300 => read_row(answer.body()).map_or((true, None), |row| (false, row)),
                300..500 => (false, None),
                // It may come from a proxy in between, or from after the API's commit.
                _ => (true, None),
            },
            Err(problem) => (problem.may_take_effect(), None),
        };
        Reply {
            is_unknown,
            row,
            answer,
        }
    }

    /// Asks the transcript, and once more if that shows too little, as a record may be on its way.
    pub(super) async fn ask(
        &self,
        inquiry: impl Fn() -> Inquiry,
        is_enough: impl Fn(&Evidence) -> bool,
        patience: Duration,
    ) -> Result<Evidence, ApiFailure> {
        let (began, deadline) = (Instant::now(), Instant::now() + patience);
        let evidence = self.hear(inquiry(), deadline).await?;
        if is_enough(&evidence) || !evidence.is_whole {
            return Ok(evidence);
        }
        sleep_until(began + TRANSCRIPT_LAG.min(patience / 2)).await;
        self.hear(inquiry(), deadline).await
    }

    /// Asks the transcript these questions once.
    pub(super) async fn ask_once(&self, questions: Vec<Question>) -> Result<Evidence, ApiFailure> {
        let deadline = Instant::now() + READ_PATIENCE;
        self.hear(Inquiry::new(questions), deadline).await
    }

    /// A transcript that is forbidden, garbled or too long is no failure: it shows what it shows.
    async fn hear(&self, mut inquiry: Inquiry, deadline: Instant) -> Result<Evidence, ApiFailure> {
        let failed = ApiFailure::Unavailable(Duration::ZERO);
        let whole = async {
            let answer = (self.call)(self.caller.transcript()).await;
            let (head, mut body) = answer.map_err(|_| failed)?.into_parts();
            match head.status.as_u16() {
                200..300 => {}
                401 => return Err(ApiFailure::TurnedAway),
                408 | 429 | 500.. => {
                    return Err(ApiFailure::Unavailable(retry_after(&head.headers)));
                }
                _ => return Ok(false),
            }
            let mut transcript = Transcript::default();
            while let Some(frame) = body.frame().await {
                let data = frame.map_err(|_| failed)?.into_data().unwrap_or_default();
                let read = transcript.feed(&data, |event, at| inquiry.hear(event, at));
                if read.is_err() || inquiry.is_answered() {
                    return Ok(false);
                }
            }
            let read = transcript.finish(|event, at| inquiry.hear(event, at));
            Ok(read.is_ok())
        };
        let is_whole = timeout_at(deadline, whole).await.unwrap_or(Err(failed))?;
        Ok(inquiry.conclude(is_whole))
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
                let problem = Problem::invalid("The body broke off or was malformed.");
                return problem.with_status(StatusCode::BAD_REQUEST);
            }
            _ if error.is_not_sent() => Problem::API_UNREACHABLE,
            _ => Problem::API_FAILED,
        },
        _ => Problem::API_FAILED,
    };
    tracing::warn!(target: "nameguard", cause, "a request got no answer");
    problem
}

fn retry_after(headers: &HeaderMap) -> Duration {
    let seconds = (headers.get(RETRY_AFTER)).and_then(|it| it.to_str().ok()?.parse::<u32>().ok());
    Duration::from_secs(seconds.unwrap_or_default().into())
}

impl Reply {
    pub(super) fn status(&self) -> Option<StatusCode> {
        self.answer.as_ref().ok().map(Response::status)
    }

    /// Whether the API answered that there is no row.
    pub(super) fn is_null(&self) -> bool {
        !self.is_unknown && self.row.is_none() && self.status().is_some_and(|it| it.is_success())
    }

    /// The row, or why there is none to go by.
    pub(super) fn into_row(self) -> Result<Row, ApiFailure> {
        let is_null = self.is_null();
        self.row.ok_or(match &self.answer {
            _ if is_null => ApiFailure::NoRow,
            Ok(answer) if matches!(answer.status().as_u16(), 401 | 403) => ApiFailure::TurnedAway,
            Ok(answer) => ApiFailure::Unavailable(retry_after(answer.headers())),
            Err(_) => ApiFailure::Unavailable(Duration::ZERO),
        })
    }

    pub(super) fn native_refusal(&self) -> Option<NativeRefusal> {
        NativeRefusal::of(self.answer.as_ref().ok()?)
    }

    /// What this reply says of the write that `began` then. It landed whatever name the row shows.
    pub(super) fn account_of(&self, entry: &Entry, began: Instant) -> Sent {
        let answer = match self.row {
            Some(_) => Answer::Landed(Timestamp::default()),
            None if self.is_unknown => Answer::Missing,
            None => Answer::Rejected,
        };
        Sent::new(entry, began, answer, self.row.as_ref())
    }
}
