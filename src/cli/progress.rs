//! What a command that goes through many sessions says on stderr.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anyhow::ensure;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use super::terminal::Escaped;

pub(super) struct Progress {
    spinner: ProgressBar,
    /// The sessions and whole servers that had to be left out.
    gaps: Cell<u64>,
}

impl Progress {
    /// indicatif draws only if stderr is a terminal.
    pub(super) fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {human_pos} sessions in {elapsed}");
        let spinner = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
        Self::of(spinner.with_finish(ProgressFinish::AndClear))
    }

    /// For a command that streams to stdout, which would tangle with a spinner on one screen.
    pub(super) fn beside_output() -> Self {
        match io::stdout().is_terminal() {
            true => Self::of(ProgressBar::hidden()),
            false => Self::new(),
        }
    }

    fn of(spinner: ProgressBar) -> Self {
        let gaps = Cell::default();
        Self { spinner, gaps }
    }

    pub(super) fn sessions(&self) -> HumanCount {
        HumanCount(self.spinner.position())
    }

    /// Counts a session, or lists why it was left out.
    pub(super) fn cover<T>(&self, session: anyhow::Result<T>) -> Option<T> {
        let session = session.inspect(|_| self.spinner.inc(1));
        session.map_err(|error| self.leave_out(error)).ok()
    }

    pub(super) fn leave_out(&self, why: impl Display) {
        self.gaps.update(|gaps| gaps + 1);
        self.tell(format_args!("not covered: {why:#}"));
    }

    pub(super) fn gaps(&self) -> u64 {
        self.gaps.get()
    }

    pub(super) fn tell(&self, line: impl Display) {
        let line = format!("{}\n", Escaped(&line.to_string()));
        // The exit status still tells of a gap if stderr is closed.
        let _ = self.aside(|| io::stderr().write_all(line.as_bytes()));
    }

    /// Clears the spinner while something else is written.
    pub(super) fn aside<T>(&self, write: impl FnOnce() -> T) -> T {
        self.spinner.suspend(write)
    }

    /// Fails if anything was left out of the work that `noun` names.
    pub(super) fn finish(self, noun: &str) -> anyhow::Result<()> {
        ensure!(
            self.gaps() == 0,
            "the {noun} is incomplete; mend what is listed above and run it again"
        );
        Ok(())
    }
}
