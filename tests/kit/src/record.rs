//! Transcript records, as the runner sends them.

use serde_json::{Value, json};

/// The agent harnesses, which each spell the `rename_session` tool their own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harness {
    Pi,
    Claude,
    Codex,
}

pub fn user_message(text: &str) -> Value {
    record("user", json!({"type": "message", "text": text}))
}

pub fn agent_message(text: &str) -> Value {
    record("agent", json!({"type": "message", "text": text}))
}

pub fn rename_call(harness: Harness, id: &str, name: &str) -> Value {
    let arguments = json!({"name": name});
    let (tool, input) = match harness {
        Harness::Pi => ("rename_session", arguments),
        Harness::Claude => ("mcp__agenta-tools__rename_session", arguments),
        Harness::Codex => (
            "mcp.agenta-tools.rename_session",
            json!({"arguments": arguments}),
        ),
    };
    let call = json!({"type": "tool_call", "id": id, "name": tool, "input": input});
    record("agent", call)
}

pub fn tool_success(id: &str) -> Value {
    tool_result(id, "ok", false)
}

pub fn tool_failure(id: &str, output: &str) -> Value {
    tool_result(id, output, true)
}

fn tool_result(id: &str, output: &str, is_error: bool) -> Value {
    let result = json!({"type": "tool_result", "id": id, "output": output, "isError": is_error});
    record("agent", result)
}

fn record(source: &str, attributes: Value) -> Value {
    json!({"record_type": attributes["type"], "record_source": source, "attributes": attributes})
}
