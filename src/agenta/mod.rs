//! All that the gateway knows about Agenta's wire: routes, callers, bodies, transcript, envelope.

mod body;
mod caller;
pub mod envelope;
mod rename;
mod route;
mod row;
mod transcript;

pub use body::BODY_LIMIT;
pub use caller::{Caller, LegacyAgent};
pub use rename::Rename;
pub use route::is_header_write;
pub use row::read_row;
pub use transcript::Transcript;

/// An answer from the API is malformed, cut short or past a limit.
#[derive(Debug, PartialEq, Eq)]
pub struct Unreadable;
