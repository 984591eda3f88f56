//! The inner service, called with one caller's credential.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{Request, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Limited};
use tokio::time::{Instant, sleep, timeout};
use tower::{BoxError, Service, ServiceExt};

use super::debt::Fate;
use super::outcome::{Outcome, Verdict};
use super::{Body, telemetry};
use crate::agenta::envelope::{NativeRefusal, Problem};
use crate::agenta::{Caller, Transcript, Unreadable, read_row};
use crate::naming::{Inquiry, Origin, Row, Source};
use crate::proxy;

/// How long to wait for a call that sets no name.
pub(super) const READ_PATIENCE: Duration = Duration::from_secs(5);

/// A record shows in the transcript about 280 ms after it is sent.
const TRANSCRIPT_LAG: Duration = Duration::from_secs(1);
const TRANSCRIPT_POLL: Duration = Duration::from_millis(125);
/// A browser's name needs only the first message, and a person may be waiting on it.
const TITLE_PATIENCE: Duration = Duration::from_millis(1500);

/// Far above any row, whose name and description the API does not limit.
const ANSWER_LIMIT: usize = 16 << 20;

type Answer = Response<UnsyncBoxBody<Bytes, io::Error>>;
type Call = dyn Fn(Request<Bytes>) -> BoxFuture<'static, Result<Answer, BoxError>> + Send + Sync;

pub(super) struct Api {
    pub(super) caller: Caller,
    call: Box<Call>,
}

/// What came of a read or a header write.
pub(super) struct Reply {
    pub(super) fate: Fate,
    /// The row in a successful answer.
    pub(super) row: Option<Row>,
    pub(super) answer: Result<Response<Bytes>, Problem>,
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
            answer
                .map(move |answer| {
                    answer
                        .map(|response| response.map(erase))
                        .map_err(Into::into)
                })
                .boxed()
        };
        Self {
            caller,
            call: Box::new(call),
        }
    }

    pub(super) async fn read(&self) -> Reply {
        self.send(self.caller.read(), READ_PATIENCE).await
    }

    pub(super) async fn send(&self, request: Request<Bytes>, patience: Duration) -> Reply {
        let answer = (self.call)(request);
        let whole = async {
            let (head, body) = answer.await?.into_parts();
            let body = Limited::new(body, ANSWER_LIMIT).collect().await?;
            Ok::<_, BoxError>(Response::from_parts(head, body.to_bytes()))
        };
        let (fate, problem) = match timeout(patience, whole).await {
            Ok(Ok(answer)) => {
                let (fate, row) = match answer.status().as_u16() {
                    200..300 => read_row(answer.body())
                        .map_or((Fate::Unknown, None), |row| (Fate::Answered, row)),
                    300..500 => (Fate::Void, None),
                    // It may come from a proxy in between, or from after the API's commit.
                    _ => (Fate::Unknown, None),
                };
                return Reply {
                    fate,
                    row,
                    answer: Ok(answer),
                };
            }
            Ok(Err(error)) => describe_failure(&error),
            Err(_elapsed) => (Fate::Unknown, Problem::api_timeout()),
        };
        Reply {
            fate,
            row: None,
            answer: Err(problem),
        }
    }

    /// Asks the transcript who chose a name. `None` if it cannot tell in time.
    pub(super) async fn who_chose(&self, name: &str, origin: Origin) -> Option<Source> {
        let lag_over = Instant::now() + TRANSCRIPT_LAG;
        let poll = async {
            loop {
                match self.read_transcript(Inquiry::new(name, origin)).await {
                    Ok(None) if Instant::now() < lag_over => sleep(TRANSCRIPT_POLL).await,
                    verdict => return verdict.ok().flatten(),
                }
            }
        };
        let patience = if origin == Origin::Browser {
            TITLE_PATIENCE
        } else {
            READ_PATIENCE
        };
        let verdict = timeout(patience, poll).await.ok().flatten();
        if verdict.is_none() {
            telemetry::count(telemetry::NO_TRANSCRIPT);
        }
        verdict
    }

    /// `Ok(None)` where asking again may help.
    async fn read_transcript(
        &self,
        mut inquiry: Inquiry<'_>,
    ) -> Result<Option<Source>, Unreadable> {
        let mut body = match (self.call)(self.caller.transcript()).await {
            Ok(answer) if answer.status().is_success() => answer.into_body(),
            Ok(answer) if !answer.status().is_server_error() => return Err(Unreadable),
            _ => return Ok(None),
        };
        let mut transcript = Transcript::default();
        let mut read = Ok(());
        while read.is_ok() && inquiry.verdict().is_none() {
            match body.frame().await {
                Some(Ok(frame)) => {
                    read = transcript.feed(frame.data_ref().map_or(&[], |data| data), |event| {
                        inquiry.hear(event)
                    })
                }
                Some(Err(_)) => return Ok(None),
                None => break,
            }
        }
        match read.and_then(|()| transcript.finish(|event| inquiry.hear(event))) {
            Ok(()) => Ok(inquiry.conclude()),
            Err(unreadable) => inquiry.verdict().map(Some).ok_or(unreadable),
        }
    }
}

/// Only the proxy can know that a request was not sent. Any other service's error leaves a doubt.
pub(super) fn describe_failure(error: &BoxError) -> (Fate, Problem) {
    match error.downcast_ref::<proxy::Error>() {
        Some(error) if error.is_not_sent() => (Fate::Void, Problem::api_unreachable()),
        _ => (Fate::Unknown, Problem::api_failed()),
    }
}

impl Reply {
    pub(super) fn status(&self) -> Option<StatusCode> {
        self.answer.as_ref().ok().map(Response::status)
    }

    /// Whether the API answered that there is no row.
    pub(super) fn is_null(&self) -> bool {
        self.fate == Fate::Answered && self.row.is_none()
    }

    pub(super) fn native_refusal(&self) -> Option<NativeRefusal> {
        NativeRefusal::of(self.answer.as_ref().ok()?)
    }

    /// The answer to the write that this is the reply to.
    pub(super) fn into_outcome(self) -> Outcome {
        match self.answer {
            Ok(answer) if self.row.is_some() => Outcome::relay(Verdict::Applied, answer),
            Ok(answer) if self.fate == Fate::Unknown => Outcome::relay(Verdict::Unknown, answer),
            Ok(answer) => Outcome::relay(Verdict::Forwarded, answer),
            Err(problem) => Outcome::problem(Verdict::without_answer(self.fate), problem),
        }
    }

    /// The answer to a write that goes no further than this read.
    pub(super) fn into_dead_end(self) -> Outcome {
        let problem = match self.answer {
            Ok(answer) if self.fate == Fate::Answered || answer.status().as_u16() >= 400 => {
                return Outcome::relay(Verdict::Forwarded, answer);
            }
            // A client would take a 2xx for success, and follow a redirect with its write.
            Ok(_) => Problem::api_failed(),
            Err(problem) => problem,
        };
        Outcome::problem(Verdict::Unavailable, problem.before_sending())
    }
}
