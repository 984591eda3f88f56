//! Pacing the calls that no caller is waiting for, so that people keep their quota.
//!
//! The API's quota is the organisation's. The gateway cannot tell which projects share one, so all
//! that are short of calls take turns.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use arcstr::ArcStr;
use http::HeaderMap;
use parking_lot::Mutex;
use tokio::sync::{Mutex as Queue, Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

use crate::agenta::{calls_left, retry_after};

/// How many turns one project may have at once.
const AT_ONCE: usize = 8;
/// With fewer calls than this left, the rest are for people.
const RESERVED_CALLS: u32 = 120;
const SCARCE_SPACING: Duration = Duration::from_secs(1);
/// A project that has not called for this long no longer knows what is left, since others of its
/// organisation may have used it up. Such projects find out this far apart, which is as fast as a
/// self-hosted quota fills.
const UNSURE_SPACING: Duration = Duration::from_millis(125);

/// The lanes of one process.
pub(super) struct Pace {
    lanes: Mutex<HashMap<ArcStr, Weak<Lane>>>,
    common: Arc<Common>,
}

/// The turns that all projects share.
struct Common {
    /// Whether any answer has spoken of a quota. If none has, nothing is waited for.
    has_quota: AtomicBool,
    scarce: Spacing,
    unsure: Spacing,
}

/// One project's background calls.
pub(super) struct Lane {
    turns: Semaphore,
    quota: Mutex<Quota>,
    common: Arc<Common>,
}

/// What the API last said.
#[derive(Clone, Copy, Default)]
struct Quota {
    is_scarce: bool,
    /// When it said what was left.
    heard: Option<Instant>,
    /// The end of its `Retry-After`.
    resumes: Option<Instant>,
}

/// Keeps turns apart, first come first served.
pub(super) struct Spacing {
    gap: Duration,
    next_turn: Queue<Instant>,
    /// A turn may make several calls, and each takes up a gap.
    calls_paid_off: Mutex<Instant>,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self {
            lanes: Mutex::default(),
            common: Arc::new(Common {
                has_quota: AtomicBool::new(false),
                scarce: Spacing::new(SCARCE_SPACING),
                unsure: Spacing::new(UNSURE_SPACING),
            }),
        }
    }

    pub(super) fn lane(&self, project: &ArcStr) -> Arc<Lane> {
        let mut lanes = self.lanes.lock();
        if let Some(lane) = lanes.get(project).and_then(Weak::upgrade) {
            return lane;
        }
        if lanes.len() == lanes.capacity() {
            lanes.retain(|_, lane| lane.strong_count() > 0);
        }
        let lane = Arc::new(Lane {
            turns: Semaphore::new(AT_ONCE),
            quota: Mutex::default(),
            common: self.common.clone(),
        });
        lanes.insert(project.clone(), Arc::downgrade(&lane));
        lane
    }
}

impl Lane {
    /// Waits for a turn to call the API. A turn covers a read and the put-back that it calls for,
    /// since a name that is put back on an old read could replace a newer one.
    pub(super) async fn turn(&self) -> SemaphorePermit<'_> {
        let turn = self.turns.acquire().await.expect("it is never closed");
        loop {
            if let Some(resumes) = self.held_off() {
                sleep_until(resumes).await;
            }
            self.common.unsure.wait_if(|| self.is_unsure()).await;
            self.common
                .scarce
                .wait_if(|| self.quota.lock().is_scarce)
                .await;
            if self.held_off().is_none() {
                return turn;
            }
        }
    }

    fn is_unsure(&self) -> bool {
        let quota = *self.quota.lock();
        let is_old = quota.heard.is_none_or(|at| at.elapsed() > UNSURE_SPACING);
        self.common.has_quota.load(Relaxed) && is_old && !quota.is_scarce
    }

    /// The end of a `Retry-After` that has yet to pass.
    pub(super) fn held_off(&self) -> Option<Instant> {
        self.quota.lock().resumes.filter(|at| *at > Instant::now())
    }

    /// Takes in the headers of the answer to one of the lane's calls.
    pub(super) fn hear(&self, answer: &HeaderMap) {
        let mut quota = self.quota.lock();
        quota.resumes = quota
            .resumes
            .max(Some(Instant::now() + retry_after(answer)));
        if let Some(left) = calls_left(answer) {
            (quota.is_scarce, quota.heard) = (left < RESERVED_CALLS, Some(Instant::now()));
            self.common.has_quota.store(true, Relaxed);
        }
        if quota.is_scarce {
            self.common.scarce.charge();
        }
    }
}

impl Spacing {
    pub(super) fn new(gap: Duration) -> Self {
        Self {
            gap,
            next_turn: Queue::new(Instant::now()),
            calls_paid_off: Mutex::new(Instant::now()),
        }
    }

    /// Waits for a turn, unless the need has passed by the time that it is first in line.
    pub(super) async fn wait_if(&self, is_needed: impl Fn() -> bool) {
        if !is_needed() {
            return;
        }
        let mut next_turn = self.next_turn.lock().await;
        if is_needed() {
            let turn = Instant::now()
                .max(*next_turn)
                .max(*self.calls_paid_off.lock());
            sleep_until(turn).await;
            *next_turn = turn + self.gap;
        }
    }

    fn charge(&self) {
        let mut paid_off = self.calls_paid_off.lock();
        *paid_off = Instant::now().max(*paid_off) + self.gap;
    }
}
