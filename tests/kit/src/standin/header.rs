//! The header write: what it accepts, and what it does to a row.

use std::borrow::Cow;
use std::collections::BTreeMap;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use http::header::CONTENT_TYPE;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::answer::{Answer, text};
use super::rows::strip;
use super::{Call, Kind, Row};

const FIELDS: [&str; 4] = [
    "name",
    "description",
    "replacing_name",
    "replacing_revision",
];

#[derive(Default)]
pub(super) struct Edit {
    is_guarded: bool,
    automatic: bool,
    name: Option<String>,
    description: Option<String>,
    replacing_name: Option<String>,
    replacing_revision: Option<f64>,
}

impl Edit {
    pub(super) fn parse(call: &Call) -> Result<Self, Answer> {
        let source = source(call)?;
        let fields = Fields::parse(&source)?;
        let mut edit = Self {
            name: fields.name("name")?,
            description: fields.string("description")?,
            ..Self::default()
        };
        if call.kind == Kind::Legacy {
            return Ok(edit);
        }
        if call.kind == Kind::Later {
            if let Some(key) = fields.0.keys().find(|key| !FIELDS.contains(&key.as_str())) {
                return Err(Answer::invalid("extra_forbidden", &["body", key]));
            }
            if fields.0.is_empty() && call.param("visibility").is_none() {
                return Err(Answer::invalid("value_error", &["body"]));
            }
        }
        let stripped = |name: String| strip(&name).to_owned();
        edit.is_guarded = true;
        edit.name = edit.name.map(stripped);
        edit.replacing_name = fields.name("replacing_name")?.map(stripped);
        edit.replacing_revision = fields.integer("replacing_revision")?;
        edit.automatic = match call.param("name_source") {
            Some("automatic") => true,
            Some("manual") => false,
            Some(_) => return Err(Answer::invalid("enum", &["query", "name_source"])),
            None => call.param("author") == Some("auto"),
        };
        Ok(edit)
    }

    /// Postgres takes no NUL.
    pub(super) fn is_storable(&self) -> bool {
        let mut texts = self.name.iter().chain(&self.description);
        !texts.any(|text| text.contains('\0'))
    }

    pub(super) fn apply(self, row: &mut Row) -> Result<(), Answer> {
        if let Some(name) = &self.name {
            if self.is_guarded {
                self.guard(name, row)?;
                row.revision += u64::from(row.name.as_deref().unwrap_or_default() != name);
                if !self.automatic {
                    row.stamped = !name.is_empty();
                }
            }
            row.name = self.name;
        }
        row.description = self.description.or(row.description.take());
        Ok(())
    }

    /// Native's rule.
    fn guard(&self, name: &str, row: &Row) -> Result<(), Answer> {
        let current = row.name.as_deref().unwrap_or_default();
        if !self.automatic || !row.stamped || current.is_empty() || name == current {
            return Ok(());
        }
        let code = match (self.replacing_name.as_deref(), self.replacing_revision) {
            _ if name.is_empty() => "session_name_clear_is_manual",
            (None, None) => "session_name_is_manual",
            pair if pair == (Some(current), Some(row.revision as f64)) => return Ok(()),
            _ => "session_name_changed",
        };
        let detail = json!({
            "code": code,
            "message": format!("This session is named \"{current}\", and a person named it."),
            "retryable": false,
            "next_step": "Keep the name, or send replacing_name and replacing_revision.",
            "details": {"name_revision": row.revision, "current_name": current},
        });
        Err(Answer::error(409, detail))
    }
}

/// The body as JSON text, read as FastAPI and Python's `json.loads` read it.
fn source(call: &Call) -> Result<Cow<'_, str>, Answer> {
    let content_type = text(&call.headers, CONTENT_TYPE).to_ascii_lowercase();
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    let subtype = media_type.strip_prefix("application/").unwrap_or_default();
    if call.body.is_empty() {
        return Err(Answer::invalid("missing", &["body"]));
    }
    if subtype != "json" && !subtype.ends_with("+json") {
        return Err(Answer::invalid("model_attributes_type", &["body"]));
    }
    let source = decode(&call.body)
        .ok_or_else(|| Answer::error(400, "There was an error parsing the body"))?;
    // Python reads `NaN`. To it, as to this reader, `1e999` is another float that is not finite.
    if source.contains("NaN") && serde_json::from_str::<&RawValue>(&source).is_err() {
        return Ok(source.replace("NaN", "1e999").into());
    }
    Ok(source)
}

fn decode(body: &[u8]) -> Option<Cow<'_, str>> {
    let utf32 = |body: &[u8], unit: fn([u8; 4]) -> u32| {
        let units = body.as_chunks().0.iter().map(|bytes| unit(*bytes));
        let chars = units.filter(|unit| *unit != 0xfeff).map(char::from_u32);
        chars.collect::<Option<String>>().map(Cow::Owned)
    };
    let (encoding, bom) = match body {
        [0xff, 0xfe, 0, 0, ..] | [_, 0, 0, 0, ..] => return utf32(body, u32::from_le_bytes),
        [0, 0, ..] => return utf32(body, u32::from_be_bytes),
        [0, ..] => (UTF_16BE, 0),
        [_, 0, ..] => (UTF_16LE, 0),
        _ => Encoding::for_bom(body).unwrap_or((UTF_8, 0)),
    };
    encoding.decode_without_bom_handling_and_without_replacement(&body[bom..])
}

/// The body's fields, unread until they are asked for. The last of repeated keys wins.
struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    fn parse(source: &'a str) -> Result<Self, Answer> {
        serde_json::from_str(source).map(Self).map_err(|_| {
            let kind = match serde_json::from_str::<Option<&RawValue>>(source) {
                Ok(None) => "missing",
                Ok(Some(_)) => "model_attributes_type",
                Err(_) => "json_invalid",
            };
            Answer::invalid(kind, &["body"])
        })
    }

    fn value(&self, key: &str) -> Result<Value, Answer> {
        let raw = self.0.get(key).map_or("null", |raw| raw.get());
        serde_json::from_str(raw).map_err(|_| {
            if raw.starts_with('"') {
                // A lone surrogate, which the database driver cannot encode.
                Answer::server_error(500)
            } else {
                Answer::error(400, "Out of range float values are not JSON compliant")
            }
        })
    }

    fn string(&self, key: &str) -> Result<Option<String>, Answer> {
        serde_json::from_value(self.value(key)?)
            .map_err(|_| Answer::invalid("string_type", &["body", key]))
    }

    fn name(&self, key: &str) -> Result<Option<String>, Answer> {
        match self.string(key)? {
            Some(name) if !name.is_empty() && strip(&name).is_empty() => {
                Err(Answer::invalid("value_error", &["body", key]))
            }
            name => Ok(name),
        }
    }

    /// An integer as pydantic reads one. Python's have no limit, hence the float.
    fn integer(&self, key: &str) -> Result<Option<f64>, Answer> {
        let (integer, complaint) = match self.value(key)? {
            Value::Null => return Ok(None),
            Value::Bool(flag) => (Some(f64::from(flag)), "int_type"),
            Value::Number(number) => (number.as_f64(), "int_from_float"),
            Value::String(text) => {
                let digits = text.trim().replace('_', "");
                let is_plain = !digits.contains(char::is_alphabetic);
                (digits.parse().ok().filter(|_| is_plain), "int_parsing")
            }
            _ => (None, "int_type"),
        };
        match integer {
            Some(integer) if integer.fract() == 0.0 => Ok(Some(integer)),
            _ => Err(Answer::invalid(complaint, &["body", key])),
        }
    }
}
