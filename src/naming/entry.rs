//! One write of a name.

use arcstr::ArcStr;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::name::Digest;
use super::time::Timestamp;

/// A write that the gateway sent, or a name that it found in the row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    /// Random. Two copies of a journal merge by it.
    pub(crate) id: u64,
    /// Trimmed. An empty one clears the name. Shared, so that a journal is cheap to copy.
    pub(crate) name: ArcStr,
    /// Stands for the name of an unanswered write whose name was erased, until the row shows it.
    pub(super) digest: Option<Digest>,
    /// Who wrote it, as far as the request showed.
    pub(crate) writer: Writer,
    /// What has been learned about that since.
    pub(crate) proof: Option<Proof>,
    /// For an authorized write: the entry whose name the person gave up.
    pub(crate) replaces: Option<u64>,
    /// Whether it was sent in `observe` mode, where the gateway stops nothing.
    pub(crate) observed: bool,
    /// Whether an API with its own guard would take it for a person's, and stamp the row.
    pub(crate) stamps: bool,
    /// No later than when it was sent, or than the read that found it.
    pub(crate) began: Timestamp,
    pub(crate) status: Status,
    /// The API's id of the user who wrote it.
    pub(crate) user: Option<Uuid>,
}

/// Where an entry came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Writer {
    /// A person, or a script that acts for one.
    Person,
    Agent,
    /// A browser that marked its title as automatic.
    AutoTitle,
    /// A legacy browser, which sends its auto-title just as it sends a person's rename.
    Browser {
        /// Whether the name came with exactly the length that a long message is cut to.
        full_length: bool,
    },
    /// The row had the name, and the gateway did not see it written.
    Found,
    /// The gateway put a person's name back.
    PutBack,
}

/// What the transcript, or Agenta's own guard, has shown about a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Proof {
    /// It is the title of a message.
    Title,
    /// It may be the title of a message whose text was cut away.
    CutTitle,
    /// The agent's last rename wrote it.
    Renamed,
    /// The same, as 0.2.0 stored it where it guessed that nobody had asked. The guess is ignored.
    Overwrote,
    /// It looks automatic, but a person has had control of the name.
    Disputed,
    /// The agent wrote it with an authorization.
    Asked,
    /// Nothing automatic explains it.
    Typed,
    /// Agenta's own guard says that a person controls it.
    Stamped,
}

/// How the rule treats an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Author {
    Person,
    /// An agent, an auto-title or the gateway wrote it.
    Automatic,
    /// Nothing has shown which, so it counts as a person's.
    Unproven,
}

/// What became of an entry, from the least known to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    /// Its sender is waiting for the API, and holds the lock until this time.
    InFlight(Timestamp),
    /// Its sender got a 5xx, a reset or nothing. It may land at any time.
    Unanswered,
    /// The row was seen to have its name, by this time.
    Seen(Timestamp),
    /// The API had acknowledged it by this time.
    Landed(Timestamp),
    /// It was never sent, or the API turned it down.
    Rejected,
    /// A found name that turned out to be the work of the entry with this id.
    ExplainedBy(u64),
}

impl Status {
    /// The better known of two accounts of one entry.
    fn or(self, other: Self) -> Self {
        let rank = |status| match status {
            Self::InFlight(until) => (0, Some(until)),
            Self::Unanswered => (1, None),
            Self::Seen(_) => (2, None),
            Self::Landed(_) | Self::Rejected | Self::ExplainedBy(_) => (3, None),
        };
        if rank(other) > rank(self) {
            other
        } else {
            self
        }
    }
}

impl Entry {
    /// An entry with a new id. It is dated when it gets its place in a journal.
    pub(crate) fn new(writer: Writer, name: impl Into<ArcStr>) -> Self {
        Self {
            id: fastrand::u64(..),
            name: name.into(),
            digest: None,
            writer,
            proof: None,
            replaces: None,
            observed: false,
            stamps: false,
            began: Timestamp::default(),
            status: Status::Unanswered,
            user: None,
        }
    }

    pub(crate) fn author(&self) -> Author {
        match (self.proof, self.writer) {
            (Some(Proof::Asked | Proof::Typed | Proof::Stamped), _) | (None, Writer::Person) => {
                Author::Person
            }
            (Some(Proof::Disputed), _) | (None, Writer::Browser { .. } | Writer::Found) => {
                Author::Unproven
            }
            _ => Author::Automatic,
        }
    }

    /// Whether a person wrote it, or may have.
    pub(crate) fn is_claim(&self) -> bool {
        self.author() != Author::Automatic
    }

    /// A time by which it had landed, if it has.
    pub(crate) fn landed(&self) -> Option<Timestamp> {
        match self.status {
            Status::Seen(at) | Status::Landed(at) => Some(at),
            _ => None,
        }
    }

    /// When it landed, or else when it began.
    pub(crate) fn time(&self) -> Timestamp {
        self.landed().unwrap_or(self.began)
    }

    /// Whether it may yet land.
    pub(crate) fn is_unanswered(&self) -> bool {
        matches!(self.status, Status::InFlight(_) | Status::Unanswered)
    }

    /// Whether it stands for no write. It is kept only so that an old copy cannot bring it back.
    pub(crate) fn is_void(&self) -> bool {
        matches!(self.status, Status::Rejected | Status::ExplainedBy(_))
    }

    pub(super) fn has_name(&self, name: &str) -> bool {
        match self.digest {
            Some(digest) => digest == Digest::of(name),
            None => self.name == name,
        }
    }

    /// Notes that the row had this entry's name.
    pub(super) fn see(&mut self, name: &str, by: Timestamp) {
        (self.name, self.digest) = (name.into(), None);
        self.learn(Status::Seen(by));
    }

    /// Takes in news of the write. One that the API turned down leaves no name in the store.
    pub(crate) fn learn(&mut self, status: Status) {
        self.status = self.status.or(status);
        if self.status == Status::Rejected {
            (self.name, self.digest) = (ArcStr::new(), None);
        }
    }

    /// Takes in what another copy of this entry knows.
    pub(super) fn absorb(&mut self, other: &Self) {
        if self.digest.is_some() && other.digest.is_none() {
            (self.name, self.digest) = (other.name.clone(), None);
        }
        self.learn(other.status);
        // Writes have been judged by the first proof, and a later one must not make them late.
        self.proof = self.proof.or(other.proof);
        self.replaces = self.replaces.or(other.replaces);
        self.user = self.user.or(other.user);
        self.stamps |= other.stamps;
    }
}
