//! What a command that goes through many sessions says on stderr.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anyhow::ensure;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use super::terminal::{Escaped, stderr_is_stdout};

pub(super) struct Progress {
    spinner: ProgressBar,
    /// The sessions and whole servers that had to be left out.
    gaps: Cell<u64>,
    postscript: Option<Postscript>,
}

/// Messages that end up in the file that the command prints. They are kept until that is complete,
/// and then follow it as comments.
struct Postscript {
    comment: &'static str,
    text: RefCell<String>,
}

impl Drop for Postscript {
    fn drop(&mut self) {
        write_to_stderr(self.text.get_mut());
    }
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

    /// For a command that prints a file for a program to read, in which `comment` starts a comment.
    pub(super) fn beside_file(comment: &'static str) -> Self {
        let text = RefCell::default();
        Self {
            postscript: stderr_is_stdout().then(|| Postscript { comment, text }),
            ..Self::beside_output()
        }
    }

    fn of(spinner: ProgressBar) -> Self {
        Self {
            spinner,
            gaps: Cell::default(),
            postscript: None,
        }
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
        match &self.postscript {
            Some(Postscript { comment, text }) => text.borrow_mut().extend([*comment, &line]),
            None => self.aside(|| write_to_stderr(&line)),
        }
    }

    /// Clears the spinner while something else is written.
    pub(super) fn aside<T>(&self, write: impl FnOnce() -> T) -> T {
        self.spinner.suspend(write)
    }

    /// Clears the spinner for good.
    pub(super) fn clear(&self) {
        self.spinner.finish_and_clear();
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

fn write_to_stderr(text: &str) {
    // The exit status still tells of a gap if stderr is closed.
    let _ = io::stderr().write_all(text.as_bytes());
}
