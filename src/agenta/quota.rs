//! What an answer says of the organisation's quota of calls. Only the EE edition has one.

use std::time::Duration;

use http::HeaderMap;
use http::header::{AsHeaderName, RETRY_AFTER};

/// How long the API asks to be left alone. Zero if it does not.
pub(crate) fn retry_after(answer: &HeaderMap) -> Duration {
    Duration::from_secs(number(answer, RETRY_AFTER).unwrap_or_default().into())
}

/// How many calls the organisation has left.
pub(crate) fn calls_left(answer: &HeaderMap) -> Option<u32> {
    number(answer, "x-ratelimit-remaining")
}

fn number(headers: &HeaderMap, name: impl AsHeaderName) -> Option<u32> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}
