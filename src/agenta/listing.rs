//! `POST /sessions/query`: a project's sessions, a page at a time.

use arcstr::ArcStr;
use bytes::Bytes;
use http::{HeaderValue, Request, header};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Unreadable;
use super::caller::Caller;
use super::problem::Problem;
use super::record::read_time;
use super::route::Target;
use super::row::Stream;
use crate::naming::{Row, Timestamp};

const PAGE_SIZE: usize = 200;

/// An API key. It is never stored or printed.
#[derive(Clone)]
pub(crate) struct ApiKey(HeaderValue);

/// Which sessions a page has.
pub(crate) enum Window {
    First,
    /// Those after an earlier page, as the API described them.
    Next(Value),
    /// All at once, for an API that cannot page.
    All,
}

/// Some sessions, and where the next ones start.
pub(crate) struct Page {
    /// The least lately active first.
    pub(crate) sessions: Vec<Listed>,
    /// `None` on the last page.
    pub(crate) next: Option<Window>,
}

/// A session as a page shows it.
pub(crate) struct Listed {
    pub(crate) id: ArcStr,
    pub(crate) row: Row,
    /// When it was last renamed or had a heartbeat, by the API's clock.
    pub(crate) active_at: Timestamp,
    /// A killed session cannot be read or renamed until a message revives it.
    pub(crate) is_killed: bool,
    /// Whether the API has private sessions, which no key can tell from deleted ones.
    pub(crate) has_sharing: bool,
}

impl ApiKey {
    /// Takes a key with or without its scheme. `None` if it cannot be one.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let key = text.strip_prefix("ApiKey ").unwrap_or(text).trim_start();
        let is_key = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic());
        let mut value = HeaderValue::try_from(format!("ApiKey {key}")).ok()?;
        value.set_sensitive(true);
        is_key.then_some(Self(value))
    }

    /// The key's holder, as a caller of one session's header route.
    pub(crate) fn caller(&self, session: &str) -> Result<Caller, Problem> {
        let session: String = form_urlencoded::byte_serialize(session.as_bytes()).collect();
        let target = format!("/api/sessions/streams/header?session_id={session}");
        let (head, _) = self.request(&target, Bytes::new()).into_parts();
        Target::parse(&head.uri).map(|target| Caller::new(head, target))
    }

    pub(crate) fn list(&self, window: &Window) -> Request<Bytes> {
        let mut body = json!({"include_ended": true, "include_archived": true});
        match window {
            // Activity moves a session to the end of this order, where it is met again and not missed.
            Window::First => body["windowing"] = json!({"limit": PAGE_SIZE, "order": "ascending"}),
            Window::Next(windowing) => body["windowing"] = windowing.clone(),
            Window::All => {}
        }
        self.request("/api/sessions/query", body.to_string().into())
    }

    /// Asks which project the key is for.
    pub(crate) fn project(&self) -> Request<Bytes> {
        let mut request = self.request("/api/projects/current", Bytes::new());
        *request.method_mut() = http::Method::GET;
        request
    }

    fn request(&self, target: &str, body: Bytes) -> Request<Bytes> {
        let mut request = Request::new(body);
        *request.method_mut() = http::Method::POST;
        // One that is too long to be a target is no header route, which `Caller` reports.
        *request.uri_mut() = target.parse().unwrap_or_default();
        let json = HeaderValue::from_static("application/json");
        request.headers_mut().extend([
            (header::AUTHORIZATION, self.0.clone()),
            (header::CONTENT_TYPE, json),
        ]);
        request
    }
}

/// Reads the answer to [`ApiKey::project`].
pub(crate) fn read_project(json: &[u8]) -> Result<ArcStr, Unreadable> {
    let answer: Value = serde_json::from_slice(json).map_err(|_| Unreadable)?;
    answer["project_id"]
        .as_str()
        .map(ArcStr::from)
        .ok_or(Unreadable)
}

impl Page {
    /// Reads the answer to [`ApiKey::list`].
    pub(crate) fn read(json: &[u8], window: &Window) -> Result<Self, Unreadable> {
        #[derive(Deserialize)]
        struct Answer {
            sessions: Vec<Session>,
            #[serde(default)]
            windowing: Value,
        }

        #[derive(Deserialize)]
        struct Session {
            session_id: ArcStr,
            created_at: Option<String>,
            updated_at: Option<String>,
            deleted_at: Option<String>,
            visibility: Option<IgnoredAny>,
            #[serde(flatten)]
            stream: Stream,
        }

        let listed = |session: Session| {
            let time = session.updated_at.or(session.created_at);
            Listed {
                id: session.session_id,
                row: session.stream.into(),
                active_at: read_time(time.as_deref()),
                is_killed: session.deleted_at.is_some(),
                has_sharing: session.visibility.is_some(),
            }
        };
        let answer: Answer = serde_json::from_slice(json).map_err(|_| Unreadable)?;
        let goes_on = !answer.sessions.is_empty() && !answer.windowing["next"].is_null();
        // Agenta 0.106 to 0.111 cut the list at the limit, and do not say where the rest starts.
        if matches!(window, Window::First) && answer.sessions.len() == PAGE_SIZE && !goes_on {
            return Ok(Self {
                sessions: Vec::new(),
                next: Some(Window::All),
            });
        }
        Ok(Self {
            sessions: answer.sessions.into_iter().map(listed).collect(),
            next: goes_on.then_some(Window::Next(answer.windowing)),
        })
    }
}
