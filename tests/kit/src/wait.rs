//! Waiting with a deadline, so that a test that would hang fails and says what it waited for.

use std::time::Duration;

use tokio::time::{sleep, timeout};

/// Long enough for anything that is going to happen, on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(45);

/// Awaits the future, and panics if it takes longer than [`PATIENCE`].
pub async fn patiently<T>(what: &str, future: impl Future<Output = T>) -> T {
    timeout(PATIENCE, future)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Polls until the condition holds, and panics if it takes longer than [`PATIENCE`].
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    patiently(what, async {
        while !holds().await {
            sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}
