//! A session's name in one project, as `inspect`, `list` and `audit` show it.

use std::fmt;

use clap::ValueEnum;
use serde::Serialize;

use crate::naming::{Author, Journal, Timestamp, Writer};

#[derive(Serialize)]
pub(super) struct Record<'a> {
    pub(super) project_id: &'a str,
    pub(super) row_id: &'a str,
    pub(super) name: &'a str,
    pub(super) source: Source,
    /// The name that this one replaced. For the source `replaced`, it is the person's.
    pub(super) previous_name: Option<&'a str>,
    pub(super) revision: u64,
    pub(super) person_at: Option<String>,
    pub(super) used_at: String,
}

/// Whose name it is. All but `automatic` are protected.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Source {
    /// A person chose it, or asked for it
    Person,
    /// It is an agent's or an auto-title, or is empty
    Automatic,
    /// It is automatic, and has replaced a person's name
    Replaced,
    /// A legacy browser sent it, so it may be the auto-title
    UnprovenBrowser,
    /// The gateway did not see it written
    UnprovenFound,
}

impl<'a> Record<'a> {
    /// `None` if no name is known to have reached the row.
    pub(super) fn of(journal: &'a Journal) -> Option<Self> {
        let rightful = journal.rightful();
        let entry = rightful.entry?;
        let source = match entry.writer {
            _ if !rightful.is_protected() => Source::Automatic,
            _ if rightful.is_certain() => Source::Person,
            _ if rightful.replaced().is_some() => Source::Replaced,
            Writer::Browser { .. } => Source::UnprovenBrowser,
            _ => Source::UnprovenFound,
        };
        let mut entries = journal.entries.iter();
        let persons =
            entries.rfind(|it| it.author() == Author::Person && it.writer != Writer::Found);
        let earlier = journal
            .entries
            .iter()
            .rev()
            .skip_while(|it| it.id != entry.id);
        let mut earlier = earlier.filter(|it| it.landed().is_some() && it.name != entry.name);
        Some(Self {
            project_id: &journal.project,
            row_id: &journal.row,
            name: &entry.name,
            source,
            previous_name: rightful.replaced().or(earlier.next()).map(|it| &*it.name),
            revision: journal.revision,
            person_at: persons.map(|entry| utc(entry.began)),
            used_at: utc(journal.latest()),
        })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.to_possible_value().unwrap_or_default().get_name())
    }
}

pub(super) fn utc(time: Timestamp) -> String {
    let time = jiff::Timestamp::from_microsecond(time.0.cast_signed());
    format!("{:.0}", time.unwrap_or(jiff::Timestamp::MAX))
}
