//! Trying work again for as long as its failure may pass.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::guard::put_back::Failure;
use crate::guard::reply::ApiFailure;
use crate::guard::storage::StoreFailure;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// With each pause twice the last, about eight seconds.
const RETRIES: u32 = 5;
/// An API that says when to come back is believed for this long, all told.
const PATIENCE: Duration = Duration::from_secs(15 * 60);

pub(super) async fn persist<T>(
    mut work: impl AsyncFnMut() -> Result<T, Failure>,
) -> Result<T, Failure> {
    let (began, mut retries) = (Instant::now(), 0);
    loop {
        let outcome = work().await;
        let pause = match outcome {
            Err(Failure::Api(ApiFailure::Unavailable(wait))) if !wait.is_zero() => wait,
            Err(
                Failure::Api(ApiFailure::Unavailable(_)) | Failure::Store(StoreFailure::Down(_)),
            ) => {
                retries += 1;
                FIRST_PAUSE * (1 << (retries - 1))
            }
            _ => return outcome,
        };
        if retries > RETRIES || began.elapsed() + pause > PATIENCE {
            return outcome;
        }
        sleep(pause).await;
    }
}
