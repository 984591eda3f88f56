use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::record::IDLE_LIFE;
use super::{Author, Doubt, Doubts, Record, Replacing, Row, Timestamp};

/// All that is stored about a session id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    /// By project id: a session id is unique only within its project.
    pub records: BTreeMap<String, Record>,
    /// Shared by the projects, since a write is noted before its project is known.
    pub doubts: Doubts,
}

/// How a row differed from its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drift {
    /// It did not.
    None,
    /// It had a name where the record had none.
    Found,
    /// A recorded name was replaced by a write that the gateway never saw.
    Unseen,
    /// A doubt landed, and the rule still allows it.
    Adopted,
    /// A doubt landed that the rule now refuses. The record stays; the row must be put back.
    Late(Doubt),
}

/// A person's write that the API acknowledged.
#[derive(Clone, Debug)]
pub struct Claim {
    /// The row that it was written to, with the name that was sent.
    pub row: Row,
    /// A person, or a browser taken for one.
    pub author: Author,
    /// Its place among the person's writes.
    pub arrived: Timestamp,
    /// Whether it has been checked against the row and committed before.
    pub proven: bool,
}

impl Ledger {
    /// The record of this very row.
    pub fn record(&self, row: &Row) -> Option<&Record> {
        self.records
            .get(&row.project)
            .filter(|record| record.row == row.id)
    }

    /// The record of this row, started afresh if there is none.
    pub fn open(&mut self, row: &Row, now: Timestamp) -> &mut Record {
        if self.record(row).is_none() {
            let mut record = Record {
                row: row.id.clone(),
                ..Record::default()
            };
            // Only a row that was never named cannot have had revisions that the store forgot.
            if row.name.is_some() {
                record.outrun_revisions(now);
            }
            self.records.insert(row.project.clone(), record);
        }
        let record = self
            .records
            .get_mut(&row.project)
            .expect("it was there, or just put there");
        record.used_at = now;
        record
    }

    /// Takes back an unseen change, if a doubt that has come in since explains it.
    pub fn reconsider(&mut self, row: &Row) {
        let record = self.records.get_mut(&row.project);
        if let Some(record) = record.filter(|record| record.replaced.is_some())
            && let Some(arrived) = self
                .doubts
                .named(&record.name)
                .map(|doubt| doubt.arrived)
                .min()
        {
            record.unfind(arrived);
        }
    }

    /// Brings the record in step with the row, unless it is the row that is wrong.
    pub fn reconcile(&mut self, row: &Row, now: Timestamp) -> Drift {
        let known = self.record(row).is_some();
        let name = row.name();
        if self.open(row, now).name == name {
            return Drift::None;
        }
        // With no record to go by, an agent's doubt may only have repeated a person's name.
        let landed: Vec<Doubt> = self
            .doubts
            .named(name)
            .filter(|doubt| known || !doubt.is_automatic())
            .copied()
            .collect();
        let record = self.open(row, now);
        let best = landed
            .into_iter()
            .max_by_key(|doubt| (record.allows(doubt), !doubt.is_automatic(), doubt.arrived));
        match best {
            Some(doubt) if record.allows(&doubt) => {
                record.apply(doubt.edit.author, name, doubt.arrived);
                Drift::Adopted
            }
            Some(doubt) => Drift::Late(doubt),
            None => {
                let drift = if record.name.is_empty() {
                    Drift::Found
                } else {
                    Drift::Unseen
                };
                record.find(name, now);
                drift
            }
        }
    }

    /// Moves the revision on if a write in doubt has used it: that write may have landed, and been
    /// overwritten, without anyone seeing it.
    pub fn spend_authorization_in_doubt(&mut self, row: &Row, now: Timestamp) {
        if self.doubts.is_empty() {
            return;
        }
        let asked = Author::Automatic(Replacing::exactly(self.open(row, now)));
        if self
            .doubts
            .iter()
            .any(|doubt| doubt.edit.author == asked && !doubt.repair)
        {
            self.open(row, now).revision += 1;
        }
    }

    /// Records a write that the API acknowledged, while its sender held the lease.
    pub fn apply(&mut self, row: &Row, author: Author, name: &str, at: Timestamp) {
        let in_doubt = !self.doubts.is_empty();
        let record = self.open(row, at);
        // An authorized doubt may have landed unnoticed, so its pair must not fit again.
        if in_doubt && !author.is_automatic() && record.name == name {
            record.revision += 1;
        }
        record.apply(author, name, at);
    }

    /// Whether a later person's write is on record.
    pub fn outranks(&self, claim: &Claim) -> bool {
        self.record(&claim.row)
            .is_some_and(|record| record.person_at > claim.arrived)
    }

    /// Whether the claim, or a later person's write, is on record.
    pub fn knows(&self, claim: &Claim) -> bool {
        self.records
            .get(&claim.row.project)
            .is_some_and(|record| record.person_at >= claim.arrived)
    }

