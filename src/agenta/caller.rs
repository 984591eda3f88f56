//! Who is calling, and the calls that the gateway makes on their behalf.

use std::hash::BuildHasher;

use bytes::Bytes;
use http::header::{self, HeaderValue};
use http::request::Parts;
use http::{Method, Request, Uri};

use super::problem::Problem;
use super::route::{Mark, Target};
use crate::naming::{TITLE_LENGTH, Writer};

/// Which writes without a `name_source` are an agent's. Agents before SDK 0.115.3 never send one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum LegacyAgent {
    /// A POST with a Secret credential, as Agenta's runner sends, or a standalone agent's that the
    /// transcript shows
    #[default]
    SecretPost,
    /// Any POST
    AnyPost,
    /// None: every agent marks its renames
    None,
}

/// A caller of the header route. It holds their credential, so it is never stored or printed.
pub(crate) struct Caller {
    /// The request as it came, less the headers that describe its body or its answer's coding.
    head: Parts,
    target: Target,
}

impl Caller {
    /// Reads the head of a header write, which must be free of hop-by-hop headers.
    pub(crate) fn of(head: &Parts) -> Result<Self, Problem> {
        let target = Target::parse(&head.uri)?;
        let mut head = head.clone();
        for name in [
            header::CONTENT_LENGTH,
            header::CONTENT_ENCODING,
            header::EXPECT,
            header::ACCEPT_ENCODING,
        ] {
            head.headers.remove(name);
        }
        Ok(Self { head, target })
    }

    /// The session id.
    pub(crate) fn session(&self) -> &str {
        &self.target.session
    }

    /// Whether the caller marks its writes, and so can also send `replacing_*`.
    pub(crate) fn is_marked(&self) -> bool {
        self.target.mark.is_some()
    }

    /// Who is writing a name that came with this many code points, as far as the request shows.
    pub(super) fn writer(&self, length: usize, legacy_agent: LegacyAgent) -> Writer {
        let is_agent = self.head.method == Method::POST
            && match legacy_agent {
                LegacyAgent::SecretPost => self.authorization().starts_with(b"Secret "),
                LegacyAgent::AnyPost => true,
                LegacyAgent::None => false,
            };
        match self.target.mark {
            Some(Mark::Automatic) if self.is_browser() => Writer::AutoTitle,
            Some(Mark::Automatic) => Writer::Agent,
            None if is_agent => Writer::Agent,
            None if self.is_browser() && (1..=TITLE_LENGTH).contains(&length) => Writer::Browser {
                full_length: length == TITLE_LENGTH,
            },
            _ => Writer::Person,
        }
    }

    /// Whether this is how a legacy runner calls with an API key. So would a script on Node.
    pub(crate) fn may_be_standalone_agent(&self) -> bool {
        let from_node = (self.head.headers.get(header::USER_AGENT)).is_some_and(|it| it == "node");
        from_node && self.head.method == Method::POST && !self.is_marked() && !self.is_browser()
    }

    /// As in the API, the first Authorization header counts, and a cookie only without one.
    fn authorization(&self) -> &[u8] {
        let header = self.head.headers.get(header::AUTHORIZATION);
        header.map_or(&[], HeaderValue::as_bytes)
    }

    fn is_browser(&self) -> bool {
        match self.authorization() {
            [] => self.head.headers.contains_key(header::COOKIE),
            credential => credential.starts_with(b"Bearer "),
        }
    }

    /// A hash of all that chooses the caller's project. `None` if they have no credential.
    pub(crate) fn fingerprint(&self, hasher: &impl BuildHasher) -> Option<u64> {
        let cookies: Vec<_> = self.head.headers.get_all(header::COOKIE).iter().collect();
        let credential = (self.authorization(), cookies);
        (credential != Default::default())
            .then(|| hasher.hash_one((credential, &self.target.scope)))
    }

    /// About how many bytes it holds.
    pub(crate) fn size(&self) -> usize {
        head_size(&self.head)
    }

    /// A copy to keep. The original's headers hold on to the whole buffer that they arrived in.
    pub(crate) fn detached(&self) -> Self {
        let mut head = self.head.clone();
        head.uri = head.uri.to_string().parse().unwrap_or_default();
        for value in head.headers.values_mut() {
            if let Ok(copy) = HeaderValue::from_bytes(value.as_bytes()) {
                *value = copy;
            }
        }
        let target = self.target.clone();
        Self { head, target }
    }

    /// Reads the session's row.
    pub(crate) fn read(&self) -> Request<Bytes> {
        self.call(Method::GET, "/sessions/streams/", "", Bytes::new())
    }

    /// Writes nothing, which creates an absent row and shows any other that can be written to.
    pub(crate) fn touch(&self) -> Request<Bytes> {
        self.call(
            Method::PUT,
            "/sessions/streams/header",
            "",
            Bytes::from_static(b"{}"),
        )
    }

    /// Puts a name back, as a person's.
    pub(crate) fn put_back(&self, name: &str) -> Request<Bytes> {
        let body = serde_json::json!({ "name": name }).to_string();
        self.call(
            Method::PUT,
            "/sessions/streams/header",
            "&name_source=manual",
            body.into(),
        )
    }

    /// Asks for the session's transcript.
    pub(crate) fn transcript(&self) -> Request<Bytes> {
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

/// About how many bytes a request's target and headers take.
pub(crate) fn head_size(head: &Parts) -> usize {
    let target = head.uri.path_and_query().map_or(0, |it| it.as_str().len());
    let headers = head.headers.iter();
    target
        + headers.fold(0, |sum, (name, value)| {
            sum + 64 + name.as_str().len() + value.len()
        })
}
