//! The answers that the server gives when the API cannot.

use bytes::Bytes;
use http::{Response, StatusCode};

use super::connection::HEAD_TIMEOUT;
use crate::agenta::envelope::Problem;
use crate::proxy;

pub(super) fn no_answer<B: From<Bytes>>(error: proxy::Error) -> Response<B> {
    if let proxy::Error::BrokenBody(_) = error {
        let problem = Problem {
            status: StatusCode::BAD_REQUEST,
            ..Problem::invalid("The body broke off or was malformed.")
        };
        return problem.into_response();
    }
    let problem = if error.is_not_sent() {
        Problem::api_unreachable()
    } else {
        Problem::api_failed()
    };
    let cause = format!("{:#}", anyhow::Error::new(error));
    tracing::warn!(cause, "a request got no answer");
    problem.into_response()
}

/// As it goes on the wire: hyper can answer only a request whose head it has read.
pub(super) fn slow_head() -> Vec<u8> {
    let problem = Problem {
        status: StatusCode::REQUEST_TIMEOUT,
        code: "headers_incomplete",
        message: format!("The headers did not arrive whole within {HEAD_TIMEOUT:?}.").into(),
        next_step: "Send the request again.",
        retryable: true,
    };
    let (head, body) = problem.into_response::<Bytes>().into_parts();
    let (status, length) = (head.status, body.len());
    let mut wire =
        format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n")
            .into_bytes();
    for (name, value) in &head.headers {
        wire.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    [&wire[..], b"\r\n", &body].concat()
}
