//! The records table, and the ways in which reading it goes wrong.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Project;
use super::answer::Answer;
use crate::Clock;
use crate::clock::iso;
use crate::record::{agent_message, sent_at};

const LARGEST_RECORD: usize = 64 * 1024;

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

pub(super) struct Records {
    clock: Clock,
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
    pub(super) fn new(clock: Clock) -> Self {
        Self {
            clock,
            state: Transcripts::default(),
            sessions: HashMap::new(),
        }
    }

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
        if record["timestamp"].is_null() {
            record = sent_at(self.clock.now(), record);
        }
        cut(&mut record["attributes"]);
        record["created_at"] = json!(iso(self.clock.now()));
        record["record_id"] = json!(format!("0d000000-0000-4000-8000-{index:012x}"));
        record["record_index"] = json!(index);
        record["session_id"] = json!(session);
        record["project_id"] = json!(project.id());
        transcript.records.push(record.to_string());
        if self.state != Transcripts::Lagging {
            transcript.visible = index + 1;
        }
    }

    pub(super) fn pad(&mut self, project: Project, session: &str, count: usize, size: usize) {
        let record = sent_at(self.clock.now(), agent_message("TEXT")).to_string();
        let record = record.replace("TEXT", &"x".repeat(size));
        let transcript = self.sessions.entry((project, session.into())).or_default();
        transcript.records.extend(vec![record; count]);
        transcript.visible = transcript.records.len();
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

/// Shortens an oversize record's longest text. The API takes off one code point for each byte too
/// many, so ASCII keeps its start and wide characters can lose everything.
fn cut(attributes: &mut Value) {
    let size = attributes.to_string().len();
    let Some(fields) = attributes.as_object_mut().filter(|_| size > LARGEST_RECORD) else {
        return;
    };
    let mut shortened = Vec::new();
    for _ in 0..fields.len() {
        let excess = json!(fields)
            .to_string()
            .len()
            .saturating_sub(LARGEST_RECORD);
        let length = |value: &Value| value.as_str().map(|text| text.chars().count());
        let longest = fields.iter_mut().max_by_key(|(_, value)| length(value));
        let Some((key, Value::String(text))) = longest.filter(|_| excess > 0) else {
            break;
        };
        let kept = text.chars().count().saturating_sub(excess + 128);
        *text = text.chars().take(kept).collect::<String>() + "…[truncated]";
        if !shortened.contains(key) {
            shortened.push(key.clone());
        }
    }
    if attributes.to_string().len() > LARGEST_RECORD {
        let (kind, id) = (&attributes["type"], &attributes["id"]);
        *attributes = json!({"type": kind, "id": id, "_truncated": true, "_original_bytes": size});
    } else {
        attributes["_truncated"] = json!({"fields": shortened, "original_bytes": size});
    }
}
