//! The answers that the server gives when the API cannot.

use bytes::Bytes;
use http::{Response, StatusCode};
use http_body_util::Full;

use crate::proxy;

pub(super) fn no_answer(error: &proxy::Error) -> Response<Full<Bytes>> {
    tracing::warn!(%error, "a request got no answer");
    let mut response = Response::new(Full::default());
    *response.status_mut() = StatusCode::BAD_GATEWAY;
    response
}

/// As it goes on the wire: hyper answers only requests whose head it has read.
pub(super) fn slow_head() -> Vec<u8> {
    b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\n\r\n".to_vec()
}
