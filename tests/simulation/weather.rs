//! How often each fault strikes. A seed turns each kind on or off, so that rare mixes get their share.

use std::time::Duration;

/// The real API was seen to commit 12 s after a hang-up.
pub(crate) const STALL: Duration = Duration::from_secs(12);
/// Longer than a caller waits.
const LONG_STALL: Duration = Duration::from_secs(40);

/// Chances, for each call.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Weather {
    pub(crate) writes: Service,
    pub(crate) reads: Service,
    pub(crate) store: Service,
    pub(crate) throttles: f32,
    pub(crate) expiries: f32,
    pub(crate) late_records: f32,
    pub(crate) losses: f32,
    pub(crate) crashes: f32,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Service {
    /// What every call takes.
    pub(crate) slowness: Duration,
    stalls: f32,
    pub(crate) fails: f32,
}

impl Weather {
    pub(crate) fn random() -> Self {
        let sometimes = |often, most: f32| f32::from(chance(often)) * most * fastrand::f32();
        Self {
            writes: Service {
                slowness: Duration::from_secs_f32(sometimes(0.1, 14.0)),
                stalls: sometimes(0.9, 0.7),
                fails: sometimes(0.6, 0.5),
            },
            reads: Service {
                slowness: Duration::from_secs_f32(sometimes(0.15, 4.8)),
                stalls: sometimes(0.3, 0.2),
                fails: sometimes(0.3, 0.2),
            },
            store: Service {
                slowness: Duration::ZERO,
                stalls: sometimes(0.25, 0.05),
                fails: sometimes(0.25, 0.1),
            },
            throttles: sometimes(0.15, 0.3),
            expiries: sometimes(0.15, 0.1),
            late_records: sometimes(0.25, 0.5),
            losses: sometimes(0.25, 0.02),
            crashes: sometimes(0.4, 0.03),
        }
    }
}

impl Service {
    pub(crate) const STALLED: Self = Self {
        slowness: STALL,
        stalls: 0.0,
        fails: 0.0,
    };

    /// How long a call takes to have its effect, and how much longer to be answered.
    pub(crate) fn delays(self) -> (Duration, Duration) {
        let slowness = Duration::from_millis(self.slowness.as_millis() as u64);
        let early = up_to(slowness);
        let late = slowness - early;
        (early + delay(self.stalls), late + delay(self.stalls / 3.0))
    }
}

pub(crate) fn chance(of: f32) -> bool {
    fastrand::f32() < of
}

pub(crate) fn pick<T, const N: usize>(choices: [T; N]) -> T {
    fastrand::choice(choices).unwrap()
}

pub(crate) fn up_to(most: Duration) -> Duration {
    Duration::from_millis(fastrand::u64(0..=most.as_millis() as u64))
}

/// A few milliseconds, or by chance a stall.
pub(crate) fn delay(stalls: f32) -> Duration {
    let most = match chance(stalls) {
        true if chance(0.05) => LONG_STALL,
        true => STALL,
        false => Duration::from_millis(4),
    };
    Duration::from_millis(1) + up_to(most)
}
