//! Settles in the background: after a store outage, and while a write in doubt could still land.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::Guard;
use super::api::Api;
use super::debt::Debt;
use super::lease::{Manner, Setback, lock};
use super::settle::{Settled, settle};
use super::telemetry::{self, Raised};
use super::turn::Context;

/// How long a session is watched once the store knows all that its watcher does.
const WATCH: Duration = Duration::from_secs(2 * 60);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// Leaves time to put a name back within five seconds of its loss.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// How many watchers may run at once.
const LIMIT: usize = 10_000;
/// Spares the API a stampede when the store comes back.
const CONCURRENT_ROUNDS: usize = 256;

/// A session id, and the kind of debt. Callers that the API turned away leave only lesser kinds,
/// so they can neither take a claim's room nor put their credential in its place.
type Key = (String, Kind);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Kind {
    Claim { project: String },
    Doubt,
    Void,
}

/// A debt, and the credential to pay it with. The credential lives nowhere else.
struct Watch {
    api: Api,
    debt: Debt,
}

pub(super) struct Watchers {
    /// One entry for each running watcher, holding what was handed to it since its last round.
    inboxes: Mutex<HashMap<Key, Option<Watch>>>,
    rounds: Semaphore,
}

impl Default for Watchers {
    fn default() -> Self {
        Self {
            inboxes: Mutex::default(),
            rounds: Semaphore::new(CONCURRENT_ROUNDS),
        }
    }
}

impl Watch {
    fn merge(mut self, other: Self) -> Self {
        if self.debt.merge(other.debt) {
            self.api = other.api;
        }
        self
    }
}

/// Hands a debt to its session's watcher, starting one if there is none.
pub(super) fn hand_over(guard: &Arc<Guard>, api: Api, debt: Debt) {
    let (kind, room) = match &debt.claim {
        Some(claim) => (
            Kind::Claim {
                project: claim.row.project.clone(),
            },
            LIMIT,
        ),
        None if debt.is_void() => (Kind::Void, LIMIT / 10),
        None => (Kind::Doubt, LIMIT / 2),
    };
    let key = (api.caller.session().to_owned(), kind);
    let watch = Watch { api, debt };

    let mut inboxes = lock(&guard.watchers.inboxes);
    let running = inboxes.len();
    match inboxes.entry(key) {
        Entry::Occupied(mut inbox) => {
            let inbox = inbox.get_mut();
            *inbox = Some(match inbox.take() {
                Some(waiting) => waiting.merge(watch),
                None => watch,
            });
        }
        Entry::Vacant(inbox) if running < room => {
            guard
                .tasks
                .spawn(keep_watch(guard.clone(), inbox.key().clone(), watch));
            inbox.insert(None);
        }
        // At worst, a doubt lasts until it expires.
        Entry::Vacant(inbox) if inbox.key().1 == Kind::Void => {}
        Entry::Vacant(inbox) => {
            telemetry::count(telemetry::DROPPED);
            tracing::error!(target: "nameguard", session = inbox.key().0, "the repair queue is full; dropping a repair");
        }
    }
}

async fn keep_watch(guard: Arc<Guard>, key: Key, mut watch: Watch) {
    let _watching = Raised::new(telemetry::WATCHERS);
    // Both start again whenever the watcher is handed something new.
    let mut pause = SHORTEST_PAUSE;
    let mut until = None;
    let queued = |waiting: bool| {
        (waiting && key.1 != Kind::Void).then(|| Raised::new(telemetry::OUTAGE_QUEUE))
    };
    let mut _queued = queued(watch.debt.is_unrecorded());
    loop {
        if guard
            .draining
            .run_until_cancelled(sleep(pause))
            .await
            .is_none()
        {
            sleep(SHORTEST_PAUSE).await;
        }
        pause = LONGEST_PAUSE.min(2 * pause);
        let handed = lock(&guard.watchers.inboxes)
            .get_mut(&key)
            .and_then(Option::take);
        if let Some(handed) = handed {
            (watch, pause, until) = (watch.merge(handed), SHORTEST_PAUSE, None);
        }

        watch.debt.vigilant = true;
        let settled = {
            let _round = guard.watchers.rounds.acquire().await;
            let place = guard.leases.line_up(&key.0);
            settle(
                Context {
                    guard: &guard,
                    api: &watch.api,
                    place: &place,
                },
                &mut watch.debt,
                Manner::Wait,
            )
            .await
        };
        let now = Instant::now();
        let done = match settled {
            Ok(Settled::TurnedAway) | Err(Setback::Unreadable) => true,
            _ if key.1 == Kind::Void => settled.is_ok() || guard.draining.is_cancelled(),
            Ok(_) => {
                watch.debt.is_paid()
                    || guard.draining.is_cancelled()
                    || now >= *until.get_or_insert(now + WATCH)
            }
            // What the store has never heard of is kept for as long as the outage lasts.
            Err(_) => until.is_some_and(|until| now >= until),
        };
        _queued = queued(settled.is_err() && until.is_none());

        if done {
            let mut inboxes = lock(&guard.watchers.inboxes);
            if inboxes.get(&key).is_some_and(Option::is_none) {
                inboxes.remove(&key);
                return;
            }
        }
    }
}
