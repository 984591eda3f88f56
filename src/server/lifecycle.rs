//! What a worker has in progress, and how far its shutdown has come.

use std::iter;
use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// A caller that hangs up looks like one that has only closed its sending side and still waits.
/// So many get the benefit of the doubt at once, which bounds what a flood of hang-ups can hold.
pub(super) const MAX_HALF_CLOSED: usize = 64;

pub(super) struct Lifecycle {
    /// Connections that may have more to send.
    pub(super) connections: TaskTracker,
    /// Requests that will end by themselves.
    pub(super) requests: TaskTracker,
    /// Cancelled first: each connection's next answer is its last.
    pub(super) draining: CancellationToken,
    /// Cancelled last: subscriptions end.
    pub(super) closing: CancellationToken,
    /// The one part that all workers share.
    pub(super) half_closed: Arc<Semaphore>,
}

impl Lifecycle {
    /// One each, so that no request takes a lock that another thread holds.
    pub(super) fn for_workers() -> impl Iterator<Item = Self> {
        iter::repeat(Arc::new(Semaphore::new(MAX_HALF_CLOSED))).map(|half_closed| Self {
            connections: TaskTracker::new(),
            requests: TaskTracker::new(),
            draining: CancellationToken::new(),
            closing: CancellationToken::new(),
            half_closed,
        })
    }

    /// Waits for every request but the subscriptions.
    pub(super) async fn finish_requests(&self) {
        self.draining.cancel();
        self.requests.close();
        self.requests.wait().await;
    }

    /// Ends the subscriptions, and waits until every answer has left.
    pub(super) async fn close_connections(&self) {
        self.closing.cancel();
        self.connections.close();
        self.connections.wait().await;
    }
}
