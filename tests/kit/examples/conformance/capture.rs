//! One line of the captures file.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, Request};
use http_body_util::Full;
use serde::Deserialize;
use testkit::Reply;
use testkit::standin::{Project, Role};
use tower::BoxError;

/// The placeholders that stand for credentials in the file.
const CREDENTIALS: [(&str, Project, Role); 7] = [
    ("<a.api_key>", Project::A, Role::Editor),
    ("<a.secret>", Project::A, Role::Editor),
    ("<a.secret_expired>", Project::A, Role::Expired),
    ("<a_editor.api_key>", Project::A, Role::Editor),
    ("<a_viewer.api_key>", Project::A, Role::Viewer),
    ("<a_viewer.secret>", Project::A, Role::Viewer),
    ("<b.api_key>", Project::B, Role::Editor),
];

#[derive(Deserialize)]
pub(crate) struct Capture {
    pub(crate) label: String,
    pub(crate) server: String,
    request: Sent,
    response: Received,
}

#[derive(Deserialize)]
struct Sent {
    method: String,
    target: String,
    headers: BTreeMap<String, Lines>,
    body: Option<String>,
}

#[derive(Deserialize)]
struct Received {
    status: u16,
    headers: BTreeMap<String, Lines>,
    body: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Lines {
    One(String),
    Many(Vec<String>),
}

impl Capture {
    pub(crate) fn request(&self) -> Result<Request<Full<Bytes>>, BoxError> {
        let sent = &self.request;
        let text = sent.body.clone().unwrap_or_default();
        let body = match text.strip_prefix("base64:") {
            Some(encoded) => BASE64_STANDARD.decode(encoded)?,
            None => text.into_bytes(),
        };
        let mut request = Request::builder()
            .method(&*sent.method)
            .uri(&sent.target)
            .body(Full::from(body))?;
        *request.headers_mut() = header_map(&sent.headers)?;
        Ok(request)
    }

    pub(crate) fn reply(&self) -> Result<Reply, BoxError> {
        Ok(Reply {
            status: self.response.status,
            headers: header_map(&self.response.headers)?,
            body: self.response.body.clone().into(),
        })
    }

    /// The first session id in the query.
    pub(crate) fn session(&self) -> &str {
        let rest = self.request.target.split("session_id=").nth(1);
        let session = rest.and_then(|rest| rest.split('&').next());
        session.unwrap_or_default()
    }
}

fn header_map(headers: &BTreeMap<String, Lines>) -> Result<HeaderMap, BoxError> {
    let mut map = HeaderMap::new();
    for (name, lines) in headers {
        let lines = match lines {
            Lines::One(line) => std::slice::from_ref(line),
            Lines::Many(lines) => lines,
        };
        for line in lines {
            let mut line = line.clone();
            for (placeholder, project, role) in CREDENTIALS {
                line = line.replace(placeholder, &project.token(role));
            }
            map.append(HeaderName::try_from(name)?, line.try_into()?);
        }
    }
    Ok(map)
}
