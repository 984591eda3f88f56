//! Who is calling, and the calls that the gateway makes on their behalf.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use arcstr::ArcStr;
use bytes::Bytes;
use http::header::{self, HeaderValue};
use http::request::Parts;
use http::{Method, Request, Uri};

use super::route::{HEADER_PATH, Mark, Target};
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
#[derive(Clone)]
pub(crate) struct Caller {
    /// The request as it came, less the headers that describe its body or its answer's coding.
    head: Parts,
    target: Target,
    /// A hash of all that chooses their project, under a key that never leaves the process. `None`
    /// if they have no credential.
    pub(crate) fingerprint: Option<u64>,
}

impl Caller {
    /// Takes the head of a header write, which must be free of hop-by-hop headers.
    pub(crate) fn new(mut head: Parts, target: Target) -> Self {
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        for name in [
            header::CONTENT_LENGTH,
            header::CONTENT_ENCODING,
            header::EXPECT,
            header::ACCEPT_ENCODING,
        ] {
            head.headers.remove(name);
        }
        let cookies: Vec<_> = head.headers.get_all(header::COOKIE).iter().collect();
        let credential = (authorization(&head), cookies);
        let has_credential = credential != Default::default();
        Self {
            fingerprint: has_credential.then(|| KEY.hash_one((credential, &target.scope))),
            head,
            target,
        }
    }

    pub(crate) fn session(&self) -> &ArcStr {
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
                LegacyAgent::SecretPost => authorization(&self.head).starts_with(b"Secret "),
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

    fn is_browser(&self) -> bool {
        match authorization(&self.head) {
            [] => self.head.headers.contains_key(header::COOKIE),
            credential => credential.starts_with(b"Bearer "),
        }
    }

    /// About how many bytes it holds.
    pub(crate) fn size(&self) -> usize {
        head_size(&self.head)
    }

    /// A copy to keep. The original's headers hold on to the whole buffer that they arrived in.
    pub(crate) fn detached(&self) -> Self {
        let mut copy = self.clone();
        let head = &mut copy.head;
        head.uri = head.uri.to_string().parse().unwrap_or_default();
        for value in head.headers.values_mut() {
            if let Ok(copy) = HeaderValue::from_bytes(value.as_bytes()) {
                *value = copy;
            }
        }
        copy
    }

    pub(crate) fn read(&self) -> Request<Bytes> {
        self.call(Method::GET, "/sessions/streams/", "", Bytes::new())
    }

    /// Writes nothing, which creates an absent row and shows any other that can be written to.
    pub(crate) fn touch(&self) -> Request<Bytes> {
        self.call(Method::PUT, HEADER_PATH, "", "{}".into())
    }

    /// Puts a name back, as a person's.
    pub(crate) fn put_back(&self, name: &str) -> Request<Bytes> {
        let body = serde_json::json!({ "name": name }).to_string();
        let mark = Mark::Manual.as_parameter();
        self.call(Method::PUT, HEADER_PATH, mark, body.into())
    }

    pub(crate) fn transcript(&self) -> Request<Bytes> {
        let body = serde_json::json!({ "session_id": self.session() }).to_string();
        self.call(Method::POST, "/sessions/records/query", "", body.into())
    }

    /// The caller's own write, with one `session_id` and this `name_source`.
    pub(super) fn write(&self, mark: Mark, body: Bytes) -> Request<Bytes> {
        let (path, session) = (self.head.uri.path(), &**self.session());
        let (mark, others) = (mark.as_parameter(), &self.target.others);
        let uri = self.uri(&[path, "?session_id=", session, mark, others]);
        self.request(self.head.method.clone(), uri, body)
    }

    /// The caller's own write, with its target as it came.
    pub(super) fn repeat(&self, body: Bytes) -> Request<Bytes> {
        self.request(self.head.method.clone(), self.head.uri.clone(), body)
    }

    fn call(&self, method: Method, path: &str, extra: &str, body: Bytes) -> Request<Bytes> {
        let Target { mount, scope, .. } = &self.target;
        let uri = self.uri(&[mount, path, "?session_id=", self.session(), extra, scope]);
        self.request(method, uri, body)
    }

    /// Keeps the authority, which stands for `Host` in HTTP/2.
    fn uri(&self, target: &[&str]) -> Uri {
        let (mut uri, target) = (self.head.uri.clone().into_parts(), target.concat());
        uri.path_and_query = Some(target.try_into().expect("its parts are valid"));
        Uri::from_parts(uri).expect("only the path and query changed")
    }

    fn request(&self, method: Method, uri: Uri, body: Bytes) -> Request<Bytes> {
        let mut head = self.head.clone();
        (head.method, head.uri) = (method, uri);
        if !body.is_empty() {
            (head.headers).insert(header::CONTENT_LENGTH, body.len().into());
        }
        Request::from_parts(head, body)
    }
}

/// As in the API, the first Authorization header counts, and a cookie only without one.
fn authorization(head: &Parts) -> &[u8] {
    let header = head.headers.get(header::AUTHORIZATION);
    header.map_or(&[], HeaderValue::as_bytes)
}

/// About how many bytes a request's target and headers take.
pub(crate) fn head_size(head: &Parts) -> usize {
    let target = head.uri.path_and_query().map_or(0, |it| it.as_str().len());
    let headers = head.headers.iter();
    let sizes = headers.map(|(name, value)| 64 + name.as_str().len() + value.len());
    target + sizes.sum::<usize>()
}
