//! What all the clones of one layer share.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::accepted::Accepted;
use super::budget::Budget;
use super::held::Held;
use super::line::Lines;
use super::mode::Mode;
use super::open::{Key, OpenJournal};
use super::pace::Pace;
use super::storage::{Storage, StoreFailure};
use super::transcripts::Transcripts;
use crate::agenta::LegacyAgent;
use crate::store::Store;

pub(super) struct Guard {
    pub(super) mode: Mode,
    pub(super) legacy_agent: LegacyAgent,
    pub(super) storage: Arc<Storage>,
    pub(super) budget: Arc<Budget>,
    pub(super) accepted: Accepted,
    pub(super) lines: Arc<Lines>,
    pub(super) held: Held,
    pub(super) transcripts: Transcripts,
    pub(super) pace: Pace,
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
            transcripts: Transcripts::default(),
            pace: Pace::new(),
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
}
