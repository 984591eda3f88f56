//! Counts the stalls, failures, crashes and losses of data that touch the session.
//!
//! The promises hold with any one fault, and with a late write together with any one more. Where it
//! is unclear whether something is a fault it is not counted, which keeps more seeds within that limit.

use std::fmt;
use std::time::Duration;

use testkit::checker::{Call, History};

/// A quicker call or record is only slow.
pub(crate) const STALLED_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    /// The API stalls or fails on this one of the history's calls.
    Write(usize),
    /// Or on a call that sets no name.
    Read,
    /// Every read is slow, which counts once.
    SlowReads,
    /// One call to the store stalls or fails, or a whole outage.
    Store,
    /// A flush or a roll-back.
    Loss,
    /// Of a gateway that has taken one of the session's writes.
    Crash,
    Expiry,
    /// A record reaches the transcript late, or never.
    Record,
}

#[derive(Default)]
pub(crate) struct Faults(Vec<(Duration, Fault)>);

impl Faults {
    pub(crate) fn add(&mut self, fault: Fault, at: Duration) {
        if fault != Fault::SlowReads || self.0.iter().all(|(_, it)| *it != fault) {
            self.0.push((at, fault));
        }
    }

    pub(crate) fn notes(&self) -> impl Iterator<Item = (Duration, String)> {
        (self.0.iter()).map(|(at, fault)| (*at, format!("FAULT: {fault:?}")))
    }

    pub(crate) fn tally(&self, history: &History) -> Tally {
        let is_late_write = |(_, fault): &(_, Fault)| match fault {
            Fault::Write(call) => landed_late(history, *call),
            _ => false,
        };
        Tally {
            faults: self.0.len(),
            has_late_write: self.0.iter().any(is_late_write),
        }
    }
}

/// Whether the row took the call after its sender had heard of a failure, or after it had stalled.
fn landed_late(history: &History, call: usize) -> bool {
    let Call {
        arrived, answered, ..
    } = history.calls[call];
    let is_late = |at| at >= arrived + STALLED_AFTER || answered.is_none_or(|(told, _)| told < at);
    let mut landings = history.landings.iter();
    landings.any(|&(at, landed)| landed == call && is_late(at))
}

#[derive(Clone, Copy)]
pub(crate) struct Tally {
    pub(crate) faults: usize,
    has_late_write: bool,
}

impl Tally {
    pub(crate) fn is_within_limit(self) -> bool {
        self.faults <= 1 + usize::from(self.has_late_write)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let late = if self.has_late_write { "a" } else { "no" };
        let side = if self.is_within_limit() {
            "WITHIN"
        } else {
            "beyond"
        };
        let faults = self.faults;
        write!(
            f,
            "{faults} faults and {late} late write among them: {side} the limit"
        )
    }
}

#[test]
fn a_second_fault_is_within_the_limit_only_beside_a_late_write() {
    use Fault::{Crash, Loss, SlowReads, Write};
    let second = Duration::from_secs;
    let failed = Call {
        answered: Some((second(1), 502)),
        ..Call::default()
    };
    // The first call lands after its 502, and the second never does.
    let history = History {
        calls: vec![failed.clone(), failed],
        landings: vec![(second(9), 0)],
        ..History::default()
    };
    for (struck, is_within) in [
        (&[Crash][..], true),
        (&[SlowReads, SlowReads], true),
        (&[Write(0), Crash], true),
        (&[Write(1), Crash], false),
        (&[Loss, Crash], false),
        (&[Write(0), Loss, Crash], false),
    ] {
        let mut faults = Faults::default();
        struck.iter().for_each(|it| faults.add(*it, second(0)));
        let tally = faults.tally(&history);
        assert_eq!(tally.is_within_limit(), is_within, "{struck:?}");
    }
}
