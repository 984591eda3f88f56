//! Holds one session's history to the promises. It knows nothing of how the gateway works.
//!
//! `rightful` says which names may stand, `promises` looks for a breach, and `limits` excuses one
//! only by tracing it to the write and the fault that the manual speaks of.

mod history;
mod limits;
mod promises;
mod rightful;
#[cfg(test)]
mod tests;
mod timeline;

use std::fmt::Write as _;
use std::time::Duration;

pub use self::history::{
    Answer, Author, Call, History, Message, Probe, READ_TIME, Refusal, STORE_TIME, Write,
};
pub use self::timeline::{Event, REPAIR_TIME, Timeline, Trouble};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    /// No person's name was left to protect, and the other promises held.
    NothingToKeep,
    Kept,
    Limit(Limit),
    Violation(Violation),
}

/// What the manual says can happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    /// No watcher had a credential, so the name came back only with the next guarded write.
    RepairedByNextWrite,
    /// An auto-title whose message never reached the transcript was kept as a person's.
    TitleWithoutMessage,
    /// An auto-title replaced a name that no gateway had seen, while the API was failing reads.
    TitleOverUnseenName,
    /// The store forgot an automatic name, and the transcript did not vouch for it.
    AutomaticNameKept,
    /// A store that came back with older data took an authorization again.
    RevisionRepeated,
    /// Two renames in an outage were closer than the store's round trip.
    SwappedInOutage,
    /// A person's name was known only from the row, and another write had the same name.
    MistakenForAnother,
    /// A rename was known only from the row, as its gateway ended before it could store it.
    DiedUnstored,
    /// A rename was known only from the row, as the store lost it and no gateway held it.
    LostWithStore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    /// The name came back only with the next write, although a watcher could have put it back.
    RepairMissed,
    AgentRefused,
    /// The name that a person asked for gave way to the one that it had replaced.
    AskedNameUndone,
    /// With every fault over, a write was slow or got neither 200 nor 409.
    Unavailable,
    PersonBlocked,
    StrangerHeard,
    AuthorizationSpentTwice,
    /// An automatic write was sent to the API over a person's name.
    StaleRenameForwarded,
    NameLost,
}

#[derive(Clone, Copy)]
pub struct Checker<'a> {
    pub history: &'a History,
    pub timeline: &'a Timeline,
}

impl Checker<'_> {
    /// The worst that happened.
    pub fn judge(self) -> Finding {
        let answers = self.writes().flat_map(|write| self.judge_write(write));
        answers.fold(self.judge_session(), Finding::max)
    }

    /// When every gateway that took one of the writes has had the time to repair what it left.
    pub fn due(self, quiet_since: Duration) -> Duration {
        let due = |write: &Write| self.timeline.repaired_by(write.gateway, quiet_since);
        self.writes().map(due).max().unwrap_or(quiet_since)
    }

    /// Whether a watcher has yet to replace this name in the row.
    pub fn awaits_repair(self, name: &str, now: Duration) -> bool {
        !self.rightful(now).allows(name) && self.is_watched(now)
    }

    /// The history and its faults in order of time, with any lines of the run's own.
    pub fn explain(self, notes: &[(Duration, String)]) -> String {
        let mut lines = self.history.lines();
        let since = self.writes().map(|write| write.sent).min();
        let events = self
            .timeline
            .between(since.unwrap_or_default(), self.history.probe.at);
        lines.extend(events.map(|it| (it.from, format!("{:?} until {:.3?}", it.trouble, it.to))));
        for (index, write) in self.writes().enumerate() {
            let findings = self.judge_write(write);
            lines.extend(
                findings.map(|finding| (write.ended, format!("w{index} is a {finding:?}"))),
            );
        }
        lines.extend_from_slice(notes);
        lines.sort_by_key(|(at, _)| *at);
        lines.iter().fold(String::new(), |mut text, (at, line)| {
            let _ = writeln!(text, "{:8.3} {line}", at.as_secs_f64());
            text
        })
    }
}

impl<'a> Checker<'a> {
    fn writes(self) -> impl Iterator<Item = &'a Write> + Clone {
        self.history.writes.iter()
    }
}
