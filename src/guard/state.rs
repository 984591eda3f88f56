//! What all the clones of one layer share.

use std::sync::Arc;

use arcstr::ArcStr;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::budget::Budget;
use super::held::Held;
use super::line::Lines;
use super::open::{Key, OpenJournal};
use super::recent::Recent;
use super::storage::{Storage, StoreFailure};
use crate::agenta::{Caller, LegacyAgent};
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
    /// The project of each credential that the API has accepted, by its fingerprint.
    pub(super) accepted: Recent<u64, ArcStr>,
    /// Settled journals, as this process last stored them.
    pub(super) journals: Recent<Key, OpenJournal>,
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
            accepted: Recent::up_to(16 * 1024),
            journals: Recent::up_to(1024),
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

    /// The caller's project, if the API has lately named it.
    pub(super) fn project_of(&self, caller: &Caller) -> Option<ArcStr> {
        self.accepted.get(&caller.fingerprint?)
    }

    pub(super) fn enforces(&self) -> bool {
        self.mode == Mode::Enforce
    }
}
