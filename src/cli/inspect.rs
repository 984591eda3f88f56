//! `nameguard inspect`: shows what is stored about a session.

use std::io::{self, Write};

use anyhow::Context;
use clap::Args;
use serde::Serialize;

use super::settings::StoreSettings;
use super::terminal::{Escaped, EscapedJson};
use crate::naming::{Author, Doubt, Ledger, Origin, Record, Source, Timestamp};
use crate::store::Snapshot;

#[derive(Args)]
pub(super) struct Inspect {
    /// The session's id, as in the API's session_id
    session_id: String,

    /// Print JSON in place of a table
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    settings: StoreSettings,
}

impl Inspect {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let place = self.settings.store.place();
        let snapshot = place.attach()?.peek(&self.session_id).await;
        let snapshot = snapshot.with_context(|| format!("cannot read {place}"))?;
        let session = Session::new(self.session_id, &snapshot)?;
        let mut out = io::stdout().lock();
        if self.json {
            writeln!(
                out,
                "{}",
                EscapedJson(&serde_json::to_string_pretty(&session)?)
            )?;
        } else if snapshot == Snapshot::default() {
            writeln!(
                out,
                "{place} holds nothing about session \"{}\"",
                Escaped(&session.session_id)
            )?;
        } else {
            session.write_tables(&mut out)?;
        }
        Ok(())
    }
}

#[derive(Serialize)]
struct Session {
    session_id: String,
    records: Vec<ShownRecord>,
    lease: Lease,
    doubts: Vec<ShownDoubt>,
}

#[derive(Serialize)]
struct ShownRecord {
    project_id: String,
    row_id: String,
    name: String,
    source: &'static str,
    revision: u64,
    person_at: Option<String>,
    used_at: String,
}

#[derive(Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
enum Lease {
    Free,
    Held { remaining_ms: u128 },
    Overdue,
}

#[derive(Serialize)]
struct ShownDoubt {
    author: &'static str,
    arrived_at: String,
    expires_at: String,
    /// Still a note on the lease: in flight, or its sender has stalled or died.
    on_lease: bool,
}

impl Session {
    fn new(session_id: String, snapshot: &Snapshot) -> anyhow::Result<Self> {
        let ledger = Ledger::decode(&snapshot.ledger)?;
        let mut doubts: Vec<_> = ledger
            .doubts
            .iter()
            .map(|it| ShownDoubt::new(it, false))
            .collect();
        for note in snapshot.notes.iter().filter(|note| !note.is_empty()) {
            doubts.push(ShownDoubt::new(&Doubt::decode(note)?, true));
        }
        Ok(Self {
            session_id,
            records: ledger.records.into_iter().map(ShownRecord::new).collect(),
            lease: match snapshot.lease {
                None => Lease::Free,
                Some(left) if left.is_zero() => Lease::Overdue,
                Some(left) => Lease::Held {
                    remaining_ms: left.as_millis(),
                },
            },
            doubts,
        })
    }

    fn write_tables(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "session  {}", Escaped(&self.session_id))?;
        match self.lease {
            Lease::Free => writeln!(out, "lease    free")?,
            Lease::Held { remaining_ms } => {
                writeln!(out, "lease    held for {remaining_ms} ms more")?
            }
            Lease::Overdue => writeln!(out, "lease    overdue; the next write takes it over")?,
        }
        writeln!(out, "doubts   {}", self.doubts.len())?;

        let records = self.records.iter().map(|record| {
            let (revision, name) = (record.revision.to_string(), format!("\"{}\"", record.name));
            [
                record.project_id.clone(),
                record.source.into(),
                revision,
                record.used_at.clone(),
                name,
            ]
        });
        write_table(
            out,
            ["PROJECT", "SOURCE", "REVISION", "LAST USED", "NAME"],
            records,
        )?;

        let doubts = self.doubts.iter().map(|doubt| {
            let place = if doubt.on_lease { "lease" } else { "record" };
            [doubt.author, &doubt.arrived_at, &doubt.expires_at, place].map(str::to_owned)
        });
        write_table(out, ["DOUBT", "ARRIVED", "EXPIRES", "KEPT WITH"], doubts)
    }
}

impl ShownRecord {
    fn new((project_id, record): (String, Record)) -> Self {
        Self {
            project_id,
            row_id: record.row,
            name: record.name,
            source: match record.source {
                Source::Person => "person",
                Source::Automatic => "automatic",
                Source::Unproven(Origin::Browser) => "unproven-browser",
                Source::Unproven(Origin::Found) => "unproven-found",
            },
            revision: record.revision,
            person_at: (record.person_at != Timestamp::default()).then(|| utc(record.person_at)),
            used_at: utc(record.used_at),
        }
    }
}

impl ShownDoubt {
    fn new(doubt: &Doubt, on_lease: bool) -> Self {
        Self {
            author: match doubt.edit.author {
                Author::Person => "person",
                Author::Browser => "browser",
                Author::Automatic(_) => "automatic",
            },
            arrived_at: utc(doubt.arrived),
            expires_at: utc(doubt.expires()),
            on_lease,
        }
    }
}

fn utc(time: Timestamp) -> String {
    let time = jiff::Timestamp::from_microsecond(time.0.cast_signed());
    format!("{:.0}", time.unwrap_or(jiff::Timestamp::MAX))
}

/// Writes nothing for no rows. The last column is not padded, so it can hold text of any width.
fn write_table<const N: usize>(
    out: &mut impl Write,
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut lines = vec![headings.map(str::to_owned)];
    lines.extend(rows.map(|row| row.map(|cell| Escaped(&cell).to_string())));
    if lines.len() == 1 {
        return Ok(());
    }
    let widths: [usize; N] = std::array::from_fn(|column| {
        lines
            .iter()
            .map(|line| line[column].len())
            .fold(0, usize::max)
    });
    writeln!(out)?;
    for line in &lines {
        for (cell, width) in line.iter().zip(widths).take(N - 1) {
            write!(out, "{cell}{}  ", " ".repeat(width - cell.len()))?;
        }
        writeln!(out, "{}", line[N - 1])?;
    }
    Ok(())
}
