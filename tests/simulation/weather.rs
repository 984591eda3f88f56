//! How often each fault strikes. A seed turns each kind on or off, so that rare mixes get their share.

use std::time::Duration;

/// The longest that anything stalls. The real API was seen to commit 12 s after a hang-up.
pub(crate) const LONGEST_STALL: Duration = Duration::from_secs(12);
/// The most that two gateways' clocks differ by.
pub(crate) const SKEW: Duration = Duration::from_millis(50);

/// Chances, for each call.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Weather {
    pub(crate) write_stalls: f32,
    pub(crate) write_fails: f32,
    pub(crate) read_stalls: f32,
    pub(crate) read_fails: f32,
    pub(crate) store_stalls: f32,
    pub(crate) store_fails: f32,
    pub(crate) store_loses: f32,
    pub(crate) crashes: f32,
}

impl Weather {
    pub(crate) fn random() -> Self {
        let sometimes = |often: f32, most: f32| {
            if chance(often) {
                most * fastrand::f32()
            } else {
                0.0
            }
        };
        Self {
            write_stalls: sometimes(0.9, 0.7),
            write_fails: sometimes(0.6, 0.5),
            read_stalls: sometimes(0.3, 0.2),
            read_fails: sometimes(0.3, 0.2),
            store_stalls: sometimes(0.25, 0.1),
            store_fails: sometimes(0.25, 0.1),
            store_loses: sometimes(0.25, 0.02),
            crashes: sometimes(0.5, 0.1),
        }
    }
}

pub(crate) fn chance(of: f32) -> bool {
    fastrand::f32() < of
}

pub(crate) fn up_to(most: Duration) -> Duration {
    Duration::from_millis(fastrand::u64(0..=most.as_millis() as u64))
}

/// A few milliseconds, or by chance a stall.
pub(crate) fn delay(stalls: f32) -> Duration {
    Duration::from_millis(1)
        + up_to(if chance(stalls) {
            LONGEST_STALL
        } else {
            Duration::from_millis(4)
        })
}
