//! The memory that header writes may hold, from their first byte to their end.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// Writes that the API has not accepted have a share of their own, so they crowd out no other.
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
    unaccepted: HashMap<u64, (Stage, Arc<Share>)>,
    unaccepted_bytes: usize,
    accepted_bytes: usize,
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

struct Share {
    bytes: usize,
    is_accepted: AtomicBool,
    shed: Notify,
}

/// One write's part of the budget, until it is dropped.
pub(super) struct Ticket {
    budget: Arc<Budget>,
    id: u64,
    share: Arc<Share>,
}

impl Budget {
    /// `None` if no room can be made for a request of this size.
    pub(super) fn admit(self: &Arc<Self>, size: usize, is_accepted: bool) -> Option<Ticket> {
        let share = Arc::new(Share {
            bytes: OVERHEAD + COPIES * size,
            is_accepted: AtomicBool::new(false),
            shed: Notify::new(),
        });
        let mut usage = self.0.lock();
        usage.admitted += 1;
        let id = usage.admitted;
        if is_accepted {
            usage.accept(&share).then_some(())?;
        } else {
            while usage.unaccepted_bytes + share.bytes > UNACCEPTED_BYTES {
                let stages = (usage.unaccepted.iter()).map(|(id, (stage, _))| (*stage, *id));
                let (_, first) = stages.min().filter(|(stage, _)| *stage < Stage::Waiting)?;
                usage.remove(first)?.shed.notify_one();
            }
            usage.unaccepted_bytes += share.bytes;
            (usage.unaccepted).insert(id, (Stage::Arriving, share.clone()));
        }
        let budget = self.clone();
        Some(Ticket { budget, id, share })
    }
}

impl Usage {
    fn accept(&mut self, share: &Share) -> bool {
        let fits = self.accepted_bytes + share.bytes <= ACCEPTED_BYTES;
        self.accepted_bytes += if fits { share.bytes } else { 0 };
        share.is_accepted.store(fits, Relaxed);
        fits
    }

    fn remove(&mut self, id: u64) -> Option<Arc<Share>> {
        let (_, share) = self.unaccepted.remove(&id)?;
        self.unaccepted_bytes -= share.bytes;
        Some(share)
    }
}

impl Ticket {
    pub(super) fn reach(&self, stage: Stage) {
        if !self.share.is_accepted.load(Relaxed)
            && let Some((reached, _)) = self.budget.0.lock().unaccepted.get_mut(&self.id)
        {
            *reached = stage;
        }
    }

    /// Notes that the API has accepted the caller, after which the write is never shed. False if
    /// there is no room for that.
    pub(super) fn accept(&self) -> bool {
        self.share.is_accepted.load(Relaxed) || {
            let mut usage = self.budget.0.lock();
            usage.unaccepted.contains_key(&self.id)
                && usage.accept(&self.share)
                && usage.remove(self.id).is_some()
        }
    }

    /// Runs `work`, and drops it if the write is shed first.
    pub(super) async fn unless_shed<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.share.shed.notified() => None,
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut usage = self.budget.0.lock();
        if self.share.is_accepted.load(Relaxed) {
            usage.accepted_bytes -= self.share.bytes;
        } else {
            usage.remove(self.id);
        }
    }
}
