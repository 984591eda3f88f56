//! The guard, as a tower layer.
//!
//! Start with `write`, which is one rename from lease to answer. `settle` repairs what a write
//! could not finish, and `watch` keeps doing so in the background.

mod api;
mod body;
mod debt;
mod layer;
mod lease;
mod outcome;
mod service;
mod settle;
pub mod telemetry;
mod turn;
mod watch;
mod write;

use std::sync::Arc;
use std::time::SystemTime;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::body::Body;
pub use self::layer::{Builder, NameGuardLayer};
pub use self::service::NameGuard;
use crate::agenta::LegacyAgent;
use crate::naming::Timestamp;

/// Whether the guard acts on its verdicts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Refuses stale automatic renames, and undoes those that land late.
    #[default]
    Enforce,
    /// Forwards every write as it came, records who wrote it, and reports what it would refuse.
    Observe,
}

type Clock = Arc<dyn Fn() -> SystemTime + Send + Sync>;

/// What all the clones of one layer share.
struct Guard {
    mode: Mode,
    legacy_agent: LegacyAgent,
    clock: Clock,
    leases: lease::Leases,
    watchers: watch::Watchers,
    tasks: TaskTracker,
    draining: CancellationToken,
}

impl Guard {
    fn now(&self) -> Timestamp {
        (self.clock)().into()
    }

    fn enforces(&self) -> bool {
        self.mode == Mode::Enforce
    }
}
