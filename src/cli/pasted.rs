//! Values as people paste them. An id that nothing can have is refused, or it would seem absent.

use uuid::Uuid;

use crate::agenta::check_session_id;

pub(super) fn session_id(text: &str) -> Result<String, String> {
    let id = unquoted(text);
    check_session_id(id).map_err(|problem| problem.message)?;
    Ok(id.to_owned())
}

/// As the API spells it.
pub(super) fn project_id(text: &str) -> Result<String, &'static str> {
    let id = Uuid::parse_str(unquoted(text));
    id.map(String::from)
        .map_err(|_| "expected a project's id, which is a UUID; `nameguard list` shows them")
}

/// Without the spaces and the pair of quotes that a paste, or Docker's `--env-file`, leaves on a value.
pub(super) fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let within = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    within('"').or(within('\'')).unwrap_or(text)
}
