//! How a header write ended: its answer, its `nameguard` header, and its one log event.

use std::time::Duration;

use bytes::Bytes;
use http::Response;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};

use super::debt::Fate;
use super::telemetry;
use crate::agenta::envelope::{self, Problem};
use crate::naming::{Author, Record, Refusal};

const VERDICT_HEADER: HeaderName = HeaderName::from_static("nameguard");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// Written and recorded.
    Applied,
    /// The 409.
    Refused,
    /// Forwarded only because the guard is observing.
    WouldRefuse,
    /// The API's own answer, with no name written.
    Forwarded,
    /// Written, and waiting for the store.
    Unrecorded,
    /// Input that cannot be judged.
    Rejected,
    /// Not sent, and worth another try.
    Unavailable,
    /// Sent, with no answer to go by.
    Unknown,
}

impl Verdict {
    pub(super) fn without_answer(fate: Fate) -> Self {
        if fate == Fate::Void {
            Self::Unavailable
        } else {
            Self::Unknown
        }
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::Applied => "applied",
            Self::Refused => "refused",
            Self::WouldRefuse => "would-refuse",
            Self::Forwarded => "forwarded",
            Self::Unrecorded => "unrecorded",
            Self::Rejected => "rejected",
            Self::Unavailable => "unavailable",
            Self::Unknown => "unknown",
        }
    }
}

pub(super) struct Outcome<B = Bytes> {
    pub(super) verdict: Verdict,
    pub(super) code: Option<&'static str>,
    pub(super) response: Response<B>,
}

impl Outcome {
    pub(super) fn relay(verdict: Verdict, response: Response<Bytes>) -> Self {
        Self {
            verdict,
            code: None,
            response,
        }
    }

    pub(super) fn refusal(refusal: Refusal, record: &Record, can_replace: bool) -> Self {
        let response = envelope::refuse(refusal, record, can_replace);
        Self {
            verdict: Verdict::Refused,
            code: Some(envelope::code_of(refusal)),
            response,
        }
    }

    pub(super) fn report(
        self,
        id: &RequestId,
        session: &str,
        author: Author,
        took: Duration,
    ) -> Response<Bytes> {
        let source = match author {
            Author::Person => "person",
            Author::Browser => "unproven",
            Author::Automatic(_) => "automatic",
        };
        telemetry::write_took(took);
        self.emit(id, Some(session), source)
    }
}

impl<B: From<Bytes>> Outcome<B> {
    pub(super) fn problem(verdict: Verdict, problem: Problem) -> Self {
        Self {
            verdict,
            code: Some(problem.code),
            response: problem.into_response(),
        }
    }

    pub(super) fn report_unjudged(self, id: &RequestId) -> Response<B> {
        self.emit(id, None, "none")
    }

    fn emit(self, id: &RequestId, session: Option<&str>, source: &'static str) -> Response<B> {
        let (verdict, code, status) = (
            self.verdict.as_str(),
            self.code,
            self.response.status().as_u16(),
        );
        tracing::info!(target: "nameguard", request_id = id.0.as_str(), session, source, verdict, code, status, "verdict");
        telemetry::verdict(verdict, source, code.unwrap_or("none"));
        self.into_response()
    }

    pub(super) fn into_response(mut self) -> Response<B> {
        self.response.headers_mut().insert(
            VERDICT_HEADER,
            HeaderValue::from_static(self.verdict.as_str()),
        );
        self.response
    }
}

/// The API's CORS headers, which let a browser read the gateway's own answers too.
#[derive(Default)]
pub(super) struct Cors(Vec<(HeaderName, HeaderValue)>);

impl Cors {
    pub(super) fn of(answer: &HeaderMap) -> Self {
        if !answer.contains_key(header::ACCESS_CONTROL_ALLOW_ORIGIN) {
            return Self::default();
        }
        let is_cors = |name: &HeaderName| {
            name.as_str().starts_with("access-control-") || name == header::VARY
        };
        let cors = answer.iter().filter(|(name, _)| is_cors(name));
        Self(
            cors.map(|(name, value)| (name.clone(), value.clone()))
                .collect(),
        )
    }

    pub(super) fn apply_to(&self, answer: &mut HeaderMap) {
        if !self.0.is_empty() && !answer.contains_key(header::ACCESS_CONTROL_ALLOW_ORIGIN) {
            for (name, value) in &self.0 {
                answer.append(name, value.clone());
            }
        }
    }
}

/// The caller's `X-Request-Id`, or else a random one.
pub(super) struct RequestId(String);

impl RequestId {
    pub(super) fn of(headers: &HeaderMap) -> Self {
        let given = headers
            .get("x-request-id")
            .and_then(|id| id.to_str().ok())
            .filter(|id| (1..=128).contains(&id.len()));
        Self(given.map_or_else(|| format!("{:016x}", fastrand::u64(..)), str::to_owned))
    }
}
