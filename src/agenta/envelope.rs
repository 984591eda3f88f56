//! Agenta's error envelope.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Response, StatusCode};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Envelope<T> {
    pub(super) detail: T,
}

/// The runner cuts this at 2,000 characters, so what may be long comes last.
#[derive(Serialize)]
pub(super) struct Detail<'a> {
    pub(super) code: &'a str,
    pub(super) message: &'a str,
    pub(super) retryable: bool,
    pub(super) next_step: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) details: Option<Details<'a>>,
}

#[derive(Serialize)]
pub(super) struct Details<'a> {
    pub(super) name_revision: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) replace_marker: Option<String>,
    pub(super) current_name: &'a str,
}

pub(super) fn respond<B: From<Bytes>>(status: StatusCode, detail: impl Serialize) -> Response<B> {
    let mut json = Vec::with_capacity(768);
    serde_json::to_writer(&mut json, &Envelope { detail }).expect("every key is a string");
    let mut response = Response::new(B::from(json.into()));
    *response.status_mut() = status;
    let json = HeaderValue::from_static("application/json");
    response.headers_mut().insert(CONTENT_TYPE, json);
    response
}
