//! Whose name it is, and who may replace it. Everything here is pure: no I/O, no HTTP, no clock.
//!
//! Each session of each project has a [`Journal`] of writes. Start with `rule`, which gives the
//! rightful name, and `verdict`, which judges a new automatic write against it. `candidates` gives
//! the names that the row could show. All that the gateway learns is an entry added or corrected:
//! from the row (`reading`), the transcript (`provenance`) or another copy (`merge`).

mod candidates;
mod entry;
mod format1;
mod format2;
mod journal;
mod lock;
mod merge;
mod name;
mod provenance;
mod reading;
#[cfg(feature = "cli")]
mod replaced;
mod rule;
mod session;
mod stamp;
#[cfg(test)]
mod tests;
mod time;
mod title;
mod transcript;
mod trim;
mod verdict;

pub(crate) use entry::{Author, Entry, Proof, Status, Writer};
pub(crate) use journal::Journal;
pub(crate) use lock::{LOCK_PATIENCE, LOCK_TERM};
pub(crate) use name::trim;
pub(crate) use provenance::Question;
pub(crate) use reading::{Finding, Row};
pub(crate) use rule::Rightful;
pub(crate) use session::{FormatError, Session};
pub(crate) use time::Timestamp;
pub(crate) use title::TITLE_LENGTH;
pub(crate) use transcript::{CallResult, Event, Transcript};
pub(crate) use verdict::{
    Allowed, Authorization, MARKER_ALPHABET, MARKER_LENGTH, Refusal, Replacing, Standing,
};
