//! The gateway's own errors, in the shape of Agenta's.

use std::borrow::Cow;
use std::time::Duration;

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{Response, StatusCode};

use super::envelope::Detail;

const MAY_TAKE_EFFECT: &str =
    "The request may still take effect. Check whether it did, then try again.";

/// An error of the gateway's own. It never holds a name or a credential.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    /// The HTTP status.
    pub(crate) status: StatusCode,
    /// For programs.
    pub(crate) code: &'static str,
    /// What is wrong.
    pub(crate) message: Cow<'static, str>,
    /// What to do about it.
    pub(crate) next_step: &'static str,
    /// How long to wait, if the same request may work later. Adds `Retry-After`.
    pub(crate) retry_after: Option<Duration>,
}

impl Problem {
    /// The request cannot be judged as it is.
    pub(crate) fn invalid(message: impl Into<Cow<'static, str>>) -> Self {
        Self {
            status: StatusCode::UNPROCESSABLE_ENTITY,
            code: "invalid_request",
            message: message.into(),
            next_step: "Correct the request and send it again.",
            retry_after: None,
        }
    }

    /// A header write's body is past the limit.
    pub(crate) fn too_large() -> Self {
        let problem = Self::invalid("The body is larger than 64 KiB.");
        Self {
            status: StatusCode::PAYLOAD_TOO_LARGE,
            code: "body_too_large",
            ..problem
        }
    }

    /// A header write's body stalled or broke off.
    pub(crate) fn body_incomplete() -> Self {
        Self::temporary(
            StatusCode::REQUEST_TIMEOUT,
            "body_incomplete",
            "The body did not arrive whole within 10 seconds.",
        )
    }

    /// The body of a request that was being passed on broke off.
    #[cfg(feature = "proxy")]
    pub(crate) fn broken_body() -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            ..Self::invalid("The body broke off or was malformed.")
        }
    }

    /// An automatic write cannot be judged without the store.
    pub(crate) fn store_unavailable() -> Self {
        let message = "The gateway cannot reach its store to check who named this session. Nothing was changed.";
        Self::temporary(
            StatusCode::SERVICE_UNAVAILABLE,
            "store_unavailable",
            message,
        )
    }

    /// Other writes to the session are in the way.
    pub(crate) fn session_busy() -> Self {
        let message = "Other renames of this session have not finished. Nothing was changed.";
        Self::temporary(StatusCode::SERVICE_UNAVAILABLE, "session_busy", message)
    }

    /// The gateway has no room for another rename.
    pub(crate) fn overloaded() -> Self {
        let message = "The gateway is handling too many renames. Nothing was changed.";
        Self::temporary(StatusCode::SERVICE_UNAVAILABLE, "overloaded", message)
    }

    /// A write cannot be judged without the transcript, and the API did not give it.
    pub(crate) fn transcript_unavailable(retry_after: Duration) -> Self {
        let message = "The gateway could not read the transcript to check who named this session. \
                       Nothing was changed.";
        Self {
            retry_after: Some(retry_after),
            ..Self::temporary(
                StatusCode::SERVICE_UNAVAILABLE,
                "transcript_unavailable",
                message,
            )
        }
    }

    /// The layer's own read reached a service that serves only the header route.
    pub(crate) fn misconfigured() -> Self {
        Self {
            status: StatusCode::INTERNAL_SERVER_ERROR,
            code: "misconfigured",
            message: "NameGuardLayer cannot read the session through the service that it wraps. \
                      In axum, Router::layer wraps each route alone."
                .into(),
            next_step: "Wrap the whole API: Router::new().fallback_service(guard.layer(api)).",
            retry_after: None,
        }
    }

    /// The API changed nothing, because it never got the request.
    #[cfg(feature = "proxy")]
    pub(crate) fn api_unreachable() -> Self {
        Self::temporary(
            StatusCode::BAD_GATEWAY,
            "api_unreachable",
            "The gateway cannot reach the API. Nothing was changed.",
        )
    }

    /// The API may have acted on the request, and gave no usable answer.
    pub(crate) fn api_failed() -> Self {
        Self::unanswered(
            StatusCode::BAD_GATEWAY,
            "api_failed",
            "The API gave no usable answer.",
        )
    }

    /// The API may yet act on the request.
    pub(crate) fn api_timeout() -> Self {
        Self::unanswered(
            StatusCode::GATEWAY_TIMEOUT,
            "api_timeout",
            "The API did not answer in time.",
        )
    }

    /// Whether the request was possibly sent.
    pub(crate) fn may_take_effect(&self) -> bool {
        self.next_step == MAY_TAKE_EFFECT
    }

    /// The same failure, met on a read, so that the caller's write was never sent.
    pub(crate) fn before_sending(self) -> Self {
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
            retry_after: Some(Duration::from_secs(1)),
        }
    }

    fn unanswered(status: StatusCode, code: &'static str, message: &'static str) -> Self {
        Self {
            next_step: MAY_TAKE_EFFECT,
            ..Self::temporary(status, code, message)
        }
    }

    /// The answer to give.
    pub(crate) fn into_response<B: From<Bytes>>(self) -> Response<B> {
        let detail = Detail {
            code: self.code,
            message: &self.message,
            retryable: self.retry_after.is_some(),
            next_step: self.next_step,
            details: None,
        };
        let mut response = detail.into_response(self.status);
        if let Some(wait) = self.retry_after {
            (response.headers_mut()).insert(RETRY_AFTER, wait.as_secs().max(1).into());
        }
        response
    }
}
