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
use sink::DROPPED;
use sink::Sink;

/// Sends this process's events and panics to stderr.
pub(super) fn install(format: LogFormat, level: LogLevel) -> io::Result<Log> {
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
    Ok(Log(sink))
}

pub(super) fn describe() {
    metrics::describe_counter!(DROPPED, "Log lines that stderr did not take in time.");
    metrics::counter!(DROPPED).increment(0);
}

/// Writes the last lines when it is dropped, which a panic on the main thread does too.
pub(super) struct Log(Sink);

impl Drop for Log {
    fn drop(&mut self) {
        self.0.flush();
    }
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

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::{env, thread};

    use super::*;

    /// The log and the panic hook belong to a process, so the test runs itself again in another.
    #[test]
    fn a_panic_that_ends_the_process_is_logged() {
        const CHILD: &str = "NAMEGUARD_TEST_PANIC";
        if env::var_os(CHILD).is_some() {
            let _log = install(LogFormat::Json, LogLevel::Error).unwrap();
            panic!("the last\nwords");
        }
        let child = Command::new(env::current_exe().unwrap())
            .args(["--exact", thread::current().name().unwrap()])
            .env(CHILD, "1")
            .output();
        let log = String::from_utf8(child.unwrap().stderr).unwrap();
        let event: serde_json::Value = serde_json::from_str(&log).expect(&log);
        assert_eq!(event["level"], "ERROR");
        assert!(
            event["message"]
                .as_str()
                .unwrap()
                .ends_with("the last\nwords")
        );
    }
}
