//! A session's lease in the store, and the line that this process's writes form to wait for it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::telemetry;
use crate::store::{self, Bid, Commit, Grant, Store};

/// How long a holder may keep others waiting.
pub(super) const TERM: Duration = Duration::from_secs(3);
/// How long a write that cannot take the lease by force waits for it.
const PATIENCE: Duration = Duration::from_secs(10);
const STORE_PATIENCE: Duration = Duration::from_secs(1);
const LONGEST_POLL: Duration = Duration::from_millis(16);

/// Past this many writes, to one session or to all, only authenticated callers may join.
const SESSION_CROWD: usize = 128;
const PROCESS_CROWD: usize = 4096;

/// Why a write does not hold the lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Setback {
    /// Another write has it, or took it over.
    Busy,
    StoreDown,
    /// What the store holds for the session is damaged, or a later release's.
    Unreadable,
}

/// What to do when the lease is still held after a whole term.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Manner {
    Wait,
    TakeOver,
}

pub(super) struct Leases {
    store: Arc<dyn Store>,
    store_is_down: AtomicBool,
    lines: Mutex<Lines>,
}

#[derive(Default)]
struct Lines {
    /// With the number of places in each.
    by_session: HashMap<String, (Arc<Line>, usize)>,
    places: usize,
}

#[derive(Default)]
struct Line {
    /// Locked, in order of arrival, by the one write that may ask the store. It holds the signal
    /// that the last local holder is done, and the time when that holder's term ends.
    front: tokio::sync::Mutex<Option<(oneshot::Receiver<()>, Instant)>>,
    /// Spares those in line from each waiting out the same failure.
    store_failed: Mutex<Option<Instant>>,
}

/// One write's place in its session's line.
pub(super) struct Place<'a> {
    leases: &'a Leases,
    session: &'a str,
    line: Arc<Line>,
    pub(super) is_crowded: bool,
}

/// Dropping it calls the next in line. Only a commit releases it in the store.
pub(super) struct Lease {
    token: u64,
    pub(super) since: Instant,
    _done: Option<oneshot::Sender<()>>,
}

impl Leases {
    pub(super) fn new(store: Arc<dyn Store>) -> Self {
        Self {
            store,
            store_is_down: AtomicBool::new(false),
            lines: Mutex::default(),
        }
    }

    pub(super) fn line_up<'a>(&'a self, session: &'a str) -> Place<'a> {
        let mut lines = lock(&self.lines);
        lines.places += 1;
        let process_is_crowded = lines.places > PROCESS_CROWD;
        let (line, places) = lines.by_session.entry(session.to_owned()).or_default();
        *places += 1;
        Place {
            leases: self,
            session,
            line: line.clone(),
            is_crowded: process_is_crowded || *places > SESSION_CROWD,
        }
    }
}

impl Place<'_> {
    pub(super) async fn acquire(
        &self,
        note: &[u8],
        manner: Manner,
    ) -> Result<(Lease, Grant), Setback> {
        let entered = Instant::now();
        let deadline = entered
            + if manner == Manner::TakeOver {
                TERM
            } else {
                PATIENCE
            };
        let bid = Bid {
            token: fastrand::u64(..),
            term: TERM,
            force: false,
            note,
        };
        let mut waited = false;

        let mut acquired = self.wait_in_line(bid, entered, deadline, &mut waited).await;
        if matches!(acquired, Err(Setback::Busy)) && manner == Manner::TakeOver {
            let grant = self
                .ask(
                    self.leases
                        .store
                        .acquire(self.session, Bid { force: true, ..bid }),
                )
                .await?;
            let lease = Lease {
                token: bid.token,
                since: Instant::now(),
                _done: None,
            };
            acquired = grant.map(|grant| (lease, grant)).ok_or(Setback::Busy);
        }
        if waited {
            telemetry::lease_took(entered.elapsed());
        }
        acquired
    }

    async fn wait_in_line(
        &self,
        bid: Bid<'_>,
        entered: Instant,
        deadline: Instant,
        waited: &mut bool,
    ) -> Result<(Lease, Grant), Setback> {
        let mut front = match self.line.front.try_lock() {
            Ok(front) => front,
            Err(_) => {
                *waited = true;
                timeout_at(deadline, self.line.front.lock())
                    .await
                    .map_err(|_| Setback::Busy)?
            }
        };
        if let Some((done, term_ends)) = front.as_mut() {
            *waited = true;
            if timeout_at(deadline.min(*term_ends), done).await.is_ok() {
                *front = None;
            }
        }
        let mut pause = Duration::from_millis(1);
        loop {
            if lock(&self.line.store_failed).is_some_and(|failed| failed > entered) {
                return Err(Setback::StoreDown);
            }
            // A bid is never cut short by the deadline: it could be granted, and held by nobody.
            if let Some(grant) = self
                .ask(self.leases.store.acquire(self.session, bid))
                .await?
            {
                let (since, (done, on_done)) = (Instant::now(), oneshot::channel());
                *front = Some((on_done, since + TERM));
                return Ok((
                    Lease {
                        token: bid.token,
                        since,
                        _done: Some(done),
                    },
                    grant,
                ));
            }
            *waited = true;
            if Instant::now() >= deadline {
                return Err(Setback::Busy);
            }
            sleep(pause).await;
            pause = LONGEST_POLL.min(2 * pause);
        }
    }

    /// Stores the ledger if the lease is still this holder's, and renews or releases the lease.
    pub(super) async fn commit(
        &self,
        lease: &Lease,
        ledger: &[u8],
        keep_for: Option<Duration>,
        renew: bool,
    ) -> Result<(), Setback> {
        let commit = Commit {
            token: lease.token,
            ledger,
            keep_for,
            renew: renew.then_some(TERM),
        };
        let fenced_in = self
            .ask(self.leases.store.commit(self.session, commit))
            .await?;
        if fenced_in {
            Ok(())
        } else {
            Err(Setback::Busy)
        }
    }

    /// Logs only the start and the end of an outage.
    async fn ask<T>(
        &self,
        call: impl Future<Output = Result<T, store::Error>>,
    ) -> Result<T, Setback> {
        let answer = timeout(STORE_PATIENCE, call)
            .await
            .unwrap_or_else(|_| Err(store::Error::new("no answer within a second")));
        let was_down = self
            .leases
            .store_is_down
            .swap(answer.is_err(), Ordering::Relaxed);
        match &answer {
            Ok(_) if was_down => tracing::info!(target: "nameguard", "the store answers again"),
            Err(error) if !was_down => {
                tracing::error!(target: "nameguard", %error, "the store is failing")
            }
            _ => {}
        }
        answer.map_err(|_| {
            telemetry::count(telemetry::STORE_ERRORS);
            *lock(&self.line.store_failed) = Some(Instant::now());
            Setback::StoreDown
        })
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut lines = lock(&self.leases.lines);
        lines.places -= 1;
        match lines.by_session.get_mut(self.session) {
            Some((_, places)) if *places > 1 => *places -= 1,
            _ => drop(lines.by_session.remove(self.session)),
        }
    }
}

/// No critical section here can panic half-way, so poison says nothing.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
