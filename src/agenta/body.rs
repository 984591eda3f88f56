//! The header write's JSON body.

use std::collections::BTreeMap;

use arcstr::ArcStr;
use serde::Serialize;
use serde_json::value::RawValue;

use super::marker;
use super::problem::Problem;
use crate::naming::{Replacing, trim};

/// The largest body that the header route takes, in bytes.
pub(crate) const BODY_LIMIT: usize = 64 * 1024;

const BODY: &[&str] = &["body"];

/// Where a field is, as in `["body", "name"]`.
type Field = &'static [&'static str; 2];
type Fields = BTreeMap<String, Box<RawValue>>;

/// A body that sets a name.
#[derive(Debug)]
pub(super) struct Body {
    pub(super) name: ArcStr,
    /// The name's code points before it was trimmed.
    pub(super) length: usize,
    pub(super) replacing: Replacing,
    others: Fields,
}

impl Body {
    /// `None` if the body is sound and sets no name. The last of repeated keys wins.
    pub(super) fn parse(bytes: &[u8]) -> Result<Option<Self>, Problem> {
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        if malformed {
            return Err(Problem::invalid(
                BODY,
                "The body is not UTF-8, or UTF-16 with a byte order mark.",
            ));
        }
        let mut others: Fields = serde_json::from_str(&text).map_err(|error| {
            Problem::invalid(
                BODY,
                format!(
                    "The body is not a JSON object: see line {}, column {}.",
                    error.line(),
                    error.column()
                ),
            )
        })?;
        let name = take_name(&mut others, &["body", "name"])?;
        let replacing = Replacing {
            name: take_name(&mut others, &["body", "replacing_name"])?
                .map(|name| trim(&name).to_owned()),
            revision: take_revision(&mut others)?,
            marker: None,
        };
        text_of(
            others.get("description").map(AsRef::as_ref),
            &["body", "description"],
        )?;
        for nested in others
            .values()
            .filter(|value| value.get().starts_with(['[', '{']))
        {
            serde_json::from_str::<serde_json::Value>(nested.get()).map_err(|error| {
                Problem::invalid(
                    BODY,
                    format!("A field of the body cannot be read: {error}."),
                )
            })?;
        }
        Ok(name.map(|name| Self {
            name: trim(&name).into(),
            length: name.chars().count(),
            replacing,
            others,
        }))
    }

    /// Moves a marker from the description to the authorization. Alone, it leaves no description.
    pub(super) fn take_marker(&mut self) {
        let description = self.others.get("description");
        let description = description.and_then(|it| serde_json::from_str::<String>(it.get()).ok());
        let Some((token, rest)) = description.as_deref().and_then(marker::split) else {
            return;
        };
        self.replacing.marker = Some(token);
        self.others.remove("description");
        if !rest.is_empty() {
            let rest = serde_json::value::to_raw_value(&rest).expect("it is a string");
            self.others.insert("description".into(), rest);
        }
    }

    /// What was judged, with a native API's own pair where it asked for one.
    pub(super) fn to_json(&self, pair: Option<(&str, u64)>) -> Vec<u8> {
        #[derive(Serialize)]
        struct Judged<'a> {
            name: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            replacing_name: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            replacing_revision: Option<u64>,
            #[serde(flatten)]
            others: &'a Fields,
        }
        let (replacing_name, replacing_revision) = pair.unzip();
        let judged = Judged {
            name: &self.name,
            replacing_name,
            replacing_revision,
            others: &self.others,
        };
        serde_json::to_vec(&judged).expect("every key is a string")
    }
}

/// Postgres stores neither NUL nor a lone surrogate, and the API's 500 would leave it unanswered.
fn text_of(value: Option<&RawValue>, field: Field) -> Result<Option<String>, Problem> {
    let json = value.map_or("null", RawValue::get);
    match serde_json::from_str::<Option<String>>(json) {
        Ok(Some(text)) if text.contains('\0') => Err(invalid(field, "holds a NUL character")),
        Ok(text) => Ok(text),
        Err(_) if json.starts_with('"') => Err(invalid(field, "holds half of a surrogate pair")),
        Err(_) => Err(invalid(field, "must be a string")),
    }
}

fn take_name(fields: &mut Fields, field: Field) -> Result<Option<String>, Problem> {
    match text_of(fields.remove(field[1]).as_deref(), field)? {
        Some(text) if !text.is_empty() && trim(&text).is_empty() => {
            Err(invalid(field, "is only whitespace"))
        }
        text => Ok(text),
    }
}

fn invalid(field: Field, fault: &str) -> Problem {
    Problem::invalid(field, format!("{} {fault}.", field[1]))
}

/// Models send `1`, `1.0` and `"1"`, and the API reads them all.
fn take_revision(fields: &mut Fields) -> Result<Option<u64>, Problem> {
    use serde_json::Value;

    let Some(json) = fields.remove("replacing_revision") else {
        return Ok(None);
    };
    let number = match serde_json::from_str(json.get()) {
        Ok(Value::Null) => return Ok(None),
        Ok(Value::Number(number)) => number.as_f64(),
        Ok(Value::Bool(flag)) => Some(f64::from(flag)),
        Ok(Value::String(text)) if !text.contains(char::is_alphabetic) => {
            trim(&text).replace('_', "").parse().ok()
        }
        _ => None,
    };
    match number.filter(|number| number.fract() == 0.0) {
        // A negative one is well formed, and matches no revision.
        Some(number) => Ok(Some(if number < 0.0 {
            u64::MAX
        } else {
            number as u64
        })),
        None => Err(invalid(
            &["body", "replacing_revision"],
            "must be a whole number",
        )),
    }
}
