//! Turns the answer of `POST /sessions/records/query` into events, one record at a time.

use memchr::memmem;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Unreadable;
use super::envelope::{REFUSALS, UNPROVEN, code_of};
use crate::naming::{Event, Outcome};

/// The API does not page transcripts, so reading stops here.
const TRANSCRIPT_LIMIT: usize = 32 << 20;
/// Only one record is held at a time.
const RECORD_LIMIT: usize = 4 << 20;

/// As Pi, Claude and Codex spell it.
const RENAME_TOOLS: [&str; 3] = [
    "rename_session",
    "mcp__agenta-tools__rename_session",
    "mcp.agenta-tools.rename_session",
];

/// A transcript that is still arriving.
#[derive(Debug, Default)]
pub struct Transcript {
    unread: Vec<u8>,
    received: usize,
    /// A partial record is tried again only once it has doubled, which keeps the work linear.
    retry_at: usize,
    position: Position,
}

#[derive(Debug, Default, PartialEq, Eq)]
enum Position {
    #[default]
    Before,
    Inside,
    After,
}

impl Transcript {
    /// Takes the next bytes, and tells of the records that they complete.
    pub fn feed(&mut self, bytes: &[u8], mut hear: impl FnMut(Event)) -> Result<(), Unreadable> {
        for piece in bytes.chunks(64 << 10) {
            self.received += piece.len();
            self.unread.extend_from_slice(piece);
            if self.unread.len() >= self.retry_at.min(RECORD_LIMIT) {
                self.read_records(&mut hear);
            }
            if self.received > TRANSCRIPT_LIMIT || self.unread.len() > RECORD_LIMIT {
                return Err(Unreadable);
            }
        }
        Ok(())
    }

    /// Tells of the last records, and whether that was the whole transcript.
    pub fn finish(mut self, mut hear: impl FnMut(Event)) -> Result<(), Unreadable> {
        self.read_records(&mut hear);
        if self.position == Position::After {
            Ok(())
        } else {
            Err(Unreadable)
        }
    }

    fn read_records(&mut self, hear: &mut impl FnMut(Event)) {
        let mut rest = &self.unread[..];
        if self.position == Position::Before
            && let Some(records) = start_of_records(rest)
        {
            (rest, self.position) = (records, Position::Inside);
        }
        while self.position == Position::Inside {
            match rest.trim_ascii_start() {
                [b']', ..] => self.position = Position::After,
                [b',', next @ ..] => rest = next,
                next => {
                    let mut records =
                        serde_json::Deserializer::from_slice(next).into_iter::<Record>();
                    // A malformed record looks like a partial one, until the end or the limit.
                    let Some(Ok(record)) = records.next() else {
                        break;
                    };
                    record.into_event().into_iter().for_each(&mut *hear);
                    rest = &next[records.byte_offset()..];
                }
            }
        }
        let unread = if self.position == Position::After {
            0
        } else {
            rest.len()
        };
        self.unread.drain(..self.unread.len() - unread);
        self.retry_at = 2 * unread;
    }
}

fn start_of_records(json: &[u8]) -> Option<&[u8]> {
    const KEY: &[u8] = b"\"records\"";
    let after_key = &json[memmem::find(json, KEY)? + KEY.len()..];
    after_key
        .trim_ascii_start()
        .strip_prefix(b":")?
        .trim_ascii_start()
        .strip_prefix(b"[")
}

#[derive(Deserialize)]
struct Record<'a> {
    #[serde(borrow)]
    record_source: Option<&'a RawValue>,
    attributes: Option<Attributes<'a>>,
}

/// Raw, since each type of record gives these keys its own meaning, and most are never looked at.
#[derive(Deserialize)]
struct Attributes<'a> {
    #[serde(borrow)]
    r#type: Option<&'a RawValue>,
    text: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    name: Option<&'a RawValue>,
    input: Option<&'a RawValue>,
    output: Option<&'a RawValue>,
    #[serde(rename = "isError")]
    is_error: Option<&'a RawValue>,
    denied: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Input {
    name: Option<String>,
    /// Codex wraps the input in this.
    arguments: Option<Box<Input>>,
}

impl Record<'_> {
    fn into_event(self) -> Option<Event> {
        let attributes = self.attributes?;
        match read(attributes.r#type)? {
            "message" if read(self.record_source) == Some("user") => {
                Some(Event::Message(read(attributes.text)?))
            }
            "tool_call" if RENAME_TOOLS.contains(&read(attributes.name)?) => {
                let input: Input = read(attributes.input)?;
                let name = input
                    .arguments
                    .and_then(|arguments| arguments.name)
                    .or(input.name)?;
                Some(Event::Rename {
                    call: read(attributes.id)?,
                    name,
                })
            }
            "tool_result" => Some(Event::Result {
                call: read(attributes.id).unwrap_or_default(),
                outcome: attributes.outcome(),
            }),
            _ => None,
        }
    }
}

impl Attributes<'_> {
    fn outcome(&self) -> Outcome {
        let output = self.output.map_or("", RawValue::get);
        match REFUSALS
            .into_iter()
            .any(|refusal| output.contains(code_of(refusal)))
        {
            true if output.contains(UNPROVEN) => Outcome::RefusedUnproven,
            true => Outcome::Refused,
            false if [self.is_error, self.denied].map(read).contains(&Some(true)) => {
                Outcome::Failed
            }
            false => Outcome::Succeeded,
        }
    }
}

fn read<'a, T: Deserialize<'a>>(value: Option<&'a RawValue>) -> Option<T> {
    serde_json::from_str(value?.get()).ok()
}
