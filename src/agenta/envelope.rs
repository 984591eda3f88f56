//! Agenta's error envelope: the rule's refusals, and the gateway's own errors in the same shape.

use std::borrow::Cow;

use bytes::Bytes;
use http::header::{self, HeaderValue};
use http::{Response, StatusCode};
use serde::{Deserialize, Serialize};

use crate::naming::{Record, Refusal, Source};

/// A model would copy a shortened quote as the name, so a longer name is not quoted at all.
const LONGEST_QUOTE: usize = 120;

pub(super) const REFUSALS: [Refusal; 3] =
    [Refusal::IsManual, Refusal::Changed, Refusal::ClearIsManual];

/// Ends the `next_step` of a refusal over an unproven name. Read back from transcripts, so it never changes.
pub(super) const UNPROVEN: &str = "The transcript could not confirm who chose the name";

/// The refusal's `code`.
pub fn code_of(refusal: Refusal) -> &'static str {
    match refusal {
        Refusal::IsManual => "session_name_is_manual",
        Refusal::Changed => "session_name_changed",
        Refusal::ClearIsManual => "session_name_clear_is_manual",
    }
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    detail: T,
}

/// The runner cuts this at 2,000 characters, so what may be long comes last.
#[derive(Serialize)]
struct Detail<'a> {
    code: &'a str,
    message: &'a str,
    retryable: bool,
    next_step: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<Details<'a>>,
}

#[derive(Serialize)]
struct Details<'a> {
    name_revision: u64,
    current_name: &'a str,
}

impl Detail<'_> {
    fn into_response<B: From<Bytes>>(self, status: StatusCode) -> Response<B> {
        let retryable = self.retryable;
        let mut json = Vec::with_capacity(512);
        serde_json::to_writer(&mut json, &Envelope { detail: self })
            .expect("every key is a string");
        let mut response = Response::new(B::from(json.into()));
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/json"),
        );
        if retryable {
            headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

/// The 409. A caller that cannot send `replacing_*` is not told to.
pub fn refuse(refusal: Refusal, record: &Record, can_replace: bool) -> Response<Bytes> {
    let why = match refusal {
        Refusal::IsManual => ", and a person named it.",
        Refusal::Changed => ", which is not the name and revision that you asked to replace.",
        Refusal::ClearIsManual => ", and clearing that is up to a person.",
    };
    let message = match record.name.chars().nth(LONGEST_QUOTE) {
        None => ["This session is named \"", &record.name, "\"", why].concat(),
        Some(_) => [
            "This session has the long name given in details.current_name",
            why,
        ]
        .concat(),
    };
    let mut next_step = Cow::from(match refusal {
        Refusal::ClearIsManual => {
            "Leave the name in place. A person who wants none can clear it by hand."
        }
        _ if !can_replace => {
            "Keep this name. To update the description, call again with name set to exactly details.current_name. \
             A person who wants another name can rename the session by hand."
        }
        Refusal::IsManual => {
            "Keep this name, unless the person has asked you to change it. If they have, call again with \
             replacing_name set to exactly details.current_name and replacing_revision to details.name_revision."
        }
        Refusal::Changed => {
            "Ask the person whether they still want another name. If they do, call again with \
             replacing_name set to exactly details.current_name and replacing_revision to details.name_revision."
        }
    });
    if let Source::Unproven(_) = record.source {
        next_step =
            format!("{next_step} {UNPROVEN}, so a later turn may get another answer.").into();
    }
    let details = Some(Details {
        name_revision: record.revision,
        current_name: &record.name,
    });
    Detail {
        code: code_of(refusal),
        message: &message,
        retryable: false,
        next_step: &next_step,
        details,
    }
    .into_response(StatusCode::CONFLICT)
}

/// The state over which Agenta's own guard refused a write.
#[derive(Debug, Deserialize)]
pub struct NativeRefusal {
    /// The row's name.
    pub current_name: String,
    /// The revision by Agenta's count, which is not the gateway's.
    pub name_revision: u64,
}

impl NativeRefusal {
    /// `None` for any other answer.
    pub fn of(answer: &Response<Bytes>) -> Option<Self> {
        #[derive(Deserialize)]
        struct Refused {
            code: String,
            details: NativeRefusal,
        }

        if answer.status() != StatusCode::CONFLICT {
            return None;
        }
        let Envelope::<Refused> { detail } = serde_json::from_slice(answer.body()).ok()?;
        REFUSALS
            .map(code_of)
            .contains(&&*detail.code)
            .then_some(detail.details)
    }
}

/// An error of the gateway's own. It never holds a name or a credential.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The HTTP status.
    pub status: StatusCode,
    /// For programs.
    pub code: &'static str,
    /// What is wrong.
    pub message: Cow<'static, str>,
    /// What to do about it.
    pub next_step: &'static str,
    /// Whether the same request may work later. Adds `Retry-After`.
    pub retryable: bool,
}

