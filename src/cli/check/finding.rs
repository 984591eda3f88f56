//! One line of the report.

use std::fmt::Display;
use std::io::{self, Write};

use crate::cli::terminal::Escaped;

pub(super) struct Finding {
    grade: Grade,
    fact: String,
    remedy: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Grade {
    Ok,
    Warning,
    Failure,
}

impl Finding {
    pub(super) fn ok(fact: impl Display) -> Self {
        Self::new(Grade::Ok, fact)
    }

    /// The gateway works, with less protection than it could give.
    pub(super) fn warning(fact: impl Display) -> Self {
        Self::new(Grade::Warning, fact)
    }

    /// The gateway cannot work.
    pub(super) fn failure(fact: impl Display) -> Self {
        Self::new(Grade::Failure, fact)
    }

    fn new(grade: Grade, fact: impl Display) -> Self {
        // The alternate form of an error has its causes.
        Self {
            grade,
            fact: format!("{fact:#}"),
            remedy: None,
        }
    }

    pub(super) fn remedy(self, remedy: &'static str) -> Self {
        Self {
            remedy: Some(remedy),
            ..self
        }
    }

    pub(super) fn is_failure(&self) -> bool {
        self.grade == Grade::Failure
    }

    pub(super) fn write(&self, out: &mut impl Write, subject: &str) -> io::Result<()> {
        let grade = match self.grade {
            Grade::Ok => "ok",
            Grade::Warning => "warn",
            Grade::Failure => "FAIL",
        };
        writeln!(out, "{grade:<6}{subject:<10}{}", Escaped(&self.fact))?;
        self.remedy
            .map_or(Ok(()), |remedy| writeln!(out, "{:16}{remedy}", ""))
    }
}
