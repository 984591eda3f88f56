//! Agenta's callers, as they are on the wire.

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, COOKIE, USER_AGENT};
use http::{Method, Request};
use http_body_util::Full;
use serde_json::{Value, json};

use crate::standin::{Project, Role};

/// How a credential travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    ApiKey,
    BareKey,
    Secret,
    Bearer,
    Cookie,
    /// It does not.
    Anonymous,
}

/// Makes requests, for [`client::send`](crate::client::send) or for a `tower::Service`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caller {
    posts: bool,
    scheme: Scheme,
    name_source: Option<&'static str>,
    project: Project,
    role: Role,
    user: u32,
    serial: u64,
    user_agent: Option<&'static str>,
}

impl Caller {
    /// SDK 0.115.3 and later.
    pub const AGENT: Self = Self::LEGACY_AGENT.marked("automatic");
    /// Earlier SDKs.
    pub const LEGACY_AGENT: Self = Self::STANDALONE_AGENT.with(Scheme::Secret);
    /// An earlier SDK that runs outside Agenta's services, with an API key.
    pub const STANDALONE_AGENT: Self = Self::SCRIPT.user_agent("node");
    /// A person in a newer browser.
    pub const BROWSER: Self = Self::LEGACY_BROWSER.marked("manual");
    /// A newer browser's auto-title.
    pub const AUTO_TITLE: Self = Self::LEGACY_BROWSER.marked("automatic");
    /// A person in a legacy browser, or its auto-title: they look the same.
    pub const LEGACY_BROWSER: Self = Self::PYTHON.with(Scheme::Cookie);
    /// The `agenta` package.
    pub const PYTHON: Self = Self {
        posts: false,
        ..Self::SCRIPT
    };
    /// A script written from the API reference.
    pub const SCRIPT: Self = Self {
        posts: true,
        scheme: Scheme::ApiKey,
        name_source: None,
        project: Project::A,
        role: Role::Editor,
        user: 1,
        serial: 0,
        user_agent: None,
    };

    pub const fn with(self, scheme: Scheme) -> Self {
        Self { scheme, ..self }
    }

    pub const fn marked(self, name_source: &'static str) -> Self {
        Self {
            name_source: Some(name_source),
            ..self
        }
    }

    pub const fn of(self, project: Project) -> Self {
        Self { project, ..self }
    }

    pub const fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// Another member of the project. Everyone is user 1 unless they say so.
    pub const fn user(self, user: u32) -> Self {
        Self { user, ..self }
    }

    /// The same user with another credential, as after a refresh. Each number gives a new one.
    pub const fn refreshed(self, serial: u64) -> Self {
        Self { serial, ..self }
    }

    pub const fn user_agent(self, user_agent: &'static str) -> Self {
        Self {
            user_agent: Some(user_agent),
            ..self
        }
    }

    /// The secret part of the credential.
    pub fn token(self) -> String {
        let token = self.project.token(self.role);
        match (self.user, self.serial) {
            (1, 0) => token,
            (user, serial) => format!("{token}.{user}.{serial}"),
        }
    }

    /// The scheme and token that the API sees.
    pub(crate) fn credential(self) -> (&'static str, String) {
        let scheme = match self.scheme {
            Scheme::ApiKey | Scheme::BareKey => "ApiKey",
            Scheme::Secret => "Secret",
            Scheme::Bearer | Scheme::Cookie | Scheme::Anonymous => "Bearer",
        };
        (scheme, self.token())
    }

    pub fn rename(self, session: &str, name: &str) -> Request<Full<Bytes>> {
        self.edit(session, json!({"name": name}))
    }

    /// A rename that a person asked for, with the name and revision from a refusal.
    pub fn replace(self, session: &str, name: &str, pair: &(String, u64)) -> Request<Full<Bytes>> {
        let body = json!({"name": name, "replacing_name": pair.0, "replacing_revision": pair.1});
        self.edit(session, body)
    }

    /// A header write with any body.
    pub fn edit(self, session: &str, body: Value) -> Request<Full<Bytes>> {
        let mut target = format!("/api/sessions/streams/header?session_id={session}");
        if let Some(source) = self.name_source {
            target += &format!("&name_source={source}");
        }
        let method = if self.posts {
            Method::POST
        } else {
            Method::PUT
        };
        self.request(method, &target, body.to_string())
    }

    pub fn read(self, session: &str) -> Request<Full<Bytes>> {
        let target = format!("/api/sessions/streams/?session_id={session}");
        self.request(Method::GET, &target, "")
    }

    /// Any request with this caller's credential. A browser adds its `project_id` to the query.
    pub fn request(
        self,
        method: Method,
        target: &str,
        body: impl Into<Bytes>,
    ) -> Request<Full<Bytes>> {
        let mut target = target.to_owned();
        if matches!(self.scheme, Scheme::Cookie | Scheme::Bearer) {
            let joint = if target.contains('?') { '&' } else { '?' };
            target += &format!("{joint}project_id={}", self.project.id());
        }
        let request = Request::builder().method(method).uri(target);
        let token = self.token();
        let mut request = match self.scheme {
            Scheme::ApiKey => request.header(AUTHORIZATION, format!("ApiKey {token}")),
            Scheme::BareKey => request.header(AUTHORIZATION, token),
            Scheme::Secret => request.header(AUTHORIZATION, format!("Secret {token}")),
            Scheme::Bearer => request.header(AUTHORIZATION, format!("Bearer {token}")),
            Scheme::Cookie => request.header(COOKIE, format!("theme=dark; sAccessToken={token}")),
            Scheme::Anonymous => request,
        };
        if let Some(user_agent) = self.user_agent {
            request = request.header(USER_AGENT, user_agent);
        }
        let body = body.into();
        if !body.is_empty() {
            request = request.header(CONTENT_TYPE, "application/json");
        }
        request.body(Full::new(body)).expect("a valid request")
    }
}
