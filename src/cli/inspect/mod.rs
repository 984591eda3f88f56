//! `nameguard inspect`: shows what is stored about a session.

mod entries;

use std::io::{self, Write};

use clap::Args;
use serde::Serialize;

use self::entries::ShownEntry;
use super::pasted::session_id;
use super::record::{Record, Source};
use super::sessions::Sessions;
use super::settings::StoreSettings;
use super::terminal::{Escaped, escape_json, quoted, write_table};
use crate::naming::{Journal, Session, Timestamp};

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

#[derive(Serialize)]
struct Shown<'a> {
    session_id: &'a str,
    records: Vec<Record<'a>>,
    history: Vec<ShownEntry<'a>>,
}

impl Inspect {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let (place, session_id) = (self.settings.store.place(), &*self.session_id);
        let snapshot = Sessions::attach(place)?.load(session_id).await?;
        let now = snapshot.now.into();
        let mut journals = Session::decode(&snapshot.bytes, now)?.journals;
        // Format 1's unanswered writes have a journal with no project, and are in every other too.
        let is_shared_only = journals.iter().all(|it| it.project.is_empty());
        journals.retain(|it| !it.entries.is_empty() && (is_shared_only || !it.project.is_empty()));

        let mut out = io::stdout().lock();
        if self.json {
            let shown = Shown {
                session_id,
                records: journals.iter().filter_map(Record::of).collect(),
                history: journals
                    .iter()
                    .flat_map(|it| entries::of(it, now))
                    .collect(),
            };
            writeln!(
                out,
                "{}",
                escape_json(&serde_json::to_string_pretty(&shown)?)
            )?;
        } else if journals.is_empty() {
            writeln!(out, "{place} holds nothing about session \"{session_id}\"")?;
        } else {
            writeln!(out, "session   {session_id}")?;
            for journal in &journals {
                write_journal(&mut out, journal, now)?;
            }
        }
        Ok(())
    }
}

fn write_journal(out: &mut impl Write, journal: &Journal, now: Timestamp) -> io::Result<()> {
    writeln!(out, "\nproject   {}", Escaped(&journal.project))?;
    if let Some(record) = Record::of(journal) {
        writeln!(out, "name      {}", Escaped(&quoted(record.name)))?;
        writeln!(
            out,
            "source    {}: {}",
            record.source,
            explain(record.source)
        )?;
        if let Some(previous) = record.previous_name {
            writeln!(out, "previous  {}", Escaped(&quoted(previous)))?;
        }
        writeln!(out, "revision  {}", record.revision)?;
    }
    let headings = ["ENTRY", "WHEN", "WHO", "USER", "RESULT", "WHY", "NAME"];
    let rows = entries::of(journal, now).map(|it| {
        let user = it.user_id.map_or("-".to_owned(), |id| id.to_string());
        let name = it.name.map_or("not kept".to_owned(), quoted);
        let [who, result, why] = [it.who, it.result, it.why].map(str::to_owned);
        [it.entry.to_string(), it.at, who, user, result, why, name]
    });
    write_table(out, headings, rows)
}

fn explain(source: Source) -> &'static str {
    match source {
        Source::Person => "a person chose it or asked for it, so it is protected",
        Source::Automatic => "no person chose it, so an agent may rename the session",
        Source::Replaced => "it is automatic, and protected because it replaced a person's name",
        Source::UnprovenBrowser => {
            "a browser sent it, and it is protected unless it proves to be the auto-title"
        }
        Source::UnprovenFound => {
            "the gateway did not see it written, and it is protected unless it proves automatic"
        }
    }
}
