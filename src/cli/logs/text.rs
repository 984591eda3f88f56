//! The text format: one line for an event, whatever its fields hold.

use std::fmt;

use jiff::Timestamp;
use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use crate::cli::terminal::Escaped;

pub(super) fn write_time(out: &mut Writer<'_>) -> fmt::Result {
    write!(out, "{:.3}", Timestamp::now())
}

/// The time, the level and the message, then `key=value` pairs.
///
/// The library's own format lets a line break in a value start a forged line.
pub(super) struct Text;

impl<S, N> FormatEvent<S, N> for Text
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        _: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        write_time(&mut line)?;
        write!(line, " {:<5}", event.metadata().level().as_str())?;
        event.record(&mut Fields(line.by_ref()));
        line.write_char('\n')
    }
}

/// It writes to a string, which cannot fail.
struct Fields<'a>(Writer<'a>);

impl Visit for Fields<'_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        let is_plain = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'=' | b'\\');
        let _ = match field.name() {
            "message" => write!(self.0, " {}", Escaped(value)),
            key if !value.is_empty() && value.bytes().all(is_plain) => [" ", key, "=", value]
                .into_iter()
                .try_for_each(|part| self.0.write_str(part)),
            key => write!(self.0, " {key}={value:?}"),
        };
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
