//! The store, with a time limit on each call and one log line at each end of an outage.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::telemetry;
use crate::naming::FormatError;
use crate::store::{self, Change, Snapshot, Store};

const PATIENCE: Duration = Duration::from_secs(1);
/// Part of a cluster can fail while the rest answers, so one success does not end an outage.
const QUIET: Duration = Duration::from_secs(5);

/// Why a session's journal cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreFailure {
    #[error(transparent)]
    Down(#[from] store::Error),
    #[error(transparent)]
    Unreadable(#[from] FormatError),
}

pub(super) struct Storage {
    store: Arc<dyn Store>,
    /// During an outage, the last session that met it, and when.
    last_failure: Mutex<Option<(String, Instant)>>,
}

impl Storage {
    pub(super) fn new(store: Arc<dyn Store>) -> Self {
        Self {
            store,
            last_failure: Mutex::default(),
        }
    }

    pub(super) async fn load(&self, session: &str) -> Result<Snapshot, StoreFailure> {
        self.call(session, self.store.load(session)).await
    }

    /// Returns what another writer has stored instead, if the change was not made.
    pub(super) async fn replace(
        &self,
        session: &str,
        change: Change<'_>,
    ) -> Result<Option<Snapshot>, StoreFailure> {
        let instead = self.call(session, self.store.replace(session, change));
        let instead = instead.await?.filter(|it| it.bytes != change.bytes);
        // Only a write shows that it is over, as a store that is full or read-only still loads.
        let is_over =
            |(failed, at): &mut (String, Instant)| failed == session || at.elapsed() > QUIET;
        if self.last_failure.lock().take_if(is_over).is_some() {
            tracing::info!(target: "nameguard", "the store answers again");
        }
        Ok(instead)
    }

    async fn call<T>(
        &self,
        session: &str,
        call: impl Future<Output = Result<T, store::Error>>,
    ) -> Result<T, StoreFailure> {
        let silence = |_| Err(store::Error::new("no answer within a second"));
        let answer = timeout(PATIENCE, call).await.unwrap_or_else(silence);
        answer.map_err(|error| {
            telemetry::count(telemetry::STORE_ERRORS);
            let failure = (session.to_owned(), Instant::now());
            if self.last_failure.lock().replace(failure).is_none() {
                tracing::error!(target: "nameguard", %error, "the store is failing");
            }
            StoreFailure::Down(error)
        })
    }
}
