use bytes::Bytes;
use http::Request;
use http::request::Parts;

use super::body::Body;
use super::envelope::{NativeRefusal, Problem};
use super::route::Mark;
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
    pub fn parse(
        head: &Parts,
        raw: &Bytes,
        legacy_agent: LegacyAgent,
    ) -> Result<Option<(Caller, Self)>, Problem> {
        let caller = Caller::new(head.clone())?;
        Ok(Body::parse(raw)?.map(|body| {
            let author = caller.author(&body.name, body.replacing, legacy_agent);
            (
                caller,
                Self {
                    author,
                    body,
                    raw: raw.clone(),
                },
            )
        }))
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