impl Problem {
    /// The request cannot be judged as it is.
    pub fn invalid(message: impl Into<Cow<'static, str>>) -> Self {
        Self {
            status: StatusCode::UNPROCESSABLE_ENTITY,
            code: "invalid_request",
            message: message.into(),
            next_step: "Correct the request and send it again.",
            retryable: false,
        }
    }

    /// A header write's body is past the limit.
    pub fn too_large() -> Self {
        let problem = Self::invalid("The body is larger than 64 KiB.");
        Self {
            status: StatusCode::PAYLOAD_TOO_LARGE,
            code: "body_too_large",
            ..problem
        }
    }

    /// A header write's body stalled or broke off.
    pub fn body_incomplete() -> Self {
        Self::temporary(
            StatusCode::REQUEST_TIMEOUT,
            "body_incomplete",
            "The body did not arrive whole within 10 seconds.",
        )
    }

    /// An automatic write cannot be judged without the store.
    pub fn store_unavailable() -> Self {
        let message = "The gateway cannot reach its store to check who named this session. Nothing was changed.";
        Self::temporary(
            StatusCode::SERVICE_UNAVAILABLE,
            "store_unavailable",
            message,
        )
    }

    /// Other writes to the session are in the way.
    pub fn session_busy() -> Self {
        let message = "Other renames of this session have not finished. Nothing was changed.";
        Self::temporary(StatusCode::SERVICE_UNAVAILABLE, "session_busy", message)
    }

    /// The API changed nothing, because it never got the request.
    pub fn api_unreachable() -> Self {
        Self::temporary(
            StatusCode::BAD_GATEWAY,
            "api_unreachable",
            "The gateway cannot reach the API. Nothing was changed.",
        )
    }

    /// The API may have acted on the request, and gave no usable answer.
    pub fn api_failed() -> Self {
        Self::unanswered(
            StatusCode::BAD_GATEWAY,
            "api_failed",
            "The API gave no usable answer.",
        )
    }

    /// The API may yet act on the request.
    pub fn api_timeout() -> Self {
        Self::unanswered(
            StatusCode::GATEWAY_TIMEOUT,
            "api_timeout",
            "The API did not answer in time.",
        )
    }

    /// The same failure, met on a read, so that the caller's write was never sent.
    pub fn before_sending(self) -> Self {
        Self {
            next_step: "Nothing was changed. Try again in a moment.",
            ..self
        }
    }

    fn temporary(status: StatusCode, code: &'static str, message: &'static str) -> Self {
        Self {
            status,
            code,
            message: message.into(),
            next_step: "Try again in a moment.",
            retryable: true,
        }
    }

    fn unanswered(status: StatusCode, code: &'static str, message: &'static str) -> Self {
        let next_step = "The request may still take effect. Check whether it did, then try again.";
        Self {
            next_step,
            ..Self::temporary(status, code, message)
        }
    }

    /// The answer to give.
    pub fn into_response<B: From<Bytes>>(self) -> Response<B> {
        let Self {
            status,
            code,
            message,
            next_step,
            retryable,
        } = self;
        Detail {
            code,
            message: &message,
            retryable,
            next_step,
            details: None,
        }
        .into_response(status)
    }
}
