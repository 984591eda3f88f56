//! Judges a session by what its callers were told. It knows nothing of how the gateway works.

use std::time::Duration;

use super::history::{Author, History, Write};
use super::timeline::{Timeline, Trouble};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    /// No person's rename was acknowledged.
    NothingToKeep,
    Kept,
    Limit(Limit),
    Violation(Violation),
}

/// What the manual says can happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    /// An agent replaced a name that was still waiting for the store, and it was put back.
    ReplacedWhileQueued,
    /// The watcher's gateway died, so the name came back only with the next guarded write.
    RepairedByNextWrite,
    /// Lost: a gateway died before the store had heard of a person's rename.
    QueueDiedWithGateway,
    /// Lost: the store forgot a write that was still unsettled.
    DoubtLostWithStore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    NameLost,
    /// The name came back only with the next write, although its watcher lived.
    RepairMissed,
    /// An agent was told that it had replaced a person's name.
    StaleRenameApplied,
    AuthorizationSpentTwice,
    PersonBlocked,
}

/// The row's name before and after the last stale rename.
#[derive(Debug)]
pub(super) struct Ending {
    pub before: String,
    pub probed: Duration,
    pub after: String,
}

impl Ending {
    pub(super) const PROBE: &str = "last stale rename";
}

#[derive(Clone, Copy)]
pub(super) struct Checker<'a> {
    pub history: &'a History,
    pub timeline: &'a Timeline,
}

impl<'a> Checker<'a> {
    pub(super) fn judge(self, ending: &Ending) -> Finding {
        let writes = &self.history.writes;
        let is_blocked =
            |write: &Write| write.has_verdict("refused") || write.has_verdict("unavailable");
        if writes
            .iter()
            .any(|write| write.author == Author::Person && is_blocked(write))
        {
            return Finding::Violation(Violation::PersonBlocked);
        }
        if self.acknowledged().next().is_none() {
            return Finding::NothingToKeep;
        }
        let lost = |to: &str, violation| {
            self.excuse(to, ending)
                .map_or(Finding::Violation(violation), Finding::Limit)
        };
        let stale = writes
            .iter()
            .filter(|write| self.is_stale_and_applied(write))
            .map(|stale| {
                if self
                    .follows(stale)
                    .all(|person| self.was_queued(person, stale.sent))
                {
                    return Finding::Limit(Limit::ReplacedWhileQueued);
                }
                // It is excused only as far as the name that it replaced is.
                lost(self.replaced_by(stale), Violation::StaleRenameApplied)
            });
        let replays = writes.iter().filter(|write| self.spends_again(write));
        let replays = replays.map(|replay| lost(&replay.name, Violation::AuthorizationSpentTwice));
        let in_the_end = match (
            self.may_stand(&ending.before),
            self.may_stand(&ending.after),
        ) {
            (true, true) => Finding::Kept,
            (false, true) if self.watcher_died(ending.probed) => {
                Finding::Limit(Limit::RepairedByNextWrite)
            }
            (false, true) => Finding::Violation(Violation::RepairMissed),
            (_, false) => lost(&ending.before, Violation::NameLost),
        };
        stale.chain(replays).fold(in_the_end, Finding::max)
    }

    /// When every gateway that took one of the session's writes has had the time to repair it.
    pub(super) fn due(self) -> Duration {
        let since = self.history.quiet_since();
        let dues = self
            .history
            .writes
            .iter()
            .map(|write| self.timeline.repaired_by(write.gateway, since));
        dues.max().unwrap_or(since)
    }

    pub(super) fn awaits_repair(self, name: &str) -> bool {
        self.acknowledged().next().is_some()
            && !self.may_stand(name)
            && !self.watcher_died(self.due())
    }

    /// How long each agent's name stood over a person's, until a watcher put that back.
    pub(super) fn repairs(self, before: Duration) -> impl Iterator<Item = Duration> {
        self.history.landings.array_windows().filter_map(
            move |[(_, kept), (lost, late), (back, name)]| {
                let author = |name| self.history.write(name).map(|write| &write.author);
                let is_undone = kept == name
                    && author(kept)? == &Author::Person
                    && author(late)? == &Author::Agent;
                (is_undone && *back < before).then(|| *back - *lost)
            },
        )
    }

