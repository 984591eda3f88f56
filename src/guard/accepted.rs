//! The credentials that the API has lately accepted, so that a person's rename needs no read.

use std::collections::HashMap;
use std::time::Duration;

use arcstr::ArcStr;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::agenta::Caller;

const LIFE: Duration = Duration::from_secs(60);
const LIMIT: usize = 16 * 1024;

/// The project of each credential, by its fingerprint, and when the API named it.
#[derive(Default)]
pub(super) struct Accepted(Mutex<HashMap<u64, (ArcStr, Instant)>>);

impl Accepted {
    pub(super) fn project_of(&self, caller: &Caller) -> Option<ArcStr> {
        let (project, named) = self.0.lock().get(&caller.fingerprint?)?.clone();
        (named.elapsed() < LIFE).then_some(project)
    }

    pub(super) fn insert(&self, fingerprint: u64, project: ArcStr) {
        let mut projects = self.0.lock();
        if projects.len() >= LIMIT {
            // Forgetting costs each person one read.
            projects.clear();
        }
        projects.insert(fingerprint, (project, Instant::now()));
    }

    pub(super) fn remove(&self, fingerprint: u64) {
        self.0.lock().remove(&fingerprint);
    }
}
