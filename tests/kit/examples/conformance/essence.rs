//! What two answers must agree on: all but times, prose, random ids and the state of a turn.

use serde_json::{Map, Value, json};
use testkit::Reply;

const HEADERS: [&str; 11] = [
    "access-control-allow-credentials",
    "access-control-allow-headers",
    "access-control-allow-methods",
    "access-control-allow-origin",
    "access-control-max-age",
    "allow",
    "cache-control",
    "content-encoding",
    "content-type",
    "transfer-encoding",
    "vary",
];

/// Must be there, with any value.
const VOLATILE: [&str; 13] = [
    "created_at",
    "created_by_id",
    "deleted_at",
    "flags",
    "is_current_turn",
    "message",
    "next_step",
    "record_id",
    "session",
    "timestamp",
    "turn_id",
    "updated_at",
    "updated_by_id",
];

/// Need not be there.
const DIAGNOSTIC: [&str; 2] = ["operation_id", "reason"];

/// Numbers row and project ids as they first appear, so that "the same row" can be compared.
#[derive(Default)]
pub(crate) struct Essence {
    ids: Vec<Value>,
}

impl Essence {
    pub(crate) fn of(&mut self, reply: &Reply) -> Value {
        let headers: Map<_, _> = HEADERS
            .iter()
            .filter_map(|name| Some((name.to_string(), json!(reply.header(name)?))))
            .collect();
        let body = match reply.header("content-type") {
            Some("application/json") => self.reduce("", reply.json()),
            Some("text/event-stream; charset=utf-8") => json!(events(&reply.text())),
            _ => json!(reply.text()),
        };
        json!({"status": reply.status, "headers": headers, "body": body})
    }

    fn reduce(&mut self, key: &str, value: Value) -> Value {
        match (key, value) {
            (key, _) if VOLATILE.contains(&key) => Value::Null,
            ("attributes", attributes) => attributes,
            ("sessions", Value::Array(mut rows)) => {
                // A list leaves nulls out, and the stand-in knows no turns or who began one.
                for row in rows.iter_mut().filter_map(Value::as_object_mut) {
                    row.retain(|key, _| key != "turn_id" && key != "created_by_id");
                }
                self.reduce("", rows.into())
            }
            ("archived_at", time) => json!(time.is_string()),
            ("id" | "project_id", id) => json!(self.number(id)),
            ("detail", Value::Array(errors)) => {
                let (kind, place) = (&errors[0]["type"], &errors[0]["loc"]);
                json!([kind, place[0], place[1].as_str()])
            }
            (_, Value::Array(items)) => items.into_iter().map(|v| self.reduce("", v)).collect(),
            (_, Value::Object(fields)) => fields
                .into_iter()
                .filter(|(key, _)| !DIAGNOSTIC.contains(&key.as_str()))
                .map(|(key, value)| (key.clone(), self.reduce(&key, value)))
                .collect(),
            (_, value) => value,
        }
    }

    fn number(&mut self, id: Value) -> usize {
        let known = self.ids.iter().position(|known| *known == id);
        known.unwrap_or_else(|| {
            self.ids.push(id);
            self.ids.len() - 1
        })
    }
}

/// The fields of an event stream, without comments or the captures' chunk framing.
fn events(stream: &str) -> Vec<Value> {
    let fields = stream.lines().filter_map(|line| line.split_once(": "));
    fields
        .filter(|(field, _)| !field.is_empty())
        .map(|(field, text)| json!([field, serde_json::from_str(text).unwrap_or(json!(text))]))
        .collect()
}