    fn acknowledged(self) -> impl Iterator<Item = &'a Write> {
        self.history
            .writes
            .iter()
            .filter(|write| write.is_acknowledged_persons())
    }

    fn may_stand(self, name: &str) -> bool {
        self.is_rightful(name)
            && self
                .history
                .write(name)
                .is_some_and(|write| !write.has_status(409))
    }

    /// A person's name is, unless an acknowledged rename began after it had ended. One that was
    /// asked for is if the name that it replaced was.
    fn is_rightful(self, name: &str) -> bool {
        self.history.write(name).is_some_and(|write| {
            let is_latest = self.acknowledged().all(|other| other.sent <= write.ended);
            is_latest
                && match &write.author {
                    Author::Person => true,
                    Author::Asked((replaced, _)) => self.is_rightful(replaced),
                    Author::Agent => false,
                }
        })
    }

    /// The person's renames that were acknowledged before this write was sent.
    fn follows(self, write: &Write) -> impl Iterator<Item = &'a Write> {
        self.acknowledged()
            .filter(|person| person.ended < write.sent)
    }

    fn is_stale_and_applied(self, write: &Write) -> bool {
        write.author == Author::Agent
            && write.has_verdict("applied")
            && self.follows(write).next().is_some()
    }

    fn was_queued(self, write: &Write, at: Duration) -> bool {
        write.has_verdict("unrecorded")
            && at <= self.timeline.repaired_by(write.gateway, write.ended)
    }

    /// Goes back through a run of agents' names, to the one that displaced a person's.
    fn replaced_by(self, write: &'a Write) -> &'a str {
        let earlier = self
            .history
            .landings
            .iter()
            .take_while(|(_, name)| *name != write.name);
        let is_agents = |name: &str| {
            self.history
                .write(name)
                .is_some_and(|it| it.author == Author::Agent)
        };
        let earlier: Vec<_> = earlier.map(|(_, name)| name.as_str()).collect();
        earlier
            .into_iter()
            .rev()
            .take_while(|name| is_agents(name))
            .last()
            .unwrap_or(&write.name)
    }

    fn spends_again(self, write: &Write) -> bool {
        // Over a name that no person chose, any rename is applied and nothing is spent.
        let is_persons = |name| {
            self.history
                .write(name)
                .is_some_and(|it| it.author == Author::Person)
        };
        let is_needed = matches!(&write.author, Author::Asked((name, _)) if is_persons(name));
        let is_spent = |write: &Write| is_needed && write.has_verdict("applied");
        let mut others = self
            .history
            .writes
            .iter()
            .filter(|other| other.name != write.name);
        is_spent(write) && others.any(|other| is_spent(other) && other.author == write.author)
    }

    fn watcher_died(self, by: Duration) -> bool {
        let latest = self
            .acknowledged()
            .filter(|write| self.may_stand(&write.name));
        let by = by.min(self.due());
        latest.into_iter().any(|write| {
            self.timeline
                .has(Trouble::Kill(write.gateway), write.sent, by)
        })
    }

    fn excuse(self, winner: &str, ending: &Ending) -> Option<Limit> {
        let timeline = self.timeline;
        let died_unrecorded = |write: &Write| {
            let was_cut_off = [Trouble::Outage, Trouble::Freeze(write.gateway)]
                .into_iter()
                .any(|trouble| {
                    timeline.has(
                        trouble,
                        write.sent.saturating_sub(RECONNECT_TIME),
                        write.ended,
                    )
                });
            let recorded_by = timeline.repaired_by(write.gateway, write.ended);
            write.author == Author::Person
                && (was_cut_off && !write.has_verdict("applied") || write.has_verdict("unrecorded"))
                && timeline.has(Trouble::Kill(write.gateway), write.sent, recorded_by)
        };
        let winner = self
            .history
            .write(winner)
            .filter(|_| !self.may_stand(winner));
        if winner.is_some_and(|winner| {
            timeline.has(Trouble::Loss, winner.sent, self.settled_by(winner, ending))
        }) {
            Some(Limit::DoubtLostWithStore)
        } else {
            self.history
                .writes
                .iter()
                .any(died_unrecorded)
                .then_some(Limit::QueueDiedWithGateway)
        }
    }

    /// A write is unsettled until it has landed and a living watcher has had the time to see it.
    fn settled_by(self, write: &Write, ending: &Ending) -> Duration {
        if self.watcher_died(ending.probed) {
            return Duration::MAX;
        }
        let landings = self
            .history
            .landings
            .iter()
            .filter(|(_, name)| *name == write.name);
        let landed = landings.map(|(at, _)| *at).fold(write.ended, Duration::max);
        self.timeline.repaired_by(write.gateway, landed)
    }
}

