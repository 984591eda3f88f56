//! The heads that the server turns down, though hyper would take them.

use bytes::Bytes;
use http::header::HOST;
use http::{Request, StatusCode, Version};

use crate::agenta::Problem;
use crate::proxy;

/// Refuses a request that the gateway and the API might read differently (RFC 9112, 3.2 and 6.1).
pub(super) fn check_head<B>(request: &Request<B>) -> Result<(), Problem> {
    let mut hosts = request.headers().get_all(HOST).into_iter();
    let has_one_host = match (hosts.next(), hosts.next()) {
        (Some(host), None) => host.as_bytes().iter().all(may_be_in_host),
        (None, _) => request.version() != Version::HTTP_11,
        (Some(_), Some(_)) => false,
    };
    let (status, message) = if !has_one_host {
        let message = "The request needs exactly one valid Host header.";
        (StatusCode::BAD_REQUEST, message)
    } else if proxy::has_unknown_coding(request.headers()) {
        let message = "The only Transfer-Encoding that the gateway reads is chunked.";
        (StatusCode::NOT_IMPLEMENTED, message)
    } else {
        return Ok(());
    };
    Err(Problem::bad_request(status, message))
}

fn may_be_in_host(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b".:-_[]%~!$&'()*+,;=".contains(byte)
}

/// As it goes on the wire: hyper can answer only a request whose head it has read.
pub(super) fn slow_head() -> Vec<u8> {
    let answer = Problem::HEADERS_INCOMPLETE.into_response::<Bytes>();
    let (head, body) = answer.into_parts();
    let (status, length) = (head.status, body.len());
    let mut wire =
        format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n")
            .into_bytes();
    for (name, value) in &head.headers {
        wire.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    [&wire[..], b"\r\n", &body].concat()
}
