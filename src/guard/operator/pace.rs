//! Spacing calls to the API, and trying them again.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::guard::api::ApiFailure;
use crate::guard::repair::Failure;
use crate::guard::storage::StoreFailure;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// With each pause twice the last, about eight seconds.
const RETRIES: u32 = 5;
/// An API that says when to come back is believed for this long, all told.
const PATIENCE: Duration = Duration::from_secs(15 * 60);

pub(super) struct Pace {
    spacing: Duration,
    next_call: Cell<Instant>,
    /// A `Retry-After` is for the whole organisation, so it holds back every call.
    hold_off: Cell<Instant>,
}

impl Pace {
    pub(super) fn new(spacing: Duration) -> Self {
        Self {
            spacing,
            next_call: Cell::new(Instant::now()),
            hold_off: Cell::new(Instant::now()),
        }
    }

    /// Waits for the turn of one call.
    pub(super) async fn wait(&self) {
        loop {
            let turn = Instant::now().max(self.next_call.get().max(self.hold_off.get()));
            self.next_call.set(turn + self.spacing);
            if turn > Instant::now() {
                sleep_until(turn).await;
            }
            if self.hold_off.get() <= turn {
                return;
            }
        }
    }

    /// Runs some work again for as long as its failure may pass.
    pub(super) async fn persist<T>(
        &self,
        mut work: impl AsyncFnMut() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (deadline, mut retries) = (Instant::now() + PATIENCE, 0);
        loop {
            let outcome = work().await;
            let pause = match outcome {
                Err(Failure::Api(ApiFailure::Unavailable(wait))) if !wait.is_zero() => wait,
                Err(
                    Failure::Api(ApiFailure::Unavailable(_))
                    | Failure::Store(StoreFailure::Down(_)),
                ) => {
                    retries += 1;
                    FIRST_PAUSE * (1 << (retries - 1))
                }
                _ => return outcome,
            };
            let resume = Instant::now() + pause;
            if retries > RETRIES || resume > deadline {
                return outcome;
            }
            self.hold_off.update(|hold_off| hold_off.max(resume));
            sleep_until(resume).await;
        }
    }
}
