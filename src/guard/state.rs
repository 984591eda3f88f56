//! What all the clones of one layer share.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::accepted::Accepted;
use super::budget::Budget;
use super::held::Held;
use super::line::Lines;
use super::open::{Key, OpenJournal};
use super::storage::{Storage, StoreFailure};
use crate::agenta::LegacyAgent;
use crate::store::Store;

/// Whether the guard acts on its verdicts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Mode {
    /// Refuse automatic renames that would replace a person's name
    #[default]
    Enforce,
    /// Forward everything, and log and count what would be refused
    Observe,
}

impl Mode {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Enforce => "enforce",
            Self::Observe => "observe",
        }
    }
}

pub(super) struct Guard {
    pub(super) mode: Mode,
    pub(super) legacy_agent: LegacyAgent,
    pub(super) storage: Arc<Storage>,
    pub(super) budget: Arc<Budget>,
    pub(super) accepted: Accepted,
    pub(super) lines: Arc<Lines>,
    pub(super) held: Held,
    /// Spares the API a stampede of watchers when the store comes back.
    pub(super) watchers: Semaphore,
    pub(super) tasks: TaskTracker,
    pub(super) draining: CancellationToken,
}

impl Guard {
    pub(super) fn new(store: Arc<dyn Store>, mode: Mode, legacy_agent: LegacyAgent) -> Self {
        Self {
            mode,
            legacy_agent,
            storage: Arc::new(Storage::new(store)),
            budget: Arc::default(),
            accepted: Accepted::default(),
            lines: Arc::default(),
            held: Held::default(),
            watchers: Semaphore::new(256),
            tasks: TaskTracker::new(),
            draining: CancellationToken::new(),
        }
    }

    /// Loads a journal with all that this process holds of it. The ids are of the unstored writes.
    pub(super) async fn load(&self, key: &Key) -> Result<(OpenJournal, Vec<u64>), StoreFailure> {
        let mut open = OpenJournal::load(&self.storage, key).await?;
        let unstored = self.held.tell(key, &mut open);
        Ok((open, unstored))
    }

    pub(super) fn enforces(&self) -> bool {
        self.mode == Mode::Enforce
    }
}
