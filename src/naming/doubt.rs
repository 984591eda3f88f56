use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Author, Digest, Edit, Record, Replacing, Timestamp};

/// How many doubts of each [`Kind`] a session may have.
const LIMIT: usize = 32;

const AUTOMATIC_LIFE: Duration = Duration::from_secs(24 * 60 * 60);
const PERSONS_LIFE: Duration = Duration::from_secs(2 * 60);

/// A write that was possibly sent and has no answer, so it may land at any time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doubt {
    /// What was written.
    pub edit: Edit,
    /// When it reached the gateway.
    pub arrived: Timestamp,
    /// The write that may end the doubt. `None` once two writes share it.
    pub sender: Option<u64>,
    /// Whether it comes of the gateway's own repairs, which no caller can crowd out.
    pub repair: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Automatic,
    Persons,
    Repair,
}

impl Doubt {
    /// A caller's write.
    pub fn new(edit: Edit, arrived: Timestamp, sender: u64) -> Self {
        Self {
            edit,
            arrived,
            sender: Some(sender),
            repair: false,
        }
    }

    /// The write that puts the recorded name back. Landing late, it is no better than an agent's.
    pub fn undo(record: &Record, now: Timestamp, sender: u64) -> Self {
        Self::repair(
            &record.name,
            Author::Automatic(Replacing::exactly(record)),
            now,
            sender,
        )
    }

    pub(super) fn repair(name: &str, author: Author, arrived: Timestamp, sender: u64) -> Self {
        let edit = Edit {
            name: Digest::of(name),
            author,
        };
        Self {
            repair: true,
            ..Self::new(edit, arrived, sender)
        }
    }

    /// When the doubt may end even without an answer.
    pub fn expires(&self) -> Timestamp {
        self.arrived
            + if self.is_automatic() {
                AUTOMATIC_LIFE
            } else {
                PERSONS_LIFE
            }
    }

    pub(super) fn is_automatic(&self) -> bool {
        self.edit.author.is_automatic()
    }

    fn kind(&self) -> Kind {
        match (self.repair, self.is_automatic()) {
            (true, _) => Kind::Repair,
            (false, true) => Kind::Automatic,
            (false, false) => Kind::Persons,
        }
    }
}

/// A session's doubts: one for each distinct edit, and a bounded number of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doubts(Vec<Doubt>);

impl Doubts {
    /// Whether nothing is in doubt.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each doubt, in the order they were added.
    pub fn iter(&self) -> impl Iterator<Item = &Doubt> {
        self.0.iter()
    }

    /// The doubts that would explain a row with this name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Doubt> {
        let name = Digest::of(name);
        self.iter().filter(move |doubt| doubt.edit.name == name)
    }

    /// Whether there is no room for another automatic write, which must then not be sent.
    pub fn is_full(&self) -> bool {
        self.of_kind(Kind::Automatic).count() >= LIMIT
    }

    /// Adds a doubt. Adding it again changes nothing.
    pub fn add(&mut self, doubt: Doubt) {
        let kind = doubt.kind();
        if let Some(twin) = self
            .0
            .iter_mut()
            .find(|twin| (twin.edit, twin.kind()) == (doubt.edit, kind))
        {
            twin.arrived = twin.arrived.max(doubt.arrived);
            twin.sender = twin.sender.filter(|_| twin.sender == doubt.sender);
            return;
        }
        if kind == Kind::Automatic && self.is_full() {
            // Its sender found the doubts full too, and did not send it.
            return;
        }
        self.0.push(doubt);
        if self.of_kind(kind).count() > LIMIT {
            let oldest = self
                .of_kind(kind)
                .min_by_key(|doubt| doubt.arrived)
                .copied();
            self.0.retain(|doubt| Some(*doubt) != oldest);
        }
    }

    /// Ends the doubts that only this sender raised.
    pub fn end(&mut self, sender: Option<u64>) {
        self.0
            .retain(|doubt| doubt.sender.is_none() || doubt.sender != sender);
    }

    /// Ends the doubts that were past their time when the row was reconciled with them.
    pub(super) fn expire(&mut self, reconciled: Timestamp) {
        self.0.retain(|doubt| doubt.expires() > reconciled);
    }

    /// Takes a browser's doubts about this name for its auto-title.
    pub fn blame_auto_title(&mut self, title: &str) {
        let suspect = Edit {
            name: Digest::of(title),
            author: Author::Browser,
        };
        for doubt in self.0.iter_mut().filter(|doubt| doubt.edit == suspect) {
            doubt.edit.author = Author::UNASKED;
        }
    }

    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Doubt> {
        self.iter().filter(move |doubt| doubt.kind() == kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn doubt(author: Author, name: &str, sender: u64) -> Doubt {
        Doubt::new(
            Edit {
                name: Digest::of(name),
                author,
            },
            Timestamp(sender),
            sender,
        )
    }

    fn flood(author: Author) -> Doubts {
        let mut doubts = Doubts::default();
        (0..100).for_each(|n| doubts.add(doubt(author, &n.to_string(), n)));
        doubts
    }

    #[test]
    fn a_shared_doubt_keeps_the_later_time_and_neither_sender_ends_it() {
        let mut doubts = Doubts::default();
        doubts.add(doubt(Author::Person, "A", 2));
        doubts.add(doubt(Author::Person, "A", 1));
        [Some(1), Some(2), None]
            .into_iter()
            .for_each(|sender| doubts.end(sender));
        assert_eq!(
            doubts.iter().map(|doubt| doubt.arrived).collect::<Vec<_>>(),
            [Timestamp(2)]
        );
    }

    #[test]
    fn a_flood_of_persons_drops_the_oldest() {
        let kept: Vec<_> = flood(Author::Person)
            .iter()
            .map(|doubt| doubt.arrived.0)
            .collect();
        assert_eq!(kept, (68..100).collect::<Vec<_>>());
    }

    #[test]
    fn a_flood_of_agents_displaces_nothing_and_leaves_room_for_an_undo() {
        let mut doubts = flood(Author::UNASKED);
        assert!(doubts.is_full());
        assert_eq!(doubts.named("0").count(), 1);

        let record = Record {
            name: "Mine".into(),
            ..Record::default()
        };
        doubts.add(Doubt::undo(&record, Timestamp(200), 200));
        assert_eq!(
            (doubts.named("Mine").count(), doubts.iter().count()),
            (1, LIMIT + 1)
        );
    }

    #[test]
    fn writes_dressed_as_undos_displace_nothing() {
        let mut doubts = Doubts::default();
        doubts.add(doubt(Author::UNASKED, "Stale", 0));
        for n in 1..100 {
            let record = Record {
                name: n.to_string(),
                ..Record::default()
            };
            doubts.add(Doubt::new(
                Doubt::undo(&record, Timestamp(n), n).edit,
                Timestamp(n),
                n,
            ));
        }
        assert_eq!(doubts.named("Stale").count(), 1);
    }

    #[test]
    fn a_persons_doubt_expires_long_before_an_agents() {
        let mut doubts = Doubts::default();
        doubts.add(doubt(Author::Person, "Person", 0));
        doubts.add(doubt(Author::UNASKED, "Agent", 0));
        doubts.expire(Timestamp(0) + PERSONS_LIFE);
        assert_eq!(
            (
                doubts.named("Person").count(),
                doubts.named("Agent").count()
            ),
            (0, 1)
        );
        doubts.expire(Timestamp(0) + AUTOMATIC_LIFE);
        assert!(doubts.is_empty());
    }
}
