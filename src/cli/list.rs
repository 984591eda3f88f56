//! `nameguard list`: the sessions in the store.

use std::io::{self, BufWriter, Write};

use clap::Args;
use serde::Serialize;

use super::pasted::project_id;
use super::progress::Progress;
use super::record::{Record, Source};
use super::sessions::{Sessions, Stored};
use super::settings::StoreSettings;
use super::terminal::{Escaped, quoted, write_json_line};

#[derive(Args)]
pub(super) struct List {
    /// List only this project's sessions
    #[arg(long, value_name = "ID", value_parser = project_id)]
    project: Option<String>,

    /// List only names from these sources, separated by commas
    #[arg(long, value_enum, ignore_case = true, value_delimiter = ',')]
    source: Vec<Source>,

    /// List only protected names, which are those of every source but automatic
    #[arg(long, conflicts_with = "source")]
    protected: bool,

    /// Print a line of JSON for each session in place of a table
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    settings: StoreSettings,
}

#[derive(Serialize)]
struct Line<'a> {
    session_id: &'a str,
    #[serde(flatten)]
    record: Record<'a>,
}

impl List {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let sessions = Sessions::attach(self.settings.store.place())?;
        let progress = Progress::beside_output();
        self.write(&sessions, &progress).await?;
        progress.finish("list")
    }

    async fn write(&self, sessions: &Sessions<'_>, progress: &Progress) -> io::Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        if !self.json {
            write_row(&mut out, ["PROJECT", "SESSION", "SOURCE", "NAME"])?;
        }
        let write = |Stored { id, session, .. }| {
            let records = session.journals.iter().filter_map(Record::of);
            records.filter(|it| self.wants(it)).try_for_each(|record| {
                if self.json {
                    let session_id = &id;
                    return write_json_line(&mut out, &Line { session_id, record });
                }
                let (source, name) = (record.source.to_string(), quoted(record.name));
                write_row(&mut out, [record.project_id, &id, &source, &name])
            })
        };
        sessions.write_each(progress, write).await?;
        out.flush()
    }

    fn wants(&self, record: &Record<'_>) -> bool {
        (self.project.iter()).all(|id| id == record.project_id)
            && (self.source.is_empty() || self.source.contains(&record.source))
            && !(self.protected && record.source == Source::Automatic)
    }
}

/// The widths are fixed, as the rows are streamed.
fn write_row(out: &mut impl Write, cells: [&str; 4]) -> io::Result<()> {
    let [project, session, source, name] = cells.map(Escaped);
    writeln!(out, "{project:36}  {session:36}  {source:16}  {name}")
}
