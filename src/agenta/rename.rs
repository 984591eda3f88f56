//! A header write that sets a name.

use arcstr::ArcStr;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Request};

use super::body::Body;
use super::caller::{Caller, LegacyAgent};
use super::problem::Problem;
use super::refusal::NativeRefusal;
use super::route::Mark;
use crate::naming::{Replacing, Writer};

#[derive(Debug)]
pub(crate) struct Rename {
    body: Body,
    raw: Bytes,
}

impl Rename {
    /// Reads a header write's body. It is `None` if it sets no name.
    pub(crate) fn parse(headers: &HeaderMap, raw: &Bytes) -> Result<Option<Self>, Problem> {
        // Also keeps a cross-site form, which needs no preflight, from being passed on as JSON.
        if !headers.get(CONTENT_TYPE).is_some_and(is_json) {
            return Err(Problem::invalid(
                &["header", "content-type"],
                "The Content-Type must be application/json.",
            ));
        }
        let raw = raw.clone();
        Ok(Body::parse(&raw)?.map(|body| Self { body, raw }))
    }

    /// Moves a marker out of the description. Only an automatic write has one: a person's
    /// description is saved as typed.
    pub(crate) fn take_marker(&mut self) {
        self.body.take_marker();
        if self.body.replacing.marker.is_some() {
            self.raw = self.body.to_json(None).into();
        }
    }

    /// The new name, trimmed.
    pub(crate) fn name(&self) -> &ArcStr {
        &self.body.name
    }

    /// The authorization that it brings, if any.
    pub(crate) fn replacing(&self) -> &Replacing {
        &self.body.replacing
    }

    /// Who is writing, as far as the request shows.
    pub(crate) fn writer(&self, caller: &Caller, legacy_agent: LegacyAgent) -> Writer {
        caller.writer(self.body.length, legacy_agent)
    }

    /// The write as it was judged, so that the API cannot read it another way.
    pub(crate) fn judged(&self, caller: &Caller, is_automatic: bool) -> Request<Bytes> {
        let mark = if is_automatic {
            Mark::Automatic
        } else {
            Mark::Manual
        };
        caller.write(mark, self.body.to_json(None).into())
    }

    /// The write again, in the terms that get it past a native API's own stamp.
    pub(crate) fn overruling(&self, caller: &Caller, refusal: &NativeRefusal) -> Request<Bytes> {
        if self.name().is_empty() {
            // No pair authorizes a clear.
            return self.judged(caller, false);
        }
        let pair = (refusal.current_name.as_str(), refusal.name_revision);
        caller.write(Mark::Automatic, self.body.to_json(Some(pair)).into())
    }

    /// The write as it came, but for a marker.
    pub(crate) fn untouched(&self, caller: &Caller) -> Request<Bytes> {
        caller.repeat(self.raw.clone())
    }
}

fn is_json(content_type: &HeaderValue) -> bool {
    let essence = content_type
        .as_bytes()
        .split(|&byte| byte == b';')
        .next()
        .unwrap_or_default();
    let essence = essence.trim_ascii().to_ascii_lowercase();
    essence
        .strip_prefix(b"application/")
        .is_some_and(|kind| kind == b"json" || kind.ends_with(b"+json"))
}
