//! The gateway's log: one line for each event, on stderr.

mod line;
mod sink;

use std::cell::Cell;
use std::io;

use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use self::line::Scratch;
use super::settings::{LogFormat, LogLevel};
pub(super) use sink::{DROPPED, Sink};

/// Sends this process's events and panics to stderr. Flush the sink before exiting.
pub(super) fn install(format: LogFormat, level: LogLevel) -> io::Result<Sink> {
    let level = match level {
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
    };
    // Libraries may log what crosses the wire when they are asked for detail.
    let targets = Targets::new()
        .with_target(env!("CARGO_CRATE_NAME"), level)
        .with_default(level.min(LevelFilter::WARN));
    let sink = Sink::spawn(io::stderr())?;
    let lines = Lines {
        format,
        sink: sink.clone(),
    };
    tracing_subscriber::registry()
        .with(targets)
        .with(lines)
        .init();
    // The default hook writes to stderr itself, and would wait for a stalled reader.
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    Ok(sink)
}

struct Lines {
    format: LogFormat,
    sink: Sink,
}

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        thread_local! {
            static SCRATCH: Cell<Scratch> = Cell::default();
        }
        // A destructor may log after its thread's scratch space has gone.
        let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
        self.sink.push(scratch.format(self.format, event));
        let _ = SCRATCH.try_with(|cell| cell.set(scratch));
    }
}
