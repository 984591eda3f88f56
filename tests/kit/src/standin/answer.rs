//! Answers, and what the API's middleware adds to them: CORS and gzip.

use std::convert::Infallible;
use std::io::Write;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::header::{
    ACCEPT_ENCODING, ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_REQUEST_HEADERS, CONTENT_ENCODING, CONTENT_TYPE, ORIGIN, VARY,
};
use http::{HeaderMap, HeaderName, HeaderValue, Response};
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use serde::Serialize;
use serde_json::json;

const ALLOWED_METHODS: &str = "DELETE, GET, HEAD, OPTIONS, PATCH, POST, PUT";
const ALLOWED_HEADERS: &str = "Accept, Accept-Language, Content-Language, Content-Type, \
    anti-csrf, authorization, fdi-version, rid, st-auth-mode";

pub type Body = UnsyncBoxBody<Bytes, Infallible>;

pub(super) struct Answer {
    status: u16,
    headers: &'static [(&'static str, &'static str)],
    /// Headers whose value is a number.
    counts: Vec<(&'static str, u64)>,
    content: Content,
}

enum Content {
    Json(Bytes),
    Pieces(BoxStream<'static, Bytes>),
    Preflight(&'static str),
    Events(BoxStream<'static, Bytes>),
}

impl Answer {
    pub(super) fn ok(value: impl Serialize) -> Self {
        Self::raw(serde_json::to_vec(&value).expect("plain data"))
    }

    /// A 200 that claims to be JSON.
    pub(super) fn raw(body: impl Into<Bytes>) -> Self {
        Self {
            status: 200,
            headers: &[],
            counts: Vec::new(),
            content: Content::Json(body.into()),
        }
    }

    pub(super) fn pieces(json: BoxStream<'static, Bytes>) -> Self {
        Self {
            content: Content::Pieces(json),
            ..Self::raw("")
        }
    }

    pub(super) fn error(status: u16, detail: impl Serialize) -> Self {
        Self {
            status,
            ..Self::ok(json!({"detail": detail}))
        }
    }

    /// FastAPI's 422.
    pub(super) fn invalid(kind: &str, location: &[&str]) -> Self {
        let error = json!({"type": kind, "loc": location, "msg": "Input is not valid"});
        Self::error(422, [error])
    }

    pub(super) fn server_error(status: u16) -> Self {
        Self::error(status, json!({"message": "An unexpected error occurred."}))
    }

    pub(super) fn throttled(seconds: u64) -> Self {
        let detail = format!("Rate limit exceeded. Please retry after {seconds} seconds.");
        Self::error(429, detail).counting("retry-after", seconds)
    }

    pub(super) fn counting(mut self, header: &'static str, count: u64) -> Self {
        self.counts.push((header, count));
        self
    }

    pub(super) fn not_allowed() -> Self {
        Self {
            headers: &[("allow", "POST, PUT")],
            ..Self::error(405, "Method Not Allowed")
        }
    }

    pub(super) fn events(events: BoxStream<'static, Bytes>) -> Self {
        Self {
            status: 200,
            headers: &[("cache-control", "no-cache"), ("x-accel-buffering", "no")],
            counts: Vec::new(),
            content: Content::Events(events),
        }
    }

    pub(super) fn preflight(request: &HeaderMap) -> Self {
        let allowed = ALLOWED_HEADERS.split(", ");
        let known = |name: &str| allowed.clone().any(|a| a.eq_ignore_ascii_case(name.trim()));
        let mut asked = text(request, ACCESS_CONTROL_REQUEST_HEADERS).split_terminator(',');
        let (status, body) = if !is_allowed(text(request, ORIGIN)) {
            (400, "Disallowed CORS origin")
        } else if !asked.all(known) {
            (400, "Disallowed CORS headers")
        } else {
            (200, "OK")
        };
        Self {
            status,
            headers: &[
                ("access-control-allow-methods", ALLOWED_METHODS),
                ("access-control-allow-headers", ALLOWED_HEADERS),
                ("access-control-max-age", "600"),
            ],
            counts: Vec::new(),
            content: Content::Preflight(body),
        }
    }

    pub(super) fn into_response(self, request: &HeaderMap) -> Response<Body> {
        let mut response = Response::builder().status(self.status);
        for (name, value) in self.headers {
            response = response.header(*name, *value);
        }
        for (name, count) in self.counts {
            response = response.header(name, count);
        }
        let shares = is_allowed(text(request, ORIGIN));
        if let Some(origin) = request.get(ORIGIN) {
            response = response.header(ACCESS_CONTROL_ALLOW_CREDENTIALS, "true");
            if shares {
                response = response.header(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
            }
        }
        let (content_type, vary, body) = match self.content {
            Content::Json(mut json) => {
                let body = if text(request, ACCEPT_ENCODING).contains("gzip") {
                    response = response.header(CONTENT_ENCODING, "gzip");
                    json = gzip(&json);
                    chunked(stream::iter([json]).boxed())
                } else {
                    Full::new(json).boxed_unsync()
                };
                let vary = if shares {
                    "Accept-Encoding, Origin"
                } else {
                    "Accept-Encoding"
                };
                ("application/json", Some(vary), body)
            }
            Content::Pieces(json) => ("application/json", None, chunked(json)),
            Content::Preflight(text) => {
                let body = Full::from(text).boxed_unsync();
                ("text/plain; charset=utf-8", Some("Origin"), body)
            }
            Content::Events(events) => {
                let vary = shares.then_some("Origin");
                ("text/event-stream; charset=utf-8", vary, chunked(events))
            }
        };
        if let Some(vary) = vary {
            response = response.header(VARY, HeaderValue::from_static(vary));
        }
        let response = response.header(CONTENT_TYPE, HeaderValue::from_static(content_type));
        response.body(body).expect("a valid answer")
    }
}

/// The first value of a header, or nothing.
pub(super) fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    value.unwrap_or_default()
}

fn is_allowed(origin: &str) -> bool {
    origin == "http://localhost:3000"
        || origin.starts_with("https://") && origin.ends_with(".vercel.app")
}

fn chunked(chunks: BoxStream<'static, Bytes>) -> Body {
    StreamBody::new(chunks.map(|chunk| Ok(Frame::data(chunk)))).boxed_unsync()
}

fn gzip(plain: &[u8]) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    let zipped = encoder.write_all(plain).and_then(|()| encoder.finish());
    zipped.expect("writing to memory").into()
}
