//! How a header write ended: its answer, its `nameguard` header, and its one log event.

use arcstr::ArcStr;
use bytes::Bytes;
use http::Response;
use http::header::{HeaderMap, HeaderName, HeaderValue};

use super::reply::Reply;
use super::telemetry::{self, REFUSAL_REASONS};
use crate::agenta::{Kind, Problem};
use crate::naming::{Allowed, Author, Proof, Refusal, Rightful};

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

/// Why an automatic write was let through or refused.
#[derive(Clone, Copy)]
pub(super) struct Reason(&'static str);

impl Reason {
    pub(super) fn of(verdict: Result<Allowed, Refusal>, rightful: Rightful<'_>) -> Self {
        let is_stamped = rightful
            .entry
            .is_some_and(|it| it.proof == Some(Proof::Stamped));
        let [
            not_asked,
            agenta_refused,
            named_by_person,
            replaced,
            unproven,
        ] = REFUSAL_REASONS;
        Self(match verdict {
            Ok(Allowed::Unprotected) => "unprotected",
            Ok(Allowed::SameName) => "same-name",
            Ok(Allowed::Authorized(_)) => "authorized",
            Err(Refusal::NotAsked) => not_asked,
            Err(_) if is_stamped => agenta_refused,
            Err(_) if rightful.is_certain() => named_by_person,
            Err(_) if rightful.replaced().is_some() => replaced,
            Err(_) => unproven,
        })
    }
}

pub(super) struct Outcome<B = Bytes> {
    pub(super) verdict: Verdict,
    pub(super) code: Option<&'static str>,
    pub(super) response: Response<B>,
}

impl<B> Outcome<B> {
    pub(super) fn relay(verdict: Verdict, response: Response<B>) -> Self {
        Self {
            verdict,
            code: None,
            response,
        }
    }

    pub(super) fn into_response(mut self) -> Response<B> {
        let verdict = HeaderValue::from_static(self.verdict.as_str());
        self.response.headers_mut().insert(VERDICT_HEADER, verdict);
        self.response
    }
}

impl<B: From<Bytes>> From<Problem> for Outcome<B> {
    fn from(problem: Problem) -> Self {
        let verdict = match problem.status.is_client_error() {
            true => Verdict::Rejected,
            false if problem.kind == Kind::PossiblySent => Verdict::Unknown,
            false => Verdict::Unavailable,
        };
        Self {
            verdict,
            code: Some(problem.code),
            response: problem.into_response(),
        }
    }
}

impl Outcome {
    /// The API's reply to the caller's own write, with this verdict if it landed.
    pub(super) fn of_write(reply: Reply, landed: Verdict) -> Self {
        match reply.answer {
            Ok(answer) if reply.row.is_some() => Self::relay(landed, answer),
            Ok(answer) if reply.is_unknown => Self::relay(Verdict::Unknown, answer),
            Ok(answer) => Self::relay(Verdict::Forwarded, answer),
            Err(problem) => problem.into(),
        }
    }

    /// The answer to a write that goes no further than its read.
    pub(super) fn of_read(reply: Reply) -> Self {
        let is_null = reply.is_null();
        let problem = match reply.answer {
            // Agenta's errors are JSON, and a proxy's are HTML. Plain text is a web framework's: the
            // layer wraps only the header route, whose handler has been given the read.
            Ok(answer)
                if matches!(answer.status().as_u16(), 400 | 405 | 415 | 422)
                    && !matches!(answer.body().first(), Some(b'{' | b'<')) =>
            {
                let problem = Problem::MISCONFIGURED;
                tracing::error!(target: "nameguard", "{} {}", problem.message, problem.kind.next_step());
                return problem.into();
            }
            Ok(answer) if is_null || answer.status().as_u16() >= 400 => {
                return Self::relay(Verdict::Forwarded, answer);
            }
            // A client would take a 2xx for success, and follow a redirect with its write.
            Ok(_) => Problem::API_FAILED,
            Err(problem) => problem,
        };
        problem.with_write_sent(false).into()
    }
}

/// What the verdict's log line says beside the outcome.
#[derive(Default)]
pub(super) struct Report {
    request_id: String,
    pub(super) session: Option<ArcStr>,
    pub(super) project: Option<ArcStr>,
    pub(super) author: Option<Author>,
    pub(super) reason: Option<Reason>,
    /// The code that the write would have got, were the guard not only observing.
    pub(super) would_refuse: Option<&'static str>,
}

impl Report {
    /// Takes the caller's `X-Request-Id`, or else makes a random one.
    pub(super) fn new(request: &HeaderMap) -> Self {
        let given = request.get("x-request-id").and_then(|id| id.to_str().ok());
        let given = given.filter(|id| (1..=128).contains(&id.len()));
        Self {
            request_id: given.map_or_else(|| format!("{:016x}", fastrand::u64(..)), str::to_owned),
            ..Self::default()
        }
    }

    pub(super) fn conclude<B>(&self, mut outcome: Outcome<B>) -> Response<B> {
        if self.would_refuse.is_some() {
            (outcome.verdict, outcome.code) = (Verdict::WouldRefuse, self.would_refuse);
        }
        let source = match self.author {
            Some(Author::Person) => "person",
            Some(Author::Automatic) => "automatic",
            Some(Author::Unproven) => "unproven",
            None => "none",
        };
        let reason = match self.author {
            Some(Author::Person) => Some("person"),
            _ => self.reason.map(|reason| reason.0),
        };
        let (verdict, code) = (outcome.verdict.as_str(), outcome.code);
        tracing::info!(
            target: "nameguard",
            request_id = self.request_id,
            session = self.session.as_deref(),
            source,
            verdict,
            code,
            status = outcome.response.status().as_u16(),
            project = self.project.as_deref(),
            reason,
            "verdict"
        );
        let is_refusal = matches!(outcome.verdict, Verdict::Refused | Verdict::WouldRefuse);
        let [code, reason] = [code, reason.filter(|_| is_refusal)].map(|it| it.unwrap_or("none"));
        telemetry::verdicts_of([verdict, source, code, reason]).increment(1);
        outcome.into_response()
    }
}
