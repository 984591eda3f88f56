//! Where the log's thread writes.

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

pub(super) const DROPPED: &str = "nameguard_log_lines_dropped_total";

/// Lines queue up meanwhile. Waking the thread for each one would cost more than formatting it.
const PAUSE: Duration = Duration::from_millis(20);
const BATCH_BYTES: usize = 64 * 1024;

/// Writes lines to stderr in batches, and counts those that it does not take.
#[derive(Default)]
pub(super) struct Stderr(Vec<u8>);

impl Stderr {
    fn write_batch(&mut self) {
        if io::stderr().write_all(&self.0).is_err() {
            let lines = self.0.iter().filter(|&&byte| byte == b'\n').count();
            metrics::counter!(DROPPED).increment(lines as u64);
        }
        self.0.clear();
    }
}

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.extend_from_slice(line);
        if self.0.len() >= BATCH_BYTES {
            self.write_batch();
        }
        Ok(line.len())
    }

    /// The log's thread calls this whenever it has emptied its queue.
    fn flush(&mut self) -> io::Result<()> {
        self.write_batch();
        thread::sleep(PAUSE);
        Ok(())
    }
}
