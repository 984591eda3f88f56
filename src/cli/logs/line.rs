//! Writes an event as one line of text or JSON, whatever its fields hold.

use std::io::Write;
use std::time::UNIX_EPOCH;
use std::{fmt, mem};

use jiff::Timestamp;
use serde::Serialize;
use tracing::Event;
use tracing::field::{Field, Visit};

use crate::cli::settings::LogFormat;
use crate::cli::terminal::Escaped;

// Writing to a `Vec` cannot fail, so this file drops those results.

/// One thread's space for formatting.
#[derive(Default)]
pub(super) struct Scratch {
    line: Vec<u8>,
    /// The time as it is written, kept because a busy thread logs many lines in a millisecond.
    time: String,
    millisecond: u128,
}

impl Scratch {
    pub(super) fn format(&mut self, format: LogFormat, event: &Event<'_>) -> &[u8] {
        let millisecond = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        if mem::replace(&mut self.millisecond, millisecond) != millisecond {
            self.time = format!("{:.3}", Timestamp::now());
        }
        let (line, time) = (&mut self.line, self.time.as_str());
        let level = event.metadata().level().as_str();
        line.clear();
        match format {
            LogFormat::Text => {
                append(line, [time, " ", level, &"     "[level.len()..]]);
                event.record(&mut Text(line));
            }
            LogFormat::Json => {
                append(
                    line,
                    [r#"{"timestamp":""#, time, r#"","level":""#, level, "\""],
                );
                event.record(&mut Json(line));
                line.push(b'}');
            }
        }
        line.push(b'\n');
        line
    }
}

fn append<const N: usize>(line: &mut Vec<u8>, parts: [&str; N]) {
    parts
        .iter()
        .for_each(|part| line.extend_from_slice(part.as_bytes()));
}

/// The message, then `key=value` pairs. A value is quoted unless it is a plain word.
struct Text<'a>(&'a mut Vec<u8>);

impl Visit for Text<'_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == "message" {
            let _ = write!(self.0, " {}", Escaped(value));
            return;
        }
        append(self.0, [" ", field.name(), "="]);
        let is_plain = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'=' | b'\\');
        if !value.is_empty() && value.bytes().all(is_plain) {
            self.0.extend_from_slice(value.as_bytes());
        } else {
            let _ = write!(self.0, "{value:?}");
        }
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        let _ = write!(self.0, " {}={value}", field.name());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

/// The members of an object that is already open.
struct Json<'a>(&'a mut Vec<u8>);

impl Json<'_> {
    fn member(&mut self, field: &Field, value: impl Serialize) {
        self.0.push(b',');
        let _ = serde_json::to_writer(&mut *self.0, field.name());
        self.0.push(b':');
        let _ = serde_json::to_writer(&mut *self.0, &value);
    }
}

impl Visit for Json<'_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.member(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.member(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.member(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.member(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.member(field, value);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.member(field, format_args!("{value:?}"));
    }
}
