//! Spacing calls to the API, and trying them again.

use std::time::Duration;

use parking_lot::Mutex;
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
    next_call: Mutex<Instant>,
    /// A `Retry-After` is for the whole organisation, so it holds back every call.
    hold_off: Mutex<Instant>,
}

impl Pace {
    pub(super) fn new(spacing: Duration) -> Self {
        Self {
            spacing,
            next_call: Mutex::new(Instant::now()),
            hold_off: Mutex::new(Instant::now()),
        }
    }

    /// Waits for the turn of one call.
    pub(super) async fn wait(&self) {
        loop {
            let turn = {
                let mut next_call = self.next_call.lock();
                let turn = Instant::now().max(*next_call).max(*self.hold_off.lock());
                *next_call = turn + self.spacing;
                turn
            };
            if turn > Instant::now() {
                sleep_until(turn).await;
            }
            if *self.hold_off.lock() <= turn {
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
            {
                let mut hold_off = self.hold_off.lock();
                *hold_off = resume.max(*hold_off);
            }
            sleep_until(resume).await;
        }
    }
}
