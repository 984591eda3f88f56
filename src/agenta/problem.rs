//! The gateway's own errors, in the shape of Agenta's.

use std::borrow::Cow;
use std::time::Duration;

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{Response, StatusCode};

use super::envelope::Detail;

const CORRECT_IT: &str = "Correct the request and send it again.";
const NOT_SENT: &str = "Nothing was changed. Try again in a moment.";
const POSSIBLY_SENT: &str =
    "The request may still take effect. Check whether it did, then try again.";

/// An error of the gateway's own. It never holds a name or a credential.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) status: StatusCode,
    pub(crate) code: &'static str,
    pub(crate) message: Cow<'static, str>,
    pub(crate) next_step: &'static str,
    /// The API's own `Retry-After`, if it gave one.
    pub(crate) wait: Duration,
}

impl Problem {
    pub(crate) const TOO_LARGE: Self = Self::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "body_too_large",
        "The body is larger than 64 KiB.",
        CORRECT_IT,
    );
    pub(crate) const BODY_INCOMPLETE: Self = Self::new(
        StatusCode::REQUEST_TIMEOUT,
        "body_incomplete",
        "The body did not arrive whole within 10 seconds.",
        NOT_SENT,
    );
    #[cfg(feature = "cli")]
    pub(crate) const HEADERS_INCOMPLETE: Self = Self::new(
        StatusCode::REQUEST_TIMEOUT,
        "headers_incomplete",
        "The headers did not arrive whole within 10 seconds.",
        NOT_SENT,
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
        "Wrap the whole API: Router::new().fallback_service(guard.layer(api)).",
    );
    #[cfg(feature = "proxy")]
    pub(crate) const API_UNREACHABLE: Self = Self::new(
        StatusCode::BAD_GATEWAY,
        "api_unreachable",
        "The gateway cannot reach the API.",
        NOT_SENT,
    );
    pub(crate) const API_FAILED: Self = Self::new(
        StatusCode::BAD_GATEWAY,
        "api_failed",
        "The API gave no usable answer.",
        POSSIBLY_SENT,
    );
    pub(crate) const API_TIMEOUT: Self = Self::new(
        StatusCode::GATEWAY_TIMEOUT,
        "api_timeout",
        "The API did not answer in time.",
        POSSIBLY_SENT,
    );

    const fn new(
        status: StatusCode,
        code: &'static str,
        message: &'static str,
        next_step: &'static str,
    ) -> Self {
        Self {
            status,
            code,
            message: Cow::Borrowed(message),
            next_step,
            wait: Duration::ZERO,
        }
    }

    const fn unavailable(code: &'static str, message: &'static str) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, code, message, NOT_SENT)
    }

    /// The request cannot be judged as it is.
    pub(crate) fn invalid(message: impl Into<Cow<'static, str>>) -> Self {
        let (status, message) = (StatusCode::UNPROCESSABLE_ENTITY, message.into());
        let problem = Self::new(status, "invalid_request", "", CORRECT_IT);
        Self { message, ..problem }
    }

    pub(crate) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub(crate) fn retry_after(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// The same failure, met before the caller's write was sent or after.
    pub(crate) fn with_write_sent(self, was_sent: bool) -> Self {
        let next_step = if was_sent { POSSIBLY_SENT } else { NOT_SENT };
        Self { next_step, ..self }
    }

    pub(crate) fn may_take_effect(&self) -> bool {
        self.next_step == POSSIBLY_SENT
    }

    pub(crate) fn into_response<B: From<Bytes>>(self) -> Response<B> {
        let retryable = [NOT_SENT, POSSIBLY_SENT].contains(&self.next_step);
        let detail = Detail {
            code: self.code,
            message: &self.message,
            retryable,
            next_step: self.next_step,
            details: None,
        };
        let mut response = detail.into_response(self.status);
        if retryable {
            let seconds = self.wait.as_secs().max(1);
            response.headers_mut().insert(RETRY_AFTER, seconds.into());
        }
        response
    }
}