/// How long a gateway may go on failing after the store is back.
const RECONNECT_TIME: Duration = Duration::from_millis(500);

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    /// Takes a second, through gateway 0.
    fn write(name: &str, author: Author, sent: u64, status: u16, verdict: &str) -> Write {
        let answer = Some((status, verdict.into()));
        Write {
            name: name.into(),
            author,
            gateway: 0,
            sent: at(sent),
            ended: at(sent + 1),
            answer,
        }
    }

    fn person(name: &str, sent: u64) -> Write {
        write(name, Author::Person, sent, 200, "applied")
    }

    fn asked(name: &str, over: &str, sent: u64) -> Write {
        write(name, Author::Asked((over.into(), 1)), sent, 200, "applied")
    }

    fn judge(writes: &[Write], troubles: &[(Trouble, u64)], before: &str, after: &str) -> Finding {
        let mut timeline = Timeline::default();
        for &(trouble, time) in troubles {
            let event = timeline.begin(trouble, at(time));
            timeline.end(event, at(time));
        }
        let landings = vec![(at(15), before.to_owned())];
        let history = History {
            writes: writes.to_vec(),
            landings,
            ..History::default()
        };
        let ending = Ending {
            before: before.into(),
            probed: at(99),
            after: after.into(),
        };
        Checker {
            history: &history,
            timeline: &timeline,
        }
        .judge(&ending)
    }

    const LOST: Finding = Finding::Violation(Violation::NameLost);

    #[test]
    fn only_the_latest_persons_name_or_its_authorized_successor_may_stand() {
        let writes = [
            person("old", 0),
            person("new", 5),
            person("rival", 5),
            asked("fresh", "new", 8),
            asked("stale", "old", 8),
        ];
        for (name, finding) in [
            ("old", LOST),
            ("stale", LOST),
            ("new", Finding::Kept),
            ("rival", Finding::Kept),
            ("fresh", Finding::Kept),
        ] {
            assert_eq!(judge(&writes, &[], name, name), finding, "{name}");
        }
        assert_eq!(
            judge(&writes, &[(Trouble::Loss, 6)], "new", Ending::PROBE),
            LOST
        );
    }

    #[test]
    fn a_fault_excuses_only_the_writes_that_it_touched() {
        let writes = [
            write("late", Author::Agent, 5, 502, "unknown"),
            person("mine", 10),
        ];
        let missed = Finding::Violation(Violation::RepairMissed);
        for (trouble, time, after, finding) in [
            (
                Trouble::Loss,
                8,
                "late",
                Finding::Limit(Limit::DoubtLostWithStore),
            ),
            (Trouble::Loss, 2, "late", LOST),
            (Trouble::Loss, 50, "late", LOST),
            (Trouble::Kill(0), 12, "late", LOST),
            (
                Trouble::Kill(0),
                12,
                "mine",
                Finding::Limit(Limit::RepairedByNextWrite),
            ),
            (Trouble::Kill(1), 12, "mine", missed),
            (Trouble::Kill(0), 50, "mine", missed),
        ] {
            assert_eq!(
                judge(&writes, &[(trouble, time)], "late", after),
                finding,
                "{trouble:?} at {time}"
            );
        }
    }

    #[test]
    fn a_queued_rename_is_excused_only_if_its_gateway_died() {
        let writes = [
            person("old", 0),
            write("queued", Author::Person, 5, 200, "unrecorded"),
        ];
        assert_eq!(judge(&writes, &[(Trouble::Outage, 5)], "old", "old"), LOST);
        let troubles = [(Trouble::Outage, 5), (Trouble::Kill(0), 7)];
        assert_eq!(
            judge(&writes, &troubles, "old", "old"),
            Finding::Limit(Limit::QueueDiedWithGateway)
        );
    }

    #[test]
    fn a_name_replaced_while_it_was_queued_must_come_back() {
        let writes = |sent| {
            [
                write("queued", Author::Person, 0, 200, "unrecorded"),
                write("x", Author::Agent, sent, 200, "applied"),
            ]
        };
        assert_eq!(
            judge(&writes(2), &[], "queued", "queued"),
            Finding::Limit(Limit::ReplacedWhileQueued)
        );
        assert_eq!(judge(&writes(2), &[], "x", "x"), LOST);
        assert_eq!(
            judge(&writes(30), &[], "queued", "queued"),
            Finding::Violation(Violation::StaleRenameApplied)
        );
    }

    #[test]
    fn a_wrong_answer_is_a_violation_whatever_name_stands() {
        for (wrong, violation) in [
            (
                write("x", Author::Agent, 5, 200, "applied"),
                Violation::StaleRenameApplied,
            ),
            (
                write("x", Author::Person, 5, 503, "unavailable"),
                Violation::PersonBlocked,
            ),
            (asked("x", "first", 5), Violation::AuthorizationSpentTwice),
        ] {
            let writes = [
                person("first", 0),
                asked("second", "first", 2),
                wrong,
                person("last", 9),
            ];
            assert_eq!(
                judge(&writes, &[], "last", "last"),
                Finding::Violation(violation)
            );
        }
    }
}
