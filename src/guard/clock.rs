//! The store's clock, carried forward on this process's monotonic one.

use tokio::time::Instant;

use crate::naming::Timestamp;

/// The store's time, read at some moment between two of this process's.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    pub(super) time: Timestamp,
    pub(super) asked: Instant,
    pub(super) heard: Instant,
}

impl Clock {
    pub(super) fn earliest(self, moment: Instant) -> Timestamp {
        self.time + (moment - self.heard) - (self.heard - moment)
    }

    pub(super) fn latest(self, moment: Instant) -> Timestamp {
        self.time + (moment - self.asked) - (self.asked - moment)
    }
}
