//! What has happened on a connection, which decides its time limit.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// Shared by a connection's socket, its requests and its watchdog, all on one thread.
#[derive(Default)]
pub(super) struct Activity {
    begun: AtomicUsize,
    ended: AtomicUsize,
    writes: AtomicUsize,
    caller_spoke_last: AtomicBool,
    is_http2: AtomicBool,
    is_sending_events: AtomicBool,
    has_subscribed: AtomicBool,
    subscriptions: AtomicUsize,
}

/// The number in a phase counts the requests before it, so that no phase comes round twice.
pub(super) enum Phase {
    Idle(usize),
    ReadingHead(usize),
    Serving,
}

/// Keeps its connection in [`Phase::Serving`].
pub(super) struct InFlight {
    activity: Arc<Activity>,
    is_subscription: bool,
}

impl Activity {
    pub(super) fn note_input(&self, bytes: &[u8]) {
        self.caller_spoke_last.store(true, Relaxed);
        if self.begun.load(Relaxed) == 0 && bytes.starts_with(b"PRI ") {
            self.is_http2.store(true, Relaxed);
        }
    }

    pub(super) fn note_output(&self) {
        self.caller_spoke_last.store(false, Relaxed);
        self.writes.fetch_add(1, Relaxed);
    }

    pub(super) fn begin_request(self: &Arc<Self>) -> InFlight {
        self.begun.fetch_add(1, Relaxed);
        self.is_sending_events.store(false, Relaxed);
        InFlight {
            activity: self.clone(),
            is_subscription: false,
        }
    }

    pub(super) fn phase(&self) -> Phase {
        let ended = self.ended.load(Relaxed);
        if self.begun.load(Relaxed) != ended {
            Phase::Serving
        // HTTP/2 has frames that begin no request, so its input says nothing of a head.
        } else if self.caller_spoke_last.load(Relaxed) && !self.is_http2() {
            Phase::ReadingHead(ended)
        } else {
            Phase::Idle(ended)
        }
    }

    pub(super) fn writes(&self) -> usize {
        self.writes.load(Relaxed)
    }

    pub(super) fn is_http2(&self) -> bool {
        self.is_http2.load(Relaxed)
    }

    pub(super) fn is_sending_events(&self) -> bool {
        self.is_sending_events.load(Relaxed)
    }

    /// Whether it has carried a subscription, and has no other request in progress.
    pub(super) fn is_subscriber(&self) -> bool {
        let in_flight = self.begun.load(Relaxed) - self.ended.load(Relaxed);
        self.has_subscribed.load(Relaxed) && in_flight == self.subscriptions.load(Relaxed)
    }
}

impl InFlight {
    pub(super) fn note_events(&self) {
        self.activity.is_sending_events.store(true, Relaxed);
    }

    pub(super) fn note_subscription(&mut self) {
        self.is_subscription = true;
        self.activity.subscriptions.fetch_add(1, Relaxed);
        self.activity.has_subscribed.store(true, Relaxed);
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.activity.ended.fetch_add(1, Relaxed);
        if self.is_subscription {
            self.activity.subscriptions.fetch_sub(1, Relaxed);
        }
    }
}
