//! The faults of a run. Times count from its start.

use std::time::Duration;

/// A dead holder's lock to wait out, a watcher's longest pause, and two seconds to spare.
pub const REPAIR_TIME: Duration = Duration::from_secs(10);

/// Gateways and credentials go by number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// The store takes no writes.
    Outage,
    /// One gateway's call to the store fails or stalls.
    Cutoff(usize),
    /// The store forgets everything.
    Loss,
    /// The store forgets what it took meanwhile, and comes back with older data.
    RollBack,
    Freeze(usize),
    Kill(usize),
    Expiry(usize),
    /// The store's clock and the transcript's are far apart.
    WrongClock,
}

impl Trouble {
    pub(super) fn keeps_from_store(self, gateway: usize) -> bool {
        [Self::Outage, Self::Cutoff(gateway), Self::Freeze(gateway)].contains(&self)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub trouble: Trouble,
    pub from: Duration,
    pub to: Duration,
}

#[derive(Debug, Default)]
pub struct Timeline(pub Vec<Event>);

impl Timeline {
    pub fn add(&mut self, trouble: Trouble, from: Duration, to: Duration) {
        self.0.push(Event { trouble, from, to });
    }

    pub fn between(&self, from: Duration, to: Duration) -> impl Iterator<Item = &Event> {
        let overlaps = move |event: &&Event| event.from <= to && event.to >= from;
        self.0.iter().filter(overlaps)
    }

    pub fn has(&self, trouble: Trouble, from: Duration, to: Duration) -> bool {
        self.between(from, to).any(|event| event.trouble == trouble)
    }

    /// When this gateway has had the time to repair what went wrong at `since`.
    pub(super) fn repaired_by(&self, gateway: usize, since: Duration) -> Duration {
        let mut due = since.saturating_add(REPAIR_TIME);
        loop {
            let hindrances = self
                .between(since, due)
                .filter(|event| event.trouble.keeps_from_store(gateway));
            let ends = hindrances.map(|event| event.to.saturating_add(REPAIR_TIME));
            match ends.max() {
                Some(later) if later > due => due = later,
                _ => return due,
            }
        }
    }
}
