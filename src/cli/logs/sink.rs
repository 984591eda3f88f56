//! Takes log lines without waiting and writes them in batches from a thread of its own.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, thread};

/// How long lines gather before they are written.
const GATHER: Duration = Duration::from_millis(20);
/// The bytes that may wait for a slow reader. Lines past this are dropped and counted.
const BACKLOG: usize = 2 << 20;
/// How long an exiting process waits for a slow reader.
const PATIENCE: Duration = Duration::from_millis(250);

pub(in crate::cli) const DROPPED: &str = "nameguard_log_lines_dropped_total";

#[derive(Clone)]
pub(in crate::cli) struct Sink(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<u8>,
    /// Set by the first line of a batch, and cleared once everything is written.
    busy: bool,
}

impl Sink {
    pub(super) fn spawn(out: impl Write + Send + 'static) -> io::Result<Self> {
        let sink = Self(Arc::default());
        let writer = sink.clone();
        thread::Builder::new()
            .name("log".into())
            .spawn(move || writer.write_for_ever(out))?;
        Ok(sink)
    }

    pub(super) fn push(&self, line: &[u8]) {
        let mut state = self.state();
        if state.waiting.len() + line.len() > BACKLOG {
            drop(state);
            return count_dropped(line);
        }
        state.waiting.extend_from_slice(line);
        if !mem::replace(&mut state.busy, true) {
            self.0.changed.notify_all();
        }
    }

    /// Waits, briefly, until every line so far is written.
    pub(in crate::cli) fn flush(&self) {
        drop(
            self.0
                .changed
                .wait_timeout_while(self.state(), PATIENCE, |state| state.busy),
        );
    }

    fn write_for_ever(&self, mut out: impl Write) -> ! {
        let mut batch = Vec::new();
        loop {
            drop(self.0.changed.wait_while(self.state(), |state| !state.busy));
            thread::sleep(GATHER);
            mem::swap(&mut batch, &mut self.state().waiting);
            if out.write_all(&batch).is_err() {
                count_dropped(&batch);
            }
            batch.clear();

            let mut state = self.state();
            if state.waiting.is_empty() {
                state.busy = false;
                self.0.changed.notify_all();
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn count_dropped(lines: &[u8]) {
    let count = memchr::memchr_iter(b'\n', lines).count();
    metrics::counter!(DROPPED).increment(count as u64);
}
