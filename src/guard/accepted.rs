//! The credentials that the API has lately accepted, so that a person's rename needs no read.

use std::collections::HashMap;
use std::hash::RandomState;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::agenta::Caller;

const LIFE: Duration = Duration::from_secs(60);
const LIMIT: usize = 16 * 1024;

/// It holds no credential, only a hash under a key that never leaves the process.
#[derive(Default)]
pub(super) struct Accepted {
    hasher: RandomState,
    projects: Mutex<HashMap<u64, (String, Instant)>>,
}

impl Accepted {
    pub(super) fn fingerprint(&self, caller: &Caller) -> Option<u64> {
        caller.fingerprint(&self.hasher)
    }

    pub(super) fn project_of(&self, fingerprint: Option<u64>) -> Option<String> {
        let projects = self.projects.lock();
        let (project, accepted) = projects.get(&fingerprint?)?;
        (accepted.elapsed() < LIFE).then(|| project.clone())
    }

    /// Notes the project that the API has just named for a credential, or that it named none.
    pub(super) fn note(&self, fingerprint: Option<u64>, project: Option<&str>) {
        let Some(fingerprint) = fingerprint else {
            return;
        };
        let mut projects = self.projects.lock();
        if projects.len() >= LIMIT {
            // Forgetting costs each person one read.
            projects.clear();
        }
        match project {
            Some(project) => projects.insert(fingerprint, (project.to_owned(), Instant::now())),
            None => projects.remove(&fingerprint),
        };
    }
}
