//! The header route's path and query, read as the API reads them.

use std::borrow::Cow;

use http::{Method, StatusCode, Uri};
use percent_encoding::percent_decode_str;

use super::envelope::Problem;

const API_PREFIX: &str = "/api";
/// Well under the longest target that `http` can hold, since the gateway's own are a little longer.
const TARGET_LIMIT: usize = 32 * 1024;
const HEADER_PATH: &[u8] = b"/sessions/streams/header";

/// Whether the API would hand this request to the handler that renames a session.
pub fn is_header_write(method: &Method, path: &str) -> bool {
    matches!(*method, Method::PUT | Method::POST) && prefixes_of(path).is_some()
}

/// How many times `/api` comes before the header route, or `None` for any other path.
fn prefixes_of(path: &str) -> Option<usize> {
    let path = Cow::from(percent_decode_str(path));
    let (mut rest, mut prefixes) = (&*path, 0);
    while let Some(shorter) = rest.strip_prefix(API_PREFIX.as_bytes()) {
        (rest, prefixes) = (shorter, prefixes + 1);
    }
    // Python's `$` also matches before a final newline.
    matches!(rest.strip_prefix(HEADER_PATH)?, b"" | b"/" | b"\n" | b"\n/").then_some(prefixes)
}

/// The value of `name_source`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Manual,
    Automatic,
}

impl Mark {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Manual => "manual",
            Self::Automatic => "automatic",
        }
    }
}

#[derive(Debug)]
pub(super) struct Target {
    /// The `/api` prefixes.
    pub(super) mount: String,
    pub(super) session: String,
    pub(super) mark: Option<Mark>,
    /// Every other parameter as it came, each after an `&`.
    pub(super) others: String,
    /// Those of the others that choose a browser's project.
    pub(super) scope: String,
}

impl Target {
    /// The last of repeated keys wins.
    pub(super) fn parse(uri: &Uri) -> Result<Self, Problem> {
        let query = uri.query().unwrap_or_default();
        if uri.path().len() + query.len() > TARGET_LIMIT {
            let problem = Problem::invalid("The path and query are longer than 32 KiB.");
            return Err(Problem {
                status: StatusCode::URI_TOO_LONG,
                ..problem
            });
        }
        let prefixes = prefixes_of(uri.path())
            .ok_or_else(|| Problem::invalid("This is not the header route."))?;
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
                    "name_source must be \"manual\" or \"automatic\".",
                ));
            }
            // Agenta's own guard also honours this older spelling.
            None => (author.as_deref() == Some("auto")).then_some(Mark::Automatic),
        };
        let session = session.ok_or_else(|| Problem::invalid("The query has no session_id."))?;
        if !is_session_id(&session) {
            let problem =
                Problem::invalid("session_id must be 1 to 128 letters, digits, \"_\" or \"-\".");
            return Err(Problem {
                status: StatusCode::BAD_REQUEST,
                ..problem
            });
        }
        Ok(Self {
            mount: API_PREFIX.repeat(prefixes),
            session: session.into_owned(),
            mark,
            others,
            scope,
        })
    }
}

fn is_session_id(id: &str) -> bool {
    (1..=128).contains(&id.len())
        && id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
