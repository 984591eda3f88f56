//! The header route's path and query, read as the API reads them.

use std::borrow::Cow;

use arcstr::ArcStr;
use http::{Method, StatusCode, Uri};
use percent_encoding::percent_decode_str;

use super::problem::Problem;

/// Well under the longest target that `http` can hold, since the gateway's own are a little longer.
const TARGET_LIMIT: usize = 32 * 1024;
pub(super) const HEADER_PATH: &str = "/sessions/streams/header";

/// Whether an API, mounted under any prefix, would hand this to the handler that renames a session.
pub(crate) fn is_header_write(method: &Method, path: &str) -> bool {
    matches!(*method, Method::PUT | Method::POST) && mount_of(path).is_some()
}

/// What comes before the header route, as it was spelled, or `None` for any other path.
fn mount_of(path: &str) -> Option<&str> {
    let decoded = Cow::from(percent_decode_str(path));
    // The API drops one final slash, and Python's `$` also matches before a final newline.
    let route = decoded.strip_suffix(b"/").unwrap_or(&decoded);
    let route = route.strip_suffix(b"\n").unwrap_or(route);
    let mount = route.strip_suffix(HEADER_PATH.as_bytes())?;
    let end = mount.iter().fold(0, |at, _| {
        let digits = path.as_bytes()[at..]
            .strip_prefix(b"%")
            .and_then(|it| it.get(..2));
        let is_escape = digits.is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit));
        at + if is_escape { 3 } else { 1 }
    });
    path.get(..end)
}

/// The value of `name_source`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Manual,
    Automatic,
}

impl Mark {
    pub(super) fn as_parameter(self) -> &'static str {
        match self {
            Self::Manual => "&name_source=manual",
            Self::Automatic => "&name_source=automatic",
        }
    }
}

/// What the path and query of a header write say.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    /// The path's prefix, such as `/api`.
    pub(super) mount: String,
    pub(super) session: ArcStr,
    pub(super) mark: Option<Mark>,
    /// Every other parameter as it came, each after an `&`.
    pub(super) others: String,
    /// Those of the others that choose a browser's project.
    pub(super) scope: String,
}

impl Target {
    /// The last of repeated keys wins.
    pub(crate) fn parse(uri: &Uri) -> Result<Self, Problem> {
        let query = uri.query().unwrap_or_default();
        if uri.path().len() + query.len() > TARGET_LIMIT {
            let message = "The path and query are longer than 32 KiB.";
            return Err(Problem::bad_request(StatusCode::URI_TOO_LONG, message));
        }
        let mount = mount_of(uri.path())
            .ok_or_else(|| Problem::invalid(&["path"], "This is not the header route."))?;
        let (mut session, mut name_source, mut author) = (None, None, None);
        let (mut others, mut scope) = (String::new(), String::new());
        for raw in query.split('&') {
            let Some((key, value)) = form_urlencoded::parse(raw.as_bytes()).next() else {
                continue;
            };
            match &*key {
                "session_id" => session = Some(value),
                "name_source" => name_source = Some(value),
                key => {
                    others.extend(["&", raw]);
                    match key {
                        "project_id" | "workspace_id" => scope.extend(["&", raw]),
                        "author" => author = Some(value),
                        _ => {}
                    }
                }
            }
        }
        let mark = match name_source.as_deref() {
            Some("manual") => Some(Mark::Manual),
            Some("automatic") => Some(Mark::Automatic),
            Some(_) => {
                return Err(Problem::invalid(
                    &["query", "name_source"],
                    "name_source must be \"manual\" or \"automatic\".",
                ));
            }
            // Agenta's own guard also honours this older spelling.
            None => (author.as_deref() == Some("auto")).then_some(Mark::Automatic),
        };
        let session = session.ok_or_else(|| {
            Problem::invalid(&["query", "session_id"], "The query has no session_id.")
        })?;
        check_session_id(&session)?;
        Ok(Self {
            mount: mount.to_owned(),
            session: session.into(),
            mark,
            others,
            scope,
        })
    }
}

pub(crate) fn check_session_id(id: &str) -> Result<(), Problem> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    if (1..=128).contains(&id.len()) && id.bytes().all(is_allowed) {
        return Ok(());
    }
    let message = "session_id must be 1 to 128 letters, digits, \"_\" or \"-\".";
    Err(Problem::bad_request(StatusCode::BAD_REQUEST, message))
}
