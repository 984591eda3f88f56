//! What changes in a message's head from one hop to the next.

use http::header::{CONTENT_LENGTH, COOKIE, Entry, HOST, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Version};
use http_body::Body;

use super::upstream::Upstream;
use crate::hop_by_hop::{strip_hop_by_hop, tokens};

/// In either direction.
pub(crate) const MAX_HEADERS: usize = 1000;

const X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const X_FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");

/// Strips a request's hop-by-hop headers, and declares a body of unknown length again for the next
/// hop: hyper would otherwise drop it from a GET.
pub(super) fn reframe<B: Body>(request: &mut Request<B>) {
    let is_unsized = request.body().size_hint().exact().is_none();
    let headers = request.headers_mut();
    let codings = is_unsized.then(|| join(headers.get_all(TRANSFER_ENCODING), b", "));
    strip_hop_by_hop(headers);
    if let Some(codings) = codings
        && !headers.contains_key(CONTENT_LENGTH)
    {
        let chunked = HeaderValue::from_static("chunked");
        headers.insert(TRANSFER_ENCODING, codings.unwrap_or(chunked));
    }
}

/// Whether the body has a transfer coding beside the one `chunked` that hyper takes off.
pub(crate) fn has_unknown_coding(headers: &HeaderMap) -> bool {
    let codings = tokens(headers, TRANSFER_ENCODING).filter(|coding| !coding.is_empty());
    codings
        .enumerate()
        .any(|(index, coding)| index > 0 || !coding.eq_ignore_ascii_case(b"chunked"))
}

/// Gives a request the form that an origin server expects on HTTP/1.1: a target that is a path, the
/// target's own authority as `Host`, and one `Cookie` line (RFC 9112, 3.2.2; RFC 9113, 8.2.3).
pub(crate) fn normalize<B>(request: &mut Request<B>) {
    if let (Some(authority), Some(target)) =
        (request.uri().authority(), request.uri().path_and_query())
    {
        let without_user = authority.as_str().rsplit('@').next().unwrap_or_default();
        let host = HeaderValue::from_str(without_user).expect("an authority is visible ASCII");
        *request.uri_mut() = target.clone().into();
        request.headers_mut().insert(HOST, host);
    }
    if request.version() == Version::HTTP_2 {
        *request.version_mut() = Version::HTTP_11;
        if let Some(cookies) = join(request.headers().get_all(COOKIE), b"; ") {
            request.headers_mut().insert(COOKIE, cookies);
        }
    }
}

/// An HTTPS upstream is usually one of many virtual hosts behind a load balancer, and answers only to
/// its own name. A plain one is the API itself, which builds its redirects from the caller's `Host`.
pub(super) fn set_host(headers: &mut HeaderMap, upstream: &Upstream) {
    if upstream.tls_name().is_none() {
        headers
            .entry(HOST)
            .or_insert_with(|| upstream.host_header());
    } else if let Some(callers) = headers.insert(HOST, upstream.host_header()) {
        // A proxy in front that set this was nearer to the caller.
        headers.entry(X_FORWARDED_HOST).or_insert(callers);
    }
}

/// Leaves one `X-Forwarded-For` line, which ends with `client`.
pub(super) fn append_forwarded_for(headers: &mut HeaderMap, client: &HeaderValue) {
    match headers.entry(X_FORWARDED_FOR) {
        Entry::Vacant(entry) => {
            entry.insert(client.clone());
        }
        Entry::Occupied(mut entry) => {
            if let Some(chain) = join(entry.iter().chain([client]), b", ") {
                entry.insert(chain);
            }
        }
    }
}

/// One line out of several, or `None` out of none.
fn join<'a>(
    lines: impl IntoIterator<Item = &'a HeaderValue>,
    separator: &[u8],
) -> Option<HeaderValue> {
    let mut lines = lines.into_iter();
    let mut joined = lines.next()?.as_bytes().to_vec();
    for line in lines {
        joined.extend_from_slice(separator);
        joined.extend_from_slice(line.as_bytes());
    }
    HeaderValue::try_from(joined).ok()
}
