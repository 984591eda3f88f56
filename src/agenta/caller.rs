//! Who is calling, and the calls that the gateway makes on their behalf.

use bytes::Bytes;
use http::header::{self, HeaderValue};
use http::request::Parts;
use http::{Method, Request, Uri};

use super::route::{Mark, Target};
use crate::naming::{Author, Replacing, fits_a_title};

/// Which writes without a `name_source` are an agent's. Agents before SDK 0.115.3 never send one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LegacyAgent {
    /// A `POST` with a `Secret` credential, as Agenta's own runner sends.
    #[default]
    SecretPost,
    /// Any `POST`: for agents that run standalone, with an API key.
    AnyPost,
    /// None of them.
    None,
}

/// A caller of the header route. It holds their credential, so it is never stored or printed.
pub struct Caller {
    /// The request as it came, less the headers that describe its body or its answer's coding.
    head: Parts,
    target: Target,
}

impl Caller {
    /// Takes the head of a header write, which must be free of hop-by-hop headers.
    pub(super) fn new(mut head: Parts, target: Target) -> Self {
        for name in [
            header::CONTENT_LENGTH,
            header::CONTENT_ENCODING,
            header::EXPECT,
            header::ACCEPT_ENCODING,
        ] {
            head.headers.remove(name);
        }
        Self { head, target }
    }

    /// The session id.
    pub fn session(&self) -> &str {
        &self.target.session
    }

    /// Whether the caller marks its writes, and so can also send `replacing_*`.
    pub fn is_marked(&self) -> bool {
        self.target.mark.is_some()
    }

    pub(super) fn author(
        &self,
        name: &str,
        replacing: Replacing,
        legacy_agent: LegacyAgent,
    ) -> Author {
        // As in the API, the first Authorization header counts, and a cookie only without one.
        let credential = self
            .head
            .headers
            .get(header::AUTHORIZATION)
            .map_or(&[][..], HeaderValue::as_bytes);
        let agent = self.head.method == Method::POST
            && match legacy_agent {
                LegacyAgent::SecretPost => credential.starts_with(b"Secret "),
                LegacyAgent::AnyPost => true,
                LegacyAgent::None => false,
            };
        let browser = credential.starts_with(b"Bearer ")
            || (credential.is_empty() && self.head.headers.contains_key(header::COOKIE));
        match self.target.mark {
            Some(Mark::Automatic) => Author::Automatic(replacing),
            None if agent => Author::Automatic(replacing),
            None if browser && fits_a_title(name) => Author::Browser,
            _ => Author::Person,
        }
    }

    /// Reads the session's row.
    pub fn read(&self) -> Request<Bytes> {
        self.call(Method::GET, "/sessions/streams/", "", Bytes::new())
    }

    /// Writes nothing, which creates an absent row and shows any other that can be written to.
    pub fn touch(&self) -> Request<Bytes> {
        self.call(
            Method::PUT,
            "/sessions/streams/header",
            "",
            Bytes::from_static(b"{}"),
        )
    }

    /// Puts a name back, as a person's.
    pub fn undo(&self, name: &str) -> Request<Bytes> {
        let body = serde_json::json!({ "name": name }).to_string();
        self.call(
            Method::PUT,
            "/sessions/streams/header",
            "&name_source=manual",
            body.into(),
        )
    }

    /// Asks for the session's transcript.
    pub fn transcript(&self) -> Request<Bytes> {
        let body = serde_json::json!({ "session_id": self.session() }).to_string();
        self.call(Method::POST, "/sessions/records/query", "", body.into())
    }

    /// The caller's own write, with one `session_id` and this `name_source`.
    pub(super) fn write(&self, mark: Mark, body: Bytes) -> Request<Bytes> {
        let (path, others) = (self.head.uri.path(), &self.target.others);
        let target = [
            path,
            "?session_id=",
            self.session(),
            "&name_source=",
            mark.as_str(),
            others,
        ];
        self.request(self.head.method.clone(), self.uri(&target), body)
    }

    /// The caller's own write, with its target as it came.
    pub(super) fn repeat(&self, body: Bytes) -> Request<Bytes> {
        self.request(self.head.method.clone(), self.head.uri.clone(), body)
    }

    fn call(&self, method: Method, path: &str, extra: &str, body: Bytes) -> Request<Bytes> {
        let target = [
            &self.target.mount,
            path,
            "?session_id=",
            self.session(),
            extra,
            &self.target.scope,
        ];
        self.request(method, self.uri(&target), body)
    }

    /// Keeps the authority, which stands for `Host` in HTTP/2.
    fn uri(&self, target: &[&str]) -> Uri {
        let mut uri = self.head.uri.clone().into_parts();
        uri.path_and_query = Some(
            target
                .concat()
                .try_into()
                .expect("it is made of a valid target's parts"),
        );
        Uri::from_parts(uri).expect("only the path and query changed")
    }

    fn request(&self, method: Method, uri: Uri, body: Bytes) -> Request<Bytes> {
        let mut head = self.head.clone();
        (head.method, head.uri) = (method, uri);
        if !body.is_empty() {
            head.headers
                .insert(header::CONTENT_LENGTH, body.len().into());
        }
        Request::from_parts(head, body)
    }
}
