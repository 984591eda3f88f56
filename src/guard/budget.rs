//! The memory that header writes may hold, from their first byte to their end.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arcstr::ArcStr;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::shares::Shares;

/// Writes that the API has not accepted have room of their own, so they crowd out no other.
const UNACCEPTED_BYTES: usize = 32 << 20;
const ACCEPTED_BYTES: usize = 64 << 20;
/// A write's task and the buffers of its two connections, which also bounds the descriptors.
const OVERHEAD: usize = 64 << 10;
/// A request is held as it came, as it was read, and as it is sent.
const COPIES: usize = 3;

#[derive(Default)]
pub(super) struct Budget(Mutex<Usage>);

#[derive(Default)]
struct Usage {
    unaccepted: HashMap<u64, (Stage, Arc<Portion>)>,
    unaccepted_bytes: usize,
    accepted: Shares,
    admitted: u64,
}

/// How far a write that the API has not accepted has come. The earliest stage is shed first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    CallerGone,
    Arriving,
    /// Never shed, as it may well be a person's.
    Waiting,
}

struct Portion {
    bytes: usize,
    /// Whose share it comes from, once the API has accepted the caller.
    project: OnceLock<ArcStr>,
    shed: Notify,
}

/// One write's part of the budget, until it is dropped.
pub(super) struct Ticket {
    budget: Arc<Budget>,
    id: u64,
    portion: Arc<Portion>,
}

impl Budget {
    /// `None` if no room can be made for a request of this size. An accepted caller has a `project`.
    pub(super) fn admit(self: &Arc<Self>, size: usize, project: Option<&ArcStr>) -> Option<Ticket> {
        let portion = Arc::new(Portion {
            bytes: OVERHEAD + COPIES * size,
            project: OnceLock::new(),
            shed: Notify::new(),
        });
        let mut usage = self.0.lock();
        usage.admitted += 1;
        let id = usage.admitted;
        if let Some(project) = project {
            usage.accept(&portion, project).then_some(())?;
        } else {
            while usage.unaccepted_bytes + portion.bytes > UNACCEPTED_BYTES {
                let stages = (usage.unaccepted.iter()).map(|(id, (stage, _))| (*stage, *id));
                let (_, first) = stages.min().filter(|(stage, _)| *stage < Stage::Waiting)?;
                usage.remove(first)?.shed.notify_one();
            }
            usage.unaccepted_bytes += portion.bytes;
            (usage.unaccepted).insert(id, (Stage::Arriving, portion.clone()));
        }
        let budget = self.clone();
        Some(Ticket {
            budget,
            id,
            portion,
        })
    }
}

impl Usage {
    fn accept(&mut self, portion: &Portion, project: &ArcStr) -> bool {
        let fits = self.accepted.fits(project, portion.bytes, ACCEPTED_BYTES);
        if fits {
            (self.accepted).take(
                portion.project.get_or_init(|| project.clone()),
                portion.bytes,
            );
        }
        fits
    }

    fn remove(&mut self, id: u64) -> Option<Arc<Portion>> {
        let (_, portion) = self.unaccepted.remove(&id)?;
        self.unaccepted_bytes -= portion.bytes;
        Some(portion)
    }
}

impl Ticket {
    pub(super) fn reach(&self, stage: Stage) {
        if self.portion.project.get().is_none()
            && let Some((reached, _)) = self.budget.0.lock().unaccepted.get_mut(&self.id)
        {
            *reached = stage;
        }
    }

    /// Notes that the API has accepted the caller, after which the write is never shed. False if
    /// there is no room for that.
    pub(super) fn accept(&self, project: &ArcStr) -> bool {
        self.portion.project.get().is_some() || {
            let mut usage = self.budget.0.lock();
            usage.unaccepted.contains_key(&self.id)
                && usage.accept(&self.portion, project)
                && usage.remove(self.id).is_some()
        }
    }

    /// Runs `work`, and drops it if the write is shed first.
    pub(super) async fn unless_shed<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.portion.shed.notified() => None,
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut usage = self.budget.0.lock();
        if let Some(project) = self.portion.project.get() {
            usage.accepted.give_back(project, self.portion.bytes);
        } else {
            usage.remove(self.id);
        }
    }
}
