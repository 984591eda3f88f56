//! Whose name it is, and who may replace it. Everything here is pure: no I/O, no HTTP, no clock.

mod doubt;
mod format;
mod ledger;
mod name;
mod provenance;
mod record;
mod rule;
mod time;

pub use doubt::{Doubt, Doubts};
pub use format::FormatError;
pub use ledger::{Claim, Drift, Ledger};
pub use name::{Digest, fits_a_title, trim};
pub use provenance::{Event, Inquiry, Outcome};
pub use record::{Origin, Record, Replaced, Row, Source};
pub use rule::{Author, Edit, Refusal, Replacing, judge};
pub use time::Timestamp;
