//! Whose name it is, and who may replace it. Everything here is pure: no I/O, no HTTP, no clock.
//!
//! Each session of each project has a [`Journal`] of writes. Two functions read it: `rule` gives
//! the rightful name, and `candidates` gives the names that the row could show. All that the
//! gateway learns is an entry added or corrected, and there is one repair: if the row shows another
//! name than a person's rightful one, theirs is put back.

mod candidates;
mod entry;
mod format1;
mod history;
mod journal;
mod lock;
mod merge;
mod name;
mod observe;
mod provenance;
mod rule;
mod session;
#[cfg(feature = "cli")]
mod support;
#[cfg(test)]
mod tests;
mod time;
mod title;

pub(crate) use entry::{Answer, Author, Entry, Proof, Writer};
pub(crate) use journal::Journal;
pub(crate) use lock::{LOCK_PATIENCE, LOCK_TERM};
pub(crate) use name::trim;
pub(crate) use observe::{Finding, Row};
pub(crate) use provenance::{Event, Evidence, Inquiry, Outcome, Question};
pub(crate) use rule::{Allowed, MARKER_LENGTH, Refusal, Replacing, Rightful, Standing};
pub(crate) use session::{FormatError, Session};
pub(crate) use time::Timestamp;
pub(crate) use title::TITLE_LENGTH;
