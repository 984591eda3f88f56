//! The gateway's log: one line for each event, on stderr. No request waits for it.

mod stderr;
mod text;

use std::sync::mpsc;
use std::time::Duration;
use std::{fmt, thread};

use tracing::Level;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::layer::{Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use self::stderr::{DROPPED, Stderr};
use self::text::{Text, write_time};
use super::settings::LogFormat;

/// The lines that may wait for a slow reader. Any more are dropped and counted.
const BACKLOG: usize = 8192;
/// How long an exiting process waits for a slow reader.
const PATIENCE: Duration = Duration::from_millis(250);

/// Writes the last lines when it is dropped, which a panic on the main thread does too.
pub(super) struct Log {
    overflow: ErrorCounter,
    flush: Option<WorkerGuard>,
}

impl Log {
    /// Sends this process's events and panics to stderr.
    pub(super) fn install(format: LogFormat, level: Level) -> Self {
        // Libraries may log what crosses the wire when they are asked for detail.
        let targets = Targets::new()
            .with_target(env!("CARGO_CRATE_NAME"), level)
            .with_default(level.min(Level::WARN));
        let (queue, flush) = NonBlockingBuilder::default()
            .buffered_lines_limit(BACKLOG)
            .finish(Stderr::default());
        let overflow = queue.error_counter();
        let lines = tracing_subscriber::fmt::layer().with_writer(queue);
        let lines = match format {
            LogFormat::Text => lines.event_format(Text).boxed(),
            LogFormat::Json => lines
                .json()
                .flatten_event(true)
                .with_timer(write_time as fn(&mut Writer<'_>) -> fmt::Result)
                .with_target(false)
                .with_current_span(false)
                .with_span_list(false)
                .boxed(),
        };
        tracing_subscriber::registry()
            .with(lines)
            .with(targets)
            .init();
        // The default hook writes to stderr itself, and would wait for a stalled reader.
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        Self {
            overflow,
            flush: Some(flush),
        }
    }

    /// Keeps the metric of dropped lines up to date. Call it once the recorder is set.
    pub(super) fn count_dropped_lines(&self) {
        metrics::describe_counter!(DROPPED, "Log lines that stderr did not take in time.");
        let (metric, overflow) = (metrics::counter!(DROPPED), self.overflow.clone());
        tokio::spawn(async move {
            let mut counted = 0;
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                let dropped = overflow.dropped_lines();
                metric.increment((dropped - counted) as u64);
                counted = dropped;
            }
        });
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        // With a full queue the guard complains on stdout, which may be the same stalled pipe.
        let (flush, (done, is_done)) = (self.flush.take(), mpsc::channel::<()>());
        let _ = thread::Builder::new().spawn(|| drop((flush, done)));
        let _ = is_done.recv_timeout(PATIENCE);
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
            let _log = Log::install(LogFormat::Json, Level::ERROR);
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
