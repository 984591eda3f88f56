//! One line of the report.

use std::fmt::Display;
use std::io::{self, Write};

use crate::cli::terminal::Escaped;

pub(super) struct Finding {
    grade: &'static str,
    fact: String,
    remedy: Option<&'static str>,
}

const FAILURE: &str = "FAIL";

impl Finding {
    pub(super) fn ok(fact: impl Display) -> Self {
        Self::new("ok", fact)
    }

    /// The gateway works, with less protection than it could give.
    pub(super) fn warning(fact: impl Display) -> Self {
        Self::new("warn", fact)
    }

    /// The gateway cannot work.
    pub(super) fn failure(fact: impl Display) -> Self {
        Self::new(FAILURE, fact)
    }

    fn new(grade: &'static str, fact: impl Display) -> Self {
        // The alternate form of an error has its causes.
        Self {
            grade,
            fact: format!("{fact:#}"),
            remedy: None,
        }
    }

    pub(super) fn remedy(self, remedy: &'static str) -> Self {
        let remedy = Some(remedy);
        Self { remedy, ..self }
    }

    pub(super) fn is_failure(&self) -> bool {
        self.grade == FAILURE
    }

    pub(super) fn write(&self, out: &mut impl Write, subject: &str) -> io::Result<()> {
        let (grade, fact) = (self.grade, Escaped(&self.fact));
        writeln!(out, "{grade:<6}{subject:<10}{fact}")?;
        (self.remedy.iter()).try_for_each(|remedy| writeln!(out, "{:16}{remedy}", ""))
    }
}
