//! Credentials. A token spells out its project, role and user, so there is nothing to register.

use http::header::{AUTHORIZATION, COOKIE};
use serde_json::json;

use super::answer::Answer;
use super::call::Call;

const TOKEN_PREFIX: &str = "t0ps3cret-";
const NIL_UUID: &str = "00000000-0000-0000-0000-000000000000";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Project(pub u32);

impl Project {
    /// Where a browser lands when its query names no project.
    pub const DEFAULT: Self = Self(0);
    pub const A: Self = Self(1);
    pub const B: Self = Self(2);

    /// The project's UUID.
    pub fn id(self) -> String {
        format!("0a000000-0000-7000-8000-{:012x}", self.0)
    }

    /// A token that is good under any scheme.
    pub fn token(self, role: Role) -> String {
        format!("{TOKEN_PREFIX}{}.{}", self.0, role as usize)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Editor,
    /// Reads, and does not write.
    Viewer,
    /// A custom role that writes, and reads nothing.
    WriteOnly,
    /// A custom role that is an editor but for transcripts.
    NoTranscripts,
    /// Its token is no longer good.
    Expired,
}

impl Role {
    const ALL: [Self; 5] = [
        Self::Editor,
        Self::Viewer,
        Self::WriteOnly,
        Self::NoTranscripts,
        Self::Expired,
    ];

    pub(super) fn may_read(self) -> Result<(), Answer> {
        permit(self != Self::WriteOnly)
    }

    pub(super) fn may_write(self) -> Result<(), Answer> {
        permit(self != Self::Viewer)
    }

    pub(super) fn may_read_transcripts(self) -> Result<(), Answer> {
        permit(matches!(self, Self::Editor | Self::Viewer))
    }
}

/// The UUID that a row shows for [`Caller::user`](crate::Caller::user).
pub fn user_id(user: u32) -> String {
    format!("0c000000-0000-7000-8000-{user:012x}")
}

/// Credentials that are no longer good, each a scheme and a token.
pub(super) type Expired = Vec<(&'static str, String)>;

pub(super) fn authenticate(call: &Call, expired: &Expired) -> Result<(Project, Role, u32), Answer> {
    identify(call, expired).ok_or_else(|| Answer::error(401, json!({"message": "Unauthorized"})))
}

pub(super) fn has_api_key(call: &Call) -> bool {
    credential(call).is_some_and(|(scheme, _)| scheme == "ApiKey")
}

/// The scheme and the token.
fn credential(call: &Call) -> Option<(&str, &str)> {
    let Some(value) = call.headers.get(AUTHORIZATION) else {
        return Some(("Bearer", access_cookie(call)?));
    };
    let value = value.to_str().ok()?;
    Some(value.split_once(' ').unwrap_or(("ApiKey", value)))
}

fn identify(call: &Call, expired: &Expired) -> Option<(Project, Role, u32)> {
    let (scheme, token) = credential(call)?;
    if expired
        .iter()
        .any(|old| (old.0, &*old.1) == (scheme, token))
    {
        return None;
    }
    let mut parts = token.strip_prefix(TOKEN_PREFIX)?.split('.');
    let project = Project(parts.next()?.parse().ok()?);
    let role = *Role::ALL.get(parts.next()?.parse::<usize>().ok()?)?;
    let user = parts.next().map_or(Ok(1), str::parse).ok()?;
    let project = match (scheme, call.param("project_id")) {
        (_, Some("null" | NIL_UUID)) => return None,
        ("ApiKey" | "Secret", _) => project,
        ("Bearer", None) => Project::DEFAULT,
        ("Bearer", Some(id)) if id == project.id() => project,
        _ => return None,
    };
    (role != Role::Expired).then_some((project, role, user))
}

fn access_cookie(call: &Call) -> Option<&str> {
    let lines = call.headers.get_all(COOKIE).into_iter();
    lines
        .filter_map(|line| line.to_str().ok())
        .flat_map(|line| line.split(';'))
        .find_map(|cookie| cookie.trim().strip_prefix("sAccessToken="))
}

fn permit(permitted: bool) -> Result<(), Answer> {
    const FORBIDDEN: &str =
        "You do not have access to perform this action. Please contact your organization admin.";
    if permitted {
        Ok(())
    } else {
        Err(Answer::error(403, FORBIDDEN))
    }
}
