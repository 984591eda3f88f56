//! `nameguard inspect`: shows what is stored about a session.

mod history;

use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, Write};

use clap::Args;
use serde::Serialize;

use self::history::Event;
use super::pasted::session_id;
use super::record::{Record, utc};
use super::sessions::Sessions;
use super::settings::StoreSettings;
use super::terminal::{Escaped, escape_json, quoted, write_table};
use crate::naming::{Answer, Author, Entry, Journal, Session, Timestamp};

#[derive(Args)]
pub(super) struct Inspect {
    /// The session's id, as in the API's session_id
    #[arg(value_parser = session_id)]
    session_id: String,

    /// Print JSON in place of tables
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    settings: StoreSettings,
}

impl Inspect {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let place = self.settings.store.place();
        let snapshot = Sessions::attach(place)?.load(&self.session_id).await?;
        let now = snapshot.now.into();
        let journals = Session::decode(&snapshot.bytes, now)?.journals;
        let shown = Shown::new(&self.session_id, &journals, now);
        let mut out = io::stdout().lock();
        if self.json {
            let json = serde_json::to_string_pretty(&shown)?;
            writeln!(out, "{}", escape_json(&json))?;
        } else if journals.iter().all(|it| it.entries.is_empty()) {
            let session = &self.session_id;
            writeln!(out, "{place} holds nothing about session \"{session}\"")?;
        } else {
            shown.write_tables(&mut out)?;
        }
        Ok(())
    }
}

/// Scripts read this output, so the lock is still its `lease` and unanswered writes its `doubts`.
#[derive(Serialize)]
struct Shown<'a> {
    session_id: &'a str,
    records: Vec<Record<'a>>,
    lease: Lock,
    doubts: Vec<Unanswered>,
    history: Vec<Event<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
enum Lock {
    Free,
    Held { remaining_ms: u128 },
    Overdue,
}

#[derive(Serialize)]
struct Unanswered {
    author: &'static str,
    arrived_at: String,
    expires_at: String,
    /// In flight, or its sender has stalled or died.
    on_lease: bool,
}

impl<'a> Shown<'a> {
    fn new(session_id: &'a str, journals: &'a [Journal], now: Timestamp) -> Self {
        let holders = journals.iter().filter_map(|it| it.lock_holder(now));
        let mut last_entries = journals.iter().filter_map(|it| it.entries.last());
        let lease = match holders.filter_map(awaited_until).max() {
            Some(until) => Lock::Held {
                remaining_ms: now.until(until).as_millis(),
            },
            None if last_entries.any(|entry| awaited_until(entry).is_some()) => Lock::Overdue,
            None => Lock::Free,
        };
        // The projects share the unanswered writes that the release before left.
        let mut met = HashSet::new();
        let unanswered = journals.iter().flat_map(Journal::unanswered);
        let unanswered = unanswered.filter(|entry| met.insert(entry.id));
        let projects = journals.iter().filter(|it| !it.project.is_empty());
        Self {
            session_id,
            records: journals.iter().filter_map(Record::of).collect(),
            lease,
            doubts: unanswered.map(Unanswered::new).collect(),
            history: projects.flat_map(|it| history::of(it, now)).collect(),
        }
    }

    fn write_tables(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "session  {}", self.session_id)?;
        let lock = match self.lease {
            Lock::Free => "free",
            Lock::Held { remaining_ms } => &format!("held for {remaining_ms} ms more"),
            Lock::Overdue => "overdue; the next write takes it over",
        };
        writeln!(out, "lease    {lock}\ndoubts   {}", self.doubts.len())?;

        let headings = ["PROJECT", "SOURCE", "REVISION", "LAST USED", "NAME"];
        let records = self.records.iter().map(|it| {
            let name = quoted(it.name);
            cells([&it.project_id, &it.source, &it.revision, &it.used_at, &name])
        });
        write_table(out, "", headings, records)?;

        let headings = ["DOUBT", "ARRIVED", "EXPIRES", "KEPT WITH"];
        let doubts = self.doubts.iter().map(|it| {
            let place = if it.on_lease { "lease" } else { "record" };
            cells([&it.author, &it.arrived_at, &it.expires_at, &place])
        });
        write_table(out, "", headings, doubts)?;

        let headings = ["ENTRY", "WHEN", "WHO", "USER", "RESULT", "WHY", "NAME"];
        for events in self.history.chunk_by(|a, b| a.project_id == b.project_id) {
            let title = format!("history in project {}\n", Escaped(events[0].project_id));
            let rows = events.iter().map(|it| {
                let user = it.user_id.map_or("-".to_owned(), |id| id.to_string());
                let name = it.name.map_or("not kept".to_owned(), quoted);
                cells([
                    &it.entry, &it.at, &it.who, &user, &it.result, &it.why, &name,
                ])
            });
            write_table(out, &title, headings, rows)?;
        }
        Ok(())
    }
}

fn cells<const N: usize>(row: [&dyn Display; N]) -> [String; N] {
    row.map(ToString::to_string)
}

impl Unanswered {
    fn new(entry: &Entry) -> Self {
        Self {
            author: match entry.author() {
                Author::Person => "person",
                Author::Unproven => "browser",
                Author::Automatic => "automatic",
            },
            arrived_at: utc(entry.began),
            expires_at: utc(entry.expires()),
            on_lease: awaited_until(entry).is_some(),
        }
    }
}

fn awaited_until(entry: &Entry) -> Option<Timestamp> {
    match entry.answer {
        Answer::Awaited(until) => Some(until),
        _ => None,
    }
}
