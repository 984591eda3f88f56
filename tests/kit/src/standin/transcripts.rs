//! The records table, and the ways in which reading it goes wrong.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Project;
use super::answer::Answer;
use super::rows::EPOCH;
use crate::record::agent_message;

/// How the records query behaves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transcripts {
    #[default]
    Prompt,
    /// New records stay hidden until the state changes.
    Lagging,
    /// A 200 whose body is not JSON.
    Garbled,
    /// The agent's messages follow the records, to 50 MB.
    Huge,
}

#[derive(Default)]
pub(super) struct Records {
    state: Transcripts,
    sessions: HashMap<(Project, String), Transcript>,
}

#[derive(Default)]
struct Transcript {
    /// Each as JSON text, so that a query costs a copy.
    records: Vec<String>,
    visible: usize,
}

impl Records {
    pub(super) fn set_state(&mut self, state: Transcripts) {
        self.state = state;
        if state != Transcripts::Lagging {
            for transcript in self.sessions.values_mut() {
                transcript.visible = transcript.records.len();
            }
        }
    }

    pub(super) fn ingest(&mut self, project: Project, session: &str, mut record: Value) {
        let transcript = self.sessions.entry((project, session.into())).or_default();
        let index = transcript.records.len();
        record["created_at"] = json!(EPOCH);
        record["record_id"] = json!(format!("0d000000-0000-4000-8000-{index:012x}"));
        record["record_index"] = json!(index);
        record["session_id"] = json!(session);
        record["project_id"] = json!(project.id());
        transcript.records.push(record.to_string());
        if self.state != Transcripts::Lagging {
            transcript.visible = index + 1;
        }
    }

    pub(super) fn query(&self, project: Project, session: &str) -> Answer {
        let transcript = self.sessions.get(&(project, session.into()));
        let visible = transcript.map_or(&[][..], |t| &t.records[..t.visible]);
        let mut records: Vec<&str> = visible.iter().map(String::as_str).collect();
        let filler;
        match self.state {
            Transcripts::Garbled => return Answer::raw(r#"{"count":1,"records":[{"attrib<html>"#),
            Transcripts::Huge => {
                filler = agent_message(&"x".repeat(10_000)).to_string();
                records.extend([filler.as_str(); 5_000]);
            }
            Transcripts::Prompt | Transcripts::Lagging => {}
        }
        let (count, records) = (records.len(), records.join(","));
        Answer::raw(format!(r#"{{"count":{count},"records":[{records}]}}"#))
    }
}
