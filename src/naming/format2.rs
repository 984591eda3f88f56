//! How format 2 stores an entry.
//!
//! Postcard has no field names, so any change to a stored type needs a new version.

use arcstr::ArcStr;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;

use super::entry::{Entry, Proof, Status, Writer};
use super::name::Digest;
use super::time::Timestamp;

#[derive(Serialize, Deserialize)]
struct StoredEntry<Name> {
    id: u64,
    name: Name,
    digest: Option<Digest>,
    writer: Writer,
    proof: Option<Proof>,
    /// The format has one place for `Entry::replaces` and for the id in `Status::ExplainedBy`. No
    /// entry has both.
    link: Option<u64>,
    observed: bool,
    stamps: bool,
    began: Timestamp,
    status: StoredStatus,
    user: Option<Uuid>,
}

#[derive(Serialize, Deserialize)]
enum StoredStatus {
    InFlight(Timestamp),
    Unanswered,
    Seen(Timestamp),
    Landed(Timestamp),
    Void,
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (status, link) = match self.status {
            Status::InFlight(until) => (StoredStatus::InFlight(until), self.replaces),
            Status::Unanswered => (StoredStatus::Unanswered, self.replaces),
            Status::Seen(at) => (StoredStatus::Seen(at), self.replaces),
            Status::Landed(at) => (StoredStatus::Landed(at), self.replaces),
            Status::Rejected => (StoredStatus::Void, self.replaces),
            Status::ExplainedBy(id) => (StoredStatus::Void, Some(id)),
        };
        let stored = StoredEntry {
            id: self.id,
            name: &*self.name,
            digest: self.digest,
            writer: self.writer,
            proof: self.proof,
            link,
            observed: self.observed,
            stamps: self.stamps,
            began: self.began,
            status,
            user: self.user,
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = StoredEntry::<ArcStr>::deserialize(deserializer)?;
        let (status, replaces) = match (stored.status, stored.link) {
            (StoredStatus::InFlight(until), link) => (Status::InFlight(until), link),
            (StoredStatus::Unanswered, link) => (Status::Unanswered, link),
            (StoredStatus::Seen(at), link) => (Status::Seen(at), link),
            (StoredStatus::Landed(at), link) => (Status::Landed(at), link),
            (StoredStatus::Void, Some(id)) if stored.writer == Writer::Found => {
                (Status::ExplainedBy(id), None)
            }
            (StoredStatus::Void, link) => (Status::Rejected, link),
        };
        Ok(Self {
            id: stored.id,
            name: stored.name,
            digest: stored.digest,
            writer: stored.writer,
            proof: stored.proof,
            replaces,
            observed: stored.observed,
            stamps: stored.stamps,
            began: stored.began,
            status,
            user: stored.user,
        })
    }
}
