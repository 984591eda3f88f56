//! All that the gateway knows about Agenta's wire: routes, callers, bodies, transcript, envelope.

mod body;
mod caller;
mod cors;
mod envelope;
#[cfg(feature = "cli")]
mod listing;
mod marker;
mod problem;
mod quota;
mod record;
mod refusal;
mod rename;
mod route;
mod row;
mod transcript;

pub(crate) use body::BODY_LIMIT;
pub use caller::LegacyAgent;
pub(crate) use caller::{Caller, head_size};
pub(crate) use cors::{ApisCors, Origin};
#[cfg(feature = "cli")]
pub(crate) use listing::{ApiKey, Listed, Page, Window, read_project};
pub(crate) use problem::{Kind, Problem};
pub(crate) use quota::{calls_left, retry_after};
pub(crate) use refusal::{NativeRefusal, REFUSAL_CODES, code_of, refuse};
pub(crate) use rename::Rename;
#[cfg(feature = "cli")]
pub(crate) use route::check_session_id;
pub(crate) use route::{Target, is_header_write};
pub(crate) use row::read_row;
pub(crate) use transcript::Records;

/// An answer from the API is malformed, cut short or past a limit.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Unreadable;
