//! A wall clock that follows tokio's, so that it stops and jumps when time is paused.

use std::time::SystemTime;

use tokio::time::Instant;

/// Copies tell the same time.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    wall: SystemTime,
    started: Instant,
}

impl Clock {
    /// Starts at the machine's time.
    pub fn start() -> Self {
        Self {
            wall: SystemTime::now(),
            started: Instant::now(),
        }
    }

    pub fn now(&self) -> SystemTime {
        self.wall + self.started.elapsed()
    }
}

/// A time as the API writes it. Such texts sort as their times do.
pub(crate) fn iso(time: SystemTime) -> String {
    let time = jiff::Timestamp::try_from(time).expect("a time in this era");
    format!("{time:.6}")
}
