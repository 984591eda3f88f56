//! What a connection is waiting for, which decides its time limit, and how it is to end.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use super::subscription::Subscription;

/// Shared by a connection's socket, its requests and the task that times it, all on one thread.
#[derive(Default)]
pub(super) struct Activity {
    begun: AtomicUsize,
    ended: AtomicUsize,
    caller_spoke_last: AtomicBool,
    /// HTTP/2 has frames that begin no request, so its input says nothing of a head.
    is_http2: AtomicBool,
    sequel: Mutex<Option<Sequel>>,
    /// Spares every flush the lock.
    has_sequel: AtomicBool,
}

/// What the socket carries after hyper has let go of it.
pub(super) enum Sequel {
    /// The answer to a head that took too long.
    TooSlow,
    /// The body of the last answer.
    Events(Box<Subscription>),
}

/// The number in a phase counts the requests before it, so that no phase comes round twice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Idle(usize),
    ReadingHead(usize),
    Serving,
}

/// Keeps its connection in [`Phase::Serving`].
pub(super) struct InFlight(Arc<Activity>);

impl Activity {
    pub(super) fn note_input(&self, bytes: &[u8]) {
        self.caller_spoke_last.store(true, Relaxed);
        if self.begun.load(Relaxed) == 0 && bytes.starts_with(b"PRI ") {
            self.is_http2.store(true, Relaxed);
        }
    }

    pub(super) fn note_output(&self) {
        self.caller_spoke_last.store(false, Relaxed);
    }

    pub(super) fn end_with(&self, sequel: Sequel) {
        *self.sequel.lock().expect("no holder panics") = Some(sequel);
        self.has_sequel.store(true, Relaxed);
    }

    pub(super) fn has_sequel(&self) -> bool {
        self.has_sequel.load(Relaxed)
    }

    pub(super) fn take_sequel(&self) -> Option<Sequel> {
        self.sequel.lock().expect("no holder panics").take()
    }

    pub(super) fn begin_request(self: &Arc<Self>) -> InFlight {
        self.begun.fetch_add(1, Relaxed);
        InFlight(self.clone())
    }

    pub(super) fn phase(&self) -> Phase {
        let ended = self.ended.load(Relaxed);
        if self.begun.load(Relaxed) != ended {
            Phase::Serving
        } else if self.caller_spoke_last.load(Relaxed) && !self.is_http2.load(Relaxed) {
            Phase::ReadingHead(ended)
        } else {
            Phase::Idle(ended)
        }
    }
}

impl InFlight {
    pub(super) fn activity(&self) -> &Activity {
        &self.0
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, Relaxed);
    }
}
