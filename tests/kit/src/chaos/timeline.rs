//! The faults of a run. Times count from its start.

use std::time::Duration;

/// A lease to wait out, a watcher's longest pause, and a second to spare.
pub(super) const REPAIR_TIME: Duration = Duration::from_secs(7);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// The store takes no writes.
    Outage,
    /// The store forgets: all of it in a flush, or the latest writes in a failover.
    Loss,
    /// The gateway with this number.
    Freeze(usize),
    Kill(usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Event {
    pub trouble: Trouble,
    pub from: Duration,
    pub to: Duration,
}

/// In the order in which they began.
#[derive(Debug, Default)]
pub(super) struct Timeline(Vec<Event>);

impl Timeline {
    pub(super) fn begin(&mut self, trouble: Trouble, from: Duration) -> usize {
        self.0.push(Event {
            trouble,
            from,
            to: Duration::MAX,
        });
        self.0.len() - 1
    }

    pub(super) fn end(&mut self, event: usize, to: Duration) {
        self.0[event].to = to;
    }

    pub(super) fn between(&self, from: Duration, to: Duration) -> impl Iterator<Item = &Event> {
        self.0
            .iter()
            .filter(move |event| event.from <= to && event.to >= from)
    }

    pub(super) fn has(&self, trouble: Trouble, from: Duration, to: Duration) -> bool {
        self.between(from, to).any(|event| event.trouble == trouble)
    }

    /// When this gateway has had the time to repair what went wrong at `since`.
    pub(super) fn repaired_by(&self, gateway: usize, since: Duration) -> Duration {
        let hinders =
            |event: &&Event| [Trouble::Outage, Trouble::Freeze(gateway)].contains(&event.trouble);
        let hindrances = self.between(since, Duration::MAX).filter(hinders);
        hindrances.fold(since + REPAIR_TIME, |due, event| {
            if event.from <= due {
                due.max(event.to.saturating_add(REPAIR_TIME))
            } else {
                due
            }
        })
    }
}
