//! The EE edition's rate limit: one bucket for the organisation, and so for all of its projects.

use std::time::Duration;

use tokio::time::Instant;

use super::answer::Answer;

const MINUTE: Duration = Duration::from_secs(60);
const REMAINING: &str = "x-ratelimit-remaining";

/// Holds a minute's calls, and refills evenly. Like the API's, it is a GCRA.
pub(super) struct Bucket {
    per_minute: u32,
    /// When it will be full again, if no more calls come.
    full_at: Instant,
}

impl Bucket {
    pub(super) fn new(per_minute: u32) -> Self {
        Self {
            per_minute,
            full_at: Instant::now(),
        }
    }

    pub(super) fn charge(&mut self) -> Charge {
        let (now, interval) = (Instant::now(), MINUTE / self.per_minute);
        let used = self.full_at.saturating_duration_since(now);
        if used > MINUTE {
            return Charge::Throttled((used - MINUTE).as_secs() + 1);
        }
        self.full_at = now + used + interval;
        let left = MINUTE.saturating_sub(used + interval);
        Charge::Paid((left.as_nanos() / interval.as_nanos()) as u64)
    }
}

/// A call is charged as it arrives, however late it takes effect.
#[derive(Clone, Copy, Debug)]
pub(super) enum Charge {
    /// There is no limit, or the API does not know the caller.
    Free,
    /// With how many calls are left.
    Paid(u64),
    /// With how many seconds to wait.
    Throttled(u64),
}

impl Charge {
    pub(super) fn answer(self, handle: impl FnOnce() -> Answer) -> Answer {
        match self {
            Self::Free => handle(),
            Self::Paid(left) => handle().counting(REMAINING, left),
            Self::Throttled(seconds) => Answer::throttled(seconds).counting(REMAINING, 0),
        }
    }
}
