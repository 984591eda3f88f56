//! The gateway's own errors, in the shape of Agenta's.

use std::borrow::Cow;
use std::time::Duration;

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{Response, StatusCode};
use serde_json::json;

use super::cors::HoldsNoData;
use super::envelope::{self, Detail};

/// An error of the gateway's own. It never holds a name or a credential.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) status: StatusCode,
    pub(crate) code: &'static str,
    pub(crate) message: Cow<'static, str>,
    pub(crate) kind: Kind,
    /// The API's own `Retry-After`, if it gave one.
    wait: Duration,
}

/// What the caller can do about a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The request cannot be served as it is.
    BadRequest,
    /// This part of the request, such as `["body", "name"]`, has a value that the API would refuse.
    Invalid(&'static [&'static str]),
    /// The write did not reach the API.
    NotSent,
    /// The write may have reached the API.
    PossiblySent,
    /// The layer wraps too little of the API.
    Misconfigured,
}

impl Kind {
    pub(crate) fn next_step(self) -> &'static str {
        match self {
            Self::BadRequest | Self::Invalid(_) => "Correct the request and send it again.",
            Self::NotSent => "Nothing was changed. Try again in a moment.",
            Self::PossiblySent => {
                "The request may still take effect. Check whether it did, then try again."
            }
            Self::Misconfigured => {
                "Wrap the whole API: Router::new().fallback_service(guard.layer(api))."
            }
        }
    }
}

impl Problem {
    pub(crate) const TOO_LARGE: Self = Self::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "body_too_large",
        "The body is larger than 64 KiB.",
        Kind::BadRequest,
    );
    pub(crate) const BODY_INCOMPLETE: Self = Self::new(
        StatusCode::REQUEST_TIMEOUT,
        "body_incomplete",
        "The body did not arrive whole within 10 seconds.",
        Kind::NotSent,
    );
    #[cfg(feature = "cli")]
    pub(crate) const HEADERS_INCOMPLETE: Self = Self::new(
        StatusCode::REQUEST_TIMEOUT,
        "headers_incomplete",
        "The headers did not arrive whole within 10 seconds.",
        Kind::NotSent,
    );
    pub(crate) const STORE_UNAVAILABLE: Self = Self::unavailable(
        "store_unavailable",
        "The gateway cannot reach its store to check who named this session.",
    );
    pub(crate) const TRANSCRIPT_UNAVAILABLE: Self = Self::unavailable(
        "transcript_unavailable",
        "The gateway could not read the transcript to check who named this session.",
    );
    pub(crate) const SESSION_BUSY: Self = Self::unavailable(
        "session_busy",
        "Other renames of this session have not finished.",
    );
    pub(crate) const OVERLOADED: Self =
        Self::unavailable("overloaded", "The gateway is handling too many renames.");
    pub(crate) const MISCONFIGURED: Self = Self::new(
        StatusCode::INTERNAL_SERVER_ERROR,
        "misconfigured",
        "NameGuardLayer cannot read the session through the service that it wraps. \
         In axum, Router::layer wraps each route alone.",
        Kind::Misconfigured,
    );
    #[cfg(feature = "proxy")]
    pub(crate) const API_UNREACHABLE: Self = Self::new(
        StatusCode::BAD_GATEWAY,
        "api_unreachable",
        "The gateway cannot reach the API.",
        Kind::NotSent,
    );
    pub(crate) const API_FAILED: Self = Self::new(
        StatusCode::BAD_GATEWAY,
        "api_failed",
        "The API gave no usable answer.",
        Kind::PossiblySent,
    );
    pub(crate) const API_TIMEOUT: Self = Self::new(
        StatusCode::GATEWAY_TIMEOUT,
        "api_timeout",
        "The API did not answer in time.",
        Kind::PossiblySent,
    );

    const fn new(
        status: StatusCode,
        code: &'static str,
        message: &'static str,
        kind: Kind,
    ) -> Self {
        Self {
            status,
            code,
            message: Cow::Borrowed(message),
            kind,
            wait: Duration::ZERO,
        }
    }

    const fn unavailable(code: &'static str, message: &'static str) -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            code,
            message,
            Kind::NotSent,
        )
    }

    pub(crate) fn bad_request(status: StatusCode, message: &'static str) -> Self {
        Self::new(status, "invalid_request", message, Kind::BadRequest)
    }

    /// A 422 about this part of the request.
    pub(super) fn invalid(
        part: &'static [&'static str],
        message: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self {
            message: message.into(),
            kind: Kind::Invalid(part),
            ..Self::bad_request(StatusCode::UNPROCESSABLE_ENTITY, "")
        }
    }

    pub(crate) fn retry_after(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// The same failure, met before the caller's write was sent or after.
    pub(crate) fn with_write_sent(self, was_sent: bool) -> Self {
        let kind = if was_sent {
            Kind::PossiblySent
        } else {
            Kind::NotSent
        };
        Self { kind, ..self }
    }

    pub(crate) fn into_response<B: From<Bytes>>(self) -> Response<B> {
        let retryable = matches!(self.kind, Kind::NotSent | Kind::PossiblySent);
        let mut response = if let Kind::Invalid(part) = self.kind {
            // Agenta's Python client cannot parse a 422 of any other shape.
            let errors = json!([{"type": self.code, "loc": part, "msg": self.message}]);
            envelope::respond(self.status, errors)
        } else {
            let detail = Detail {
                code: self.code,
                message: &self.message,
                retryable,
                next_step: self.kind.next_step(),
                details: None,
            };
            envelope::respond(self.status, detail)
        };
        if retryable {
            let seconds = self.wait.as_secs().max(1);
            response.headers_mut().insert(RETRY_AFTER, seconds.into());
        }
        response.extensions_mut().insert(HoldsNoData);
        response
    }
}
