//! Writes an event as one line of text or JSON, whatever its fields hold.

use std::fmt;
use std::io::Write;

use jiff::Timestamp;
use serde::Serialize;
use tracing::Event;
use tracing::field::{Field, Visit};

use crate::cli::settings::LogFormat;
use crate::cli::terminal::Escaped;

// Writing to a `Vec` cannot fail, so this file drops those results.

pub(super) fn write(line: &mut Vec<u8>, format: LogFormat, event: &Event<'_>) {
    let (now, level) = (Timestamp::now(), event.metadata().level().as_str());
    match format {
        LogFormat::Text => {
            let _ = write!(line, "{now:.3} {level:<5}");
            event.record(&mut Text(line));
        }
        LogFormat::Json => {
            let _ = write!(line, r#"{{"timestamp":"{now:.3}","level":"{level}""#);
            event.record(&mut Json(line));
            line.push(b'}');
        }
    }
    line.push(b'\n');
}

/// The message, then `key=value` pairs. A value is quoted unless it is a plain word.
struct Text<'a>(&'a mut Vec<u8>);

impl Visit for Text<'_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.push(b' ');
        if field.name() == "message" {
            let _ = write!(self.0, "{}", Escaped(value));
            return;
        }
        self.0.extend_from_slice(field.name().as_bytes());
        self.0.push(b'=');
        let is_plain = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'=' | b'\\');
        if !value.is_empty() && value.bytes().all(is_plain) {
            self.0.extend_from_slice(value.as_bytes());
        } else {
            let _ = write!(self.0, "{value:?}");
        }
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
