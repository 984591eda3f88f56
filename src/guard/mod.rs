//! The guard, as a tower layer: the I/O around the decisions in `naming`.
//!
//! Start with `write`, which is one rename from its read to its answer. `watch` goes on in the
//! background where that left something open, and both use `put_back`.

mod accepted;
mod api;
mod body;
mod budget;
mod clock;
mod held;
mod layer;
mod line;
mod mode;
#[cfg(all(test, feature = "cli"))]
mod model;
mod open;
#[cfg(feature = "cli")]
mod operator;
mod outcome;
mod pace;
mod put_back;
mod reply;
mod sent;
mod service;
mod shares;
mod state;
mod storage;
pub(crate) mod telemetry;
mod transcripts;
mod watch;
mod write;

#[cfg(feature = "cli")]
pub(crate) use self::api::problem_for;
pub use self::body::Body;
pub use self::layer::{Builder, NameGuardLayer};
pub use self::mode::Mode;
#[cfg(feature = "cli")]
pub(crate) use self::operator::{Audited, Choice, Displaced, Loss, Operator, Restored};
pub use self::service::NameGuard;
