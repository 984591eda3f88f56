use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderValue, Request};

use super::body::Body;
use super::envelope::{NativeRefusal, Problem};
use super::route::{Mark, Target};
use super::{Caller, LegacyAgent};
use crate::naming::Author;

/// A header write that sets a name.
#[derive(Debug)]
pub struct Rename {
    /// Who is writing, as far as the request shows.
    pub author: Author,
    body: Body,
    raw: Bytes,
}

impl Rename {
    /// Reads a header write. It is `None` if it sets no name, and an error if it cannot be judged.
    ///
    /// Only a rename takes the head away. Any other request can still be passed on.
    pub fn parse(
        head: &mut Parts,
        raw: &Bytes,
        legacy_agent: LegacyAgent,
    ) -> Result<Option<(Caller, Self)>, Problem> {
        let target = Target::parse(&head.uri)?;
        // Also keeps a cross-site form, which needs no preflight, from being passed on as JSON.
        if !head.headers.get(CONTENT_TYPE).is_some_and(is_json) {
            return Err(Problem::invalid(
                "The Content-Type must be application/json.",
            ));
        }
        let Some(body) = Body::parse(raw)? else {
            return Ok(None);
        };
        let (blank, ()) = Request::new(()).into_parts();
        let caller = Caller::new(std::mem::replace(head, blank), target);
        let (author, raw) = (
            caller.author(&body.name, body.replacing, legacy_agent),
            raw.clone(),
        );
        Ok(Some((caller, Self { author, body, raw })))
    }

    /// The new name, trimmed.
    pub fn name(&self) -> &str {
        &self.body.name
    }

    /// The write as it was judged, so that the API cannot read it another way.
    pub fn judged(&self, caller: &Caller, author: Author) -> Request<Bytes> {
        let mark = if author.is_automatic() {
            Mark::Automatic
        } else {
            Mark::Manual
        };
        caller.write(mark, self.body.to_json(None).into())
    }

    /// The write again, in the terms that get it past a native API's own stamp.
    pub fn overruling(&self, caller: &Caller, refusal: &NativeRefusal) -> Request<Bytes> {
        if self.name().is_empty() {
            // No pair authorizes a clear.
            return caller.write(Mark::Manual, self.body.to_json(None).into());
        }
        let pair = (refusal.current_name.as_str(), refusal.name_revision);
        caller.write(Mark::Automatic, self.body.to_json(Some(pair)).into())
    }

    /// The write as it came.
    pub fn untouched(&self, caller: &Caller) -> Request<Bytes> {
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