    /// Records a claim that the ledger missed or forgot, unless a person has written since.
    ///
    /// Returns the names that it displaces as doubts older than itself. Reconciling a row that has
    /// one of them then puts the claim's name back, whoever does it and however much later.
    pub fn restore(&mut self, claim: &Claim, seen: Option<&Row>, now: Timestamp) -> Vec<Doubt> {
        let mut displaced = Vec::new();
        if seen.is_some_and(|row| row.id != claim.row.id) {
            return Vec::new();
        }
        if !self.knows(claim) {
            let record = self.open(&claim.row, now);
            // After a loss, a protected name that was found may be a later person's.
            let was_found = record.person_at == Timestamp::default() || record.replaced.is_some();
            if !(claim.proven && record.is_protected() && was_found) {
                displaced.push(record.name.clone());
            }
            record.apply(claim.author, claim.row.name(), claim.arrived);
            record.outrun_revisions(now);
        }
        let stands =
            |record: &Record| record.person_at == claim.arrived && record.name == claim.row.name();
        if !claim.proven && self.record(&claim.row).is_some_and(stands) {
            displaced.extend(seen.map(|row| row.name().to_owned()));
        }
        displaced.dedup();
        displaced.retain(|name| name != claim.row.name());
        // If the claim proves to be the auto-title, what it displaced must not pass for a person's.
        let author = if claim.author == Author::Browser {
            Author::UNASKED
        } else {
            Author::Person
        };
        let as_doubt = |name: &String| {
            Doubt::repair(name, author, claim.arrived.just_before(), claim.arrived.0)
        };
        displaced.iter().map(as_doubt).collect()
    }

    /// A time for a new write that is after every write on record, whatever the replicas' clocks say.
    pub fn next_arrival(&self, now: Timestamp) -> Timestamp {
        let recorded = self.records.values().map(|record| record.person_at);
        let in_doubt = self.doubts.iter().map(|doubt| doubt.arrived);
        recorded
            .chain(in_doubt)
            .map(Timestamp::just_after)
            .fold(now, Timestamp::max)
    }

    /// Ends the doubts that are past their time, now that a row has been reconciled with them.
    ///
    /// A doubt may be about another project's row, so for a while each name at stake has a say.
    pub fn expire_doubts(&mut self, now: Timestamp) {
        let at_stake = self.records.values().filter(|record| record.is_protected());
        let last_looks = at_stake
            .map(|record| record.used_at)
            .filter(|&at| at + IDLE_LIFE > now);
        self.doubts.expire(last_looks.fold(now, Timestamp::min));
    }

    /// Drops the records that have been idle too long.
    pub fn forget_idle(&mut self, now: Timestamp) {
        self.records
            .retain(|_, record| record.expires().is_none_or(|end| end > now));
    }

    /// How long the store must keep this. `None` is for good.
    pub fn life(&self, now: Timestamp) -> Option<Duration> {
        let records = self.records.values().map(Record::expires);
        let doubts = self.doubts.iter().map(|doubt| Some(doubt.expires()));
        let at_least = now + Duration::from_secs(60);
        let end = records
            .chain(doubts)
            .try_fold(at_least, |latest, end| Some(latest.max(end?)))?;
        Some(now.until(end))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Digest, Edit, Source};
    use super::*;

    const NOW: Timestamp = Timestamp(1_800_000_000_000_000);
    const DAY: Duration = Duration::from_secs(24 * 60 * 60);

    fn row(project: &str, name: &str) -> Row {
        Row {
            id: "row".into(),
            project: project.into(),
            name: Some(name.into()),
        }
    }

    fn stale(arrived: Timestamp) -> Doubt {
        Doubt::new(
            Edit {
                name: Digest::of("Stale"),
                author: Author::UNASKED,
            },
            arrived,
            7,
        )
    }

    fn named_by_a_person() -> Ledger {
        let mut ledger = Ledger::default();
        ledger.apply(&row("a", "Mine"), Author::Person, "Mine", NOW);
        ledger
    }

    #[test]
    fn another_projects_write_does_not_expire_a_doubt() {
        let mut ledger = named_by_a_person();
        ledger.doubts.add(stale(NOW));
        let later = NOW + 2 * DAY;
        ledger.reconcile(&row("b", "Theirs"), later);
        ledger.expire_doubts(later);
        assert_eq!(
            ledger.reconcile(&row("a", "Stale"), later),
            Drift::Late(stale(NOW))
        );

        ledger.expire_doubts(later);
        assert!(ledger.doubts.is_empty());
    }

    #[test]
    fn an_unseen_change_is_taken_back_only_for_a_write_that_came_before_it() {
        for (arrived, name) in [(NOW, "Mine"), (NOW + 2 * DAY, "Stale")] {
            let mut ledger = named_by_a_person();
            assert_eq!(
                ledger.reconcile(&row("a", "Stale"), NOW + DAY),
                Drift::Unseen
            );
            ledger.doubts.add(stale(arrived));
            ledger.reconsider(&row("a", "Stale"));
            assert_eq!(
                (&*ledger.records["a"].name, ledger.records["a"].source),
                (name, Source::Person)
            );
        }
    }

    #[test]
    fn a_persons_record_is_kept_and_any_other_lasts_thirty_idle_days() {
        let mut ledger = Ledger::default();
        ledger.reconcile(&row("b", "Found"), NOW);
        assert_eq!(ledger.life(NOW), Some(30 * DAY));

        ledger.records.append(&mut named_by_a_person().records);
        assert_eq!(ledger.life(NOW), None);
        ledger.forget_idle(NOW + 30 * DAY);
        assert_eq!(ledger, named_by_a_person());
    }
}
