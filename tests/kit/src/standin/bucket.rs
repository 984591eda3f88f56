//! The EE edition's rate limit: one bucket for the organisation, and so for all of its projects.

use std::time::Duration;

use tokio::time::Instant;

use super::answer::Answer;

const MINUTE: Duration = Duration::from_secs(60);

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

    /// Charges one call. Gives how many are left, or the 429.
    pub(super) fn charge(&mut self) -> Result<u64, Answer> {
        let (now, interval) = (Instant::now(), MINUTE / self.per_minute);
        let used = self.full_at.saturating_duration_since(now);
        if used > MINUTE {
            return Err(Answer::throttled((used - MINUTE).as_secs() + 1)
                .counting("x-ratelimit-limit", self.per_minute.into())
                .counting(REMAINING, 0));
        }
        self.full_at = now + used + interval;
        let left = MINUTE.saturating_sub(used + interval);
        Ok((left.as_nanos() / interval.as_nanos()) as u64)
    }
}

pub(super) const REMAINING: &str = "x-ratelimit-remaining";
