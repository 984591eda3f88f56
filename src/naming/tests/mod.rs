//! Journals, told as stories.

mod copies;
mod journal;
mod provenance;
#[cfg(feature = "cli")]
mod replaced;
mod stored;
mod trimming;

use std::time::Duration;

use super::{Entry, Finding, Journal, Row, Status, Timestamp, Writer};

const START: Timestamp = Timestamp(1_800_000_000_000_000);
const BROWSER: Writer = Writer::Browser { full_length: false };

type Steps = fn(&mut Story);

fn row(name: &str) -> Row {
    Row {
        id: "row".into(),
        project: "project".into(),
        name: Some(name.into()),
        user: None,
    }
}

/// One session, where each step takes a millisecond.
#[derive(Clone)]
struct Story {
    journal: Journal,
    now: Timestamp,
}

impl Story {
    fn new() -> Self {
        let journal = Journal::default();
        Self {
            journal,
            now: START,
        }
    }

    fn tick(&mut self) -> Timestamp {
        self.now = self.now + Duration::from_millis(1);
        self.now
    }

    fn send(&mut self, writer: Writer, name: &str) -> Entry {
        self.admit(Entry::new(writer, name))
    }

    fn admit(&mut self, mut entry: Entry) -> Entry {
        entry.began = self.tick();
        self.journal.admit(entry.clone());
        entry
    }

    fn acknowledge(&mut self, mut entry: Entry) -> u64 {
        entry.status = Status::Landed(self.tick());
        self.journal.record(&entry, Some("row"), self.now);
        entry.id
    }

    fn write(&mut self, writer: Writer, name: &str) -> u64 {
        let entry = self.send(writer, name);
        self.acknowledge(entry)
    }

    fn read(&mut self, name: &str) -> Finding {
        self.finish_read(&self.clone(), name)
    }

    /// Ends a read that began when the story stood as `before`.
    fn finish_read(&mut self, before: &Self, name: &str) -> Finding {
        let (began, now) = (before.now.just_after(), self.tick());
        self.journal
            .take_in_read(&row(name), &before.journal, began, now)
    }

    /// The rightful name, and whether it is protected.
    fn rightful(&self) -> (&str, bool) {
        let rightful = self.journal.rightful();
        (rightful.name(), rightful.is_protected())
    }

    fn candidates(&self) -> Vec<&str> {
        self.journal.candidates().map(|it| &*it.name).collect()
    }
}
