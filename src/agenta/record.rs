//! One record of a transcript, as Agenta's runner writes it.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::marker;
use super::refusal::{REFUSAL_CODES, UNPROVEN};
use crate::naming::{CallResult, Event, TITLE_LENGTH, Timestamp, trim};

/// As Pi, Claude and Codex spell it.
const RENAME_TOOLS: [&str; 3] = [
    "rename_session",
    "mcp__agenta-tools__rename_session",
    "mcp.agenta-tools.rename_session",
];
/// Ends what is left of a text that made its record too large.
const CUT: &str = "…[truncated]";
/// Starts a line that later runners leave out of a title.
const DRIVE_NOTE: &str = "Uploaded to the session drive (too large to attach):";

/// Raw, since each type of record gives these keys its own meaning, and most are never looked at.
type Field<'a> = Option<&'a RawValue>;

#[derive(Deserialize)]
pub(super) struct Record<'a> {
    #[serde(borrow)]
    record_source: Field<'a>,
    record_type: Field<'a>,
    timestamp: Field<'a>,
    created_at: Field<'a>,
    attributes: Option<Attributes<'a>>,
}

#[derive(Deserialize)]
struct Attributes<'a> {
    #[serde(borrow)]
    r#type: Field<'a>,
    text: Field<'a>,
    display_content: Field<'a>,
    /// Marks a child session's report, which is recorded as the user's though no person wrote it.
    child_update: Field<'a>,
    id: Field<'a>,
    name: Field<'a>,
    input: Field<'a>,
    output: Field<'a>,
    #[serde(rename = "isError")]
    is_error: Field<'a>,
    denied: Field<'a>,
    _truncated: Field<'a>,
}

#[derive(Deserialize)]
struct Input {
    name: Option<String>,
    description: Option<String>,
    replacing_name: Option<IgnoredAny>,
    /// Codex wraps the input in this.
    arguments: Option<Box<Input>>,
}

impl Record<'_> {
    /// `None` if the record says nothing about names.
    pub(super) fn event(&self) -> Option<Event> {
        let attributes = self.attributes.as_ref()?;
        let is_persons =
            || read(self.record_source) == Some("user") && attributes.child_update.is_none();
        // A record that was cut may have kept no attribute but the mark.
        match read(attributes.r#type).or_else(|| read(self.record_type))? {
            "message" if is_persons() => Some(attributes.message()),
            "tool_call" if RENAME_TOOLS.contains(&read(attributes.name)?) => attributes.rename(),
            "tool_result" => Some(Event::Result {
                call: read(attributes.id)?,
                result: attributes.result(),
            }),
            _ => None,
        }
    }

    pub(super) fn time(&self) -> Timestamp {
        read_time(read(self.timestamp.or(self.created_at)))
    }
}

/// What has no time counts as older than anything else.
pub(super) fn read_time(text: Option<&str>) -> Timestamp {
    let time = text.and_then(|text| text.parse::<jiff::Timestamp>().ok());
    std::time::SystemTime::from(time.unwrap_or_default()).into()
}

impl Attributes<'_> {
    fn message(&self) -> Event {
        let mut is_cut = self._truncated.is_some() && self.text.is_none();
        let mut texts = Vec::new();
        for text in [self.text, self.display_content]
            .into_iter()
            .filter_map(read::<String>)
        {
            let start = text.strip_suffix(CUT).map(trim);
            if start.is_some_and(|start| start.chars().nth(TITLE_LENGTH).is_none()) {
                is_cut = true;
                continue;
            }
            if text.contains(DRIVE_NOTE) {
                let lines = text
                    .lines()
                    .filter(|line| !trim(line).starts_with(DRIVE_NOTE));
                texts.push(lines.collect::<Vec<_>>().join("\n"));
            }
            texts.push(text);
        }
        texts.retain(|text| !trim(text).is_empty());
        Event::Message { texts, is_cut }
    }

    fn rename(&self) -> Option<Event> {
        let mut input: Input = read(self.input)?;
        let input = input.arguments.take().map_or(input, |inner| *inner);
        let has_marker = input
            .description
            .as_deref()
            .and_then(marker::split)
            .is_some();
        Some(Event::Rename {
            call: read(self.id)?,
            name: input.name?,
            is_authorized: has_marker || input.replacing_name.is_some(),
        })
    }

    /// A rename that ran has the API's answer for its output. `isError` alone does not tell, as Pi
    /// leaves it false on a call that was denied.
    fn result(&self) -> CallResult {
        let text: Option<String> = read(self.output);
        let output = (text.as_deref()).unwrap_or_else(|| self.output.map_or("", RawValue::get));
        let has_failed = [self.is_error, self.denied].map(read).contains(&Some(true));
        let stream = value_after(output, "\"stream\"");
        if !has_failed && (output.is_empty() || stream.is_some_and(|it| it.starts_with('{'))) {
            CallResult::Ran
        } else if REFUSAL_CODES.iter().any(|code| output.contains(code)) {
            let kept =
                value_after(output, "\"current_name\"").map(serde_json::Deserializer::from_str);
            CallResult::Refused {
                kept: kept.and_then(|mut json| Deserialize::deserialize(&mut json).ok()),
                is_certain: !output.contains(UNPROVEN),
            }
        } else if output.contains("HTTP 5") {
            CallResult::Unknown
        } else {
            CallResult::NotRun
        }
    }
}

/// The rest of a text from a JSON key's value on. Harnesses wrap the JSON in prose, and cut it.
fn value_after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(key)?;
    Some(rest.trim_start().strip_prefix(':')?.trim_start())
}

fn read<'a, T: Deserialize<'a>>(field: Field<'a>) -> Option<T> {
    serde_json::from_str(field?.get()).ok()
}
