//! Transcript records, as the runner sends them.

use std::time::SystemTime;

use serde_json::{Value, json};

use crate::Reply;
use crate::clock::iso;
use crate::standin::{Project, Row};

/// The agent harnesses, which each spell the `rename_session` tool and its results their own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harness {
    Pi,
    Claude,
    Codex,
}

impl Harness {
    pub const ALL: [Self; 3] = [Self::Pi, Self::Claude, Self::Codex];

    fn quote(self, error: &str) -> String {
        match self {
            Self::Claude => format!("```\n{error}\n```"),
            Self::Pi | Self::Codex => error.to_owned(),
        }
    }
}

/// The stand-in cuts one of over 64 KB, as the API does.
pub fn user_message(text: &str) -> Value {
    let message = json!({"type": "message", "text": text, "attachments": []});
    record("user", message)
}

/// A message that the person saw as `shown`, from a later runner.
pub fn displayed_message(text: &str, shown: &str) -> Value {
    let mut message = user_message(text);
    message["attributes"]["display_content"] = json!(shown);
    message
}

/// A child session's report, which later releases record as the user's.
pub fn child_update(text: &str) -> Value {
    let mut report = user_message(text);
    report["attributes"]["child_update"] = json!({"session_id": "child"});
    report
}

/// A message with a file and no text.
pub fn attachment(filename: &str) -> Value {
    let mut message = user_message("");
    message["attributes"]["attachments"] = json!([{
        "size": 11,
        "filename": filename,
        "mediaType": "text/plain",
        "attachmentId": "0f000000-0000-7000-8000-000000000001",
    }]);
    message
}

/// A message from which the runner took an ASCII secret.
pub fn redacted_message(text: &str, secret: &str) -> Value {
    let ending = &secret[secret.len() - 4..];
    user_message(&text.replace(secret, &format!("[ag:redacted:secret:{ending}]")))
}

pub fn agent_message(text: &str) -> Value {
    record("agent", json!({"type": "message", "text": text}))
}

pub fn rename_call(harness: Harness, id: &str, name: &str) -> Value {
    rename_call_with(harness, id, json!({"name": name}))
}

/// A `rename_session` call with any arguments.
pub fn rename_call_with(harness: Harness, id: &str, arguments: Value) -> Value {
    let (tool, input) = match harness {
        Harness::Pi => ("rename_session", arguments),
        Harness::Claude => ("mcp__agenta-tools__rename_session", arguments),
        Harness::Codex => (
            "mcp.agenta-tools.rename_session",
            json!({"tool": "rename_session", "server": "agenta-tools", "arguments": arguments}),
        ),
    };
    let call = json!({"type": "tool_call", "id": id, "name": tool, "input": input});
    record("agent", call)
}

/// A `rename_session` call that ran, and its result.
pub fn rename(harness: Harness, id: &str, name: &str) -> [Value; 2] {
    let row = Row {
        id: "0b000000-0000-7000-8000-000000000000".to_owned(),
        name: Some(name.to_owned()),
        ..Row::default()
    };
    let answer = json!({"stream": row.view(Project::A, "session")});
    let result = tool_result(id, &answer.to_string(), false);
    [rename_call(harness, id, name), result]
}

/// The result of a call that got this answer. An error shows the first 2,000 UTF-16 units of its
/// `detail`, with the keys in the order in which they came.
pub fn answered(harness: Harness, id: &str, reply: &Reply) -> Value {
    if (200..300).contains(&reply.status) {
        return tool_result(id, &reply.text(), false);
    }
    #[derive(serde::Deserialize)]
    struct Error<'a> {
        #[serde(borrow)]
        detail: &'a serde_json::value::RawValue,
    }
    let text = reply.text();
    let detail = serde_json::from_str::<Error>(&text).map_or(&*text, |error| error.detail.get());
    let units: Vec<u16> = detail.encode_utf16().take(2_000).collect();
    let (status, shown) = (reply.status, String::from_utf16_lossy(&units));
    let error = format!("direct tool call failed: HTTP {status}: {shown}");
    tool_failure(id, &harness.quote(&error))
}

/// The result of a call that the person did not approve. On Pi it is not an error.
pub fn denied(harness: Harness, id: &str) -> Value {
    if harness == Harness::Pi {
        return tool_result(
            id,
            "The 'rename_session' call was refused and did not run.",
            false,
        );
    }
    let mut result = tool_failure(id, &harness.quote("User refused permission to run tool"));
    result["attributes"]["denied"] = json!(true);
    result
}

/// What follows a call that waits for the person's approval: the request, and the turn's end.
pub fn parked(id: &str) -> [Value; 2] {
    let request = json!({
        "type": "interaction_request",
        "id": format!("approval-of-{id}"),
        "kind": "user_approval",
        "payload": {"toolCallId": id, "availableReplies": ["once", "reject"]},
    });
    let end = json!({"type": "done", "stopReason": "paused"});
    [record("agent", request), record("agent", end)]
}

/// The person's answer to a parked call. It follows the repeated call, and is not a message.
pub fn approval(id: &str, approved: bool) -> Value {
    let response = json!({
        "type": "interaction_response",
        "id": format!("approval-of-{id}"),
        "kind": "user_approval",
        "payload": {"approved": approved, "toolCallId": id},
    });
    record("agent", response)
}

/// The end of a turn.
pub fn done() -> Value {
    record("agent", json!({"type": "done"}))
}

/// A result with no output, as Codex once recorded a rename that ran.
pub fn tool_success(id: &str) -> Value {
    tool_result(id, "", false)
}

pub fn tool_failure(id: &str, output: &str) -> Value {
    tool_result(id, output, true)
}

/// An oversize record as older releases kept it: the mark alone.
pub fn emptied(mut record: Value) -> Value {
    record["attributes"] = json!({"_truncated": true});
    record
}

/// The record as sent at this time. Without one, the stand-in dates it as it is ingested.
pub fn sent_at(time: SystemTime, mut record: Value) -> Value {
    // The runner counts milliseconds.
    let milliseconds = &iso(time)[.."2027-01-01T00:00:00.000".len()];
    record["timestamp"] = json!(format!("{milliseconds}000Z"));
    record
}

fn tool_result(id: &str, output: &str, is_error: bool) -> Value {
    let result = json!({"type": "tool_result", "id": id, "output": output, "isError": is_error});
    record("agent", result)
}

fn record(source: &str, attributes: Value) -> Value {
    json!({"record_type": attributes["type"], "record_source": source, "attributes": attributes})
}
