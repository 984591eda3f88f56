//! Reads format 1, which kept a record for each project and doubts that the projects shared.
//!
//! ```text
//! session = lease* ledger?                                      newest lease first
//! lease   = '1' 'L' token:8 life:4 since:6 term:4 length:4 note
//! ledger  = '1' 'D' life:4 '1' postcard(Ledger)
//! note    = '1' postcard(Doubt), or nothing
//! ```

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Buf;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::entry::{Entry, Status, Writer};
use super::journal::Journal;
use super::name::Digest;
use super::time::Timestamp;
use super::title::TITLE_LENGTH;

#[derive(Default, Deserialize)]
struct Ledger {
    records: BTreeMap<String, Record>,
    doubts: Vec<Doubt>,
}

#[derive(Default, Deserialize)]
struct Record {
    row: String,
    name: String,
    source: Source,
    revision: u64,
    person_at: Timestamp,
    used_at: Timestamp,
    /// The protected name that this one replaced unseen, and when that was noticed.
    replaced: Option<(String, Source, Timestamp)>,
}

#[derive(Clone, Copy, Default, Deserialize)]
enum Source {
    Person,
    #[default]
    Automatic,
    /// Whether it was found, rather than written by a legacy browser.
    Unproven(bool),
}

/// A write with no answer.
#[derive(Deserialize)]
struct Doubt {
    name: Digest,
    author: DoubtAuthor,
    arrived: Timestamp,
    _sender: Option<u64>,
    is_repair: bool,
    /// When the lease that it was a note on runs out.
    #[serde(skip)]
    locked_until: Option<Timestamp>,
}

#[derive(Deserialize)]
enum DoubtAuthor {
    Person,
    Browser,
    /// With the name and revision that it was authorized to replace.
    Automatic(Option<Digest>, Option<u64>),
}

/// Every gateway gives an entry the same id, and another once an older release has replaced it.
fn id_of(name: Digest, writer: Writer, time: Timestamp) -> u64 {
    let [a, b, c, d, ..] = Digest::of(&format!("{:?} {writer:?} {}", name.0, time.0)).0;
    u32::from_le_bytes([a, b, c, d]).into()
}

impl Entry {
    /// Whether it comes from format 1, whose ids are shorter than random ones.
    pub(super) fn is_migrated(&self) -> bool {
        u32::try_from(self.id).is_ok()
    }
}

/// `None` if the bytes are damaged.
pub(super) fn migrate(bytes: &[u8], now: Timestamp) -> Option<Vec<Journal>> {
    let Ledger {
        mut records,
        doubts,
    } = read(bytes)?;
    // These times are from the gateways' own clocks, and must not run ahead of the store's.
    let times = records.values().map(|it| it.used_at.max(it.person_at));
    let latest = times.chain(doubts.iter().map(|it| it.arrived)).max();
    let ahead = now.until(latest.unwrap_or_default());

    if !doubts.is_empty() {
        records.insert(String::new(), Record::default());
    }
    let journals = records.into_iter().map(|(project, record)| {
        let mut journal = record.to_journal(project, ahead);
        let record_id = journal.entries.last().map(|entry| entry.id);
        let entries = doubts
            .iter()
            .map(|it| it.to_entry(&record, record_id, ahead));
        let entries: Vec<_> = entries.collect();
        let is_spent = entries.iter().any(|entry| entry.replaces.is_some());
        journal.add(entries, None, now);
        journal.revision = record.revision + u64::from(is_spent);
        journal
    });
    Some(journals.collect())
}

fn read(mut bytes: &[u8]) -> Option<Ledger> {
    let mut notes = Vec::new();
    while let Some(lease) = bytes.strip_prefix(b"1L") {
        let (head, rest) = lease.split_at_checked(26)?;
        let mut head = &head[12..];
        let ends = head.get_uint_le(6) + u64::from(head.get_u32_le());
        let (note, rest) = rest.split_at_checked(head.get_u32_le() as usize)?;
        if !note.is_empty() {
            let locked_until = Some(Timestamp::default() + Duration::from_millis(ends));
            notes.push(Doubt {
                locked_until,
                ..decode(note)?
            });
        }
        bytes = rest;
    }
    let mut ledger: Ledger = match bytes {
        [] => Ledger::default(),
        _ => decode(bytes.strip_prefix(b"1D")?.get(4..)?)?,
    };
    ledger.doubts.extend(notes.into_iter().rev());
    Some(ledger)
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes.strip_prefix(b"1")?).ok()
}

impl Record {
    fn to_journal(&self, project: String, ahead: Duration) -> Journal {
        let entry = |name: &str, source, began: Timestamp, seen: Timestamp| {
            let writer = match source {
                Source::Automatic if !name.is_empty() => Writer::Agent,
                // Only a person could clear a person's name.
                Source::Person | Source::Automatic => Writer::Person,
                Source::Unproven(false) => browser(name.chars().count() == TITLE_LENGTH),
                Source::Unproven(true) => Writer::Found,
            };
            Entry {
                id: id_of(Digest::of(name), writer, began),
                stamps: matches!(writer, Writer::Person | Writer::Browser { .. }),
                began: (began - ahead).just_after(),
                status: Status::Landed((seen.max(began) - ahead).just_after()),
                ..Entry::new(writer, name)
            }
        };
        let (name, began, used) = (&self.name, self.person_at, self.used_at);
        let entries = match &self.replaced {
            Some((older, source, noticed)) => vec![
                entry(older, *source, began, began),
                entry(name, Source::Unproven(true), *noticed, used),
            ],
            None if name.is_empty() && self.revision == 0 => Vec::new(),
            None => vec![entry(name, self.source, began, used)],
        };
        Journal {
            project: project.into(),
            row: self.row.as_str().into(),
            entries,
            ..Journal::default()
        }
    }
}

impl Doubt {
    fn to_entry(&self, record: &Record, record_id: Option<u64>, ahead: Duration) -> Entry {
        let pair = (Some(Digest::of(&record.name)), Some(record.revision));
        let (writer, is_authorized) = match self.author {
            _ if self.is_repair => (Writer::PutBack, false),
            DoubtAuthor::Person => (Writer::Person, false),
            DoubtAuthor::Browser => (browser(false), false),
            DoubtAuthor::Automatic(name, revision) => (Writer::Agent, (name, revision) == pair),
        };
        Entry {
            id: id_of(self.name, writer, self.arrived),
            digest: Some(self.name),
            replaces: record_id.filter(|_| is_authorized),
            stamps: writer != Writer::Agent,
            began: (self.arrived - ahead).just_after(),
            status: self
                .locked_until
                .map_or(Status::Unanswered, Status::InFlight),
            ..Entry::new(writer, "")
        }
    }
}

fn browser(full_length: bool) -> Writer {
    Writer::Browser { full_length }
}
