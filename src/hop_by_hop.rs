//! The headers that concern one connection alone.

use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName};

fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "connection"
            | "keep-alive"
            | "proxy-authenticate"
            | "proxy-authorization"
            | "proxy-connection"
            | "te"
            | "transfer-encoding"
            | "upgrade"
    )
}

/// Removes the headers that concern one connection alone, among them those that any `Connection`
/// line names (RFC 9110, 7.6.1).
pub(crate) fn strip_hop_by_hop(headers: &mut HeaderMap) {
    // Most messages have none, and one pass over the names is cheaper than a look-up for each.
    let mut doomed: Vec<_> = headers
        .keys()
        .filter(|name| is_hop_by_hop(name))
        .cloned()
        .collect();
    if doomed.is_empty() {
        return;
    }
    doomed.extend(tokens(headers, CONNECTION).filter_map(|name| HeaderName::from_bytes(name).ok()));
    // A length sent beside a transfer coding does not describe the body (RFC 9112, 6.3).
    if doomed.contains(&TRANSFER_ENCODING) {
        doomed.push(CONTENT_LENGTH);
    }
    for name in doomed {
        headers.remove(name);
    }
}

/// The comma-separated items on every line of the header `name`.
pub(crate) fn tokens(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let lines = headers.get_all(name).into_iter();
    lines.flat_map(|line| {
        line.as_bytes()
            .split(|&byte| byte == b',')
            .map(<[u8]>::trim_ascii)
    })
}
