//! A request as the API sees it, and the route that it reaches.

use bytes::Bytes;
use http::header::ACCESS_CONTROL_REQUEST_METHOD;
use http::{HeaderMap, Method, Request, Uri};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::Kind;
use super::bucket::Charge;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// The header write.
    Write,
    Read,
    /// The records query.
    Transcript,
    Ingest,
    /// The sessions query.
    List,
    /// The project that the credential is for.
    CurrentProject,
    Heartbeat,
    Send,
    Kill,
    Delete,
    Archive,
    Unarchive,
    Watch,
    Health,
    Bytes,
    Preflight,
    /// The header write's path with another method.
    NotAllowed,
    NotFound,
}

impl Route {
    pub(super) const COUNT: usize = Self::NotFound as usize + 1;

    fn of(method: &Method, uri: &Uri, headers: &HeaderMap) -> Self {
        if method == Method::OPTIONS && headers.contains_key(ACCESS_CONTROL_REQUEST_METHOD) {
            return Self::Preflight;
        }
        let decoded = percent_decode_str(uri.path()).decode_utf8_lossy();
        let mut path = &*decoded;
        while path.starts_with("/api/") {
            path = &path["/api".len()..];
        }
        // The API drops one trailing slash, and Python's `$` matches before a final newline.
        let path = path.strip_suffix('/').unwrap_or(path);
        let path = path.strip_suffix('\n').unwrap_or(path);
        match (method.as_str(), path) {
            ("PUT" | "POST", "/sessions/streams/header") => Self::Write,
            (_, "/sessions/streams/header") => Self::NotAllowed,
            ("GET", "/sessions/streams") => Self::Read,
            ("POST", "/sessions/streams") => Self::Send,
            ("DELETE", "/sessions/streams") => Self::Kill,
            ("POST", "/sessions/streams/heartbeat") => Self::Heartbeat,
            ("POST", "/sessions/records/query") => Self::Transcript,
            ("POST", "/sessions/records/ingest") => Self::Ingest,
            ("POST", "/sessions/query") => Self::List,
            ("GET", "/projects/current") => Self::CurrentProject,
            ("DELETE", "/sessions") => Self::Delete,
            ("POST", "/sessions/archive") => Self::Archive,
            ("POST", "/sessions/unarchive") => Self::Unarchive,
            ("GET", "/sessions/watch" | "/sessions/streams/watch") => Self::Watch,
            ("GET" | "HEAD", "/health") => Self::Health,
            ("GET" | "HEAD", _) if path.starts_with("/bytes/") => Self::Bytes,
            _ => Self::NotFound,
        }
    }
}

/// A request that reached the API.
#[derive(Clone, Debug)]
pub struct Call {
    pub route: Route,
    /// The kind of the replica that it reached.
    pub kind: Kind,
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The query, decoded, in order.
    pub params: Vec<(String, String)>,
    pub(super) charge: Charge,
}

impl Call {
    pub(super) fn new(request: Request<Bytes>, kind: Kind) -> Self {
        let (head, body) = request.into_parts();
        let query = head.uri.query().unwrap_or_default().as_bytes();
        Self {
            route: Route::of(&head.method, &head.uri, &head.headers),
            kind,
            params: form_urlencoded::parse(query).into_owned().collect(),
            method: head.method,
            uri: head.uri,
            headers: head.headers,
            body,
            charge: Charge::Free,
        }
    }

    /// A query parameter. The last of repeated keys wins.
    pub fn param(&self, key: &str) -> Option<&str> {
        let mut params = self.params.iter();
        params.rfind(|(k, _)| k == key).map(|(_, value)| &**value)
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The session id in the query, or else in the body.
    pub fn session(&self) -> Option<String> {
        let in_query = self.param("session_id").map(str::to_owned);
        in_query.or_else(|| self.field("session_id"))
    }

    /// The name in the body.
    pub fn name(&self) -> Option<String> {
        self.field("name")
    }

    fn field(&self, key: &str) -> Option<String> {
        self.json()[key].as_str().map(str::to_owned)
    }
}
