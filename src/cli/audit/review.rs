//! `audit --review`: asks the operator about each replaced name, as `git add -p` does about hunks.

use std::io::{self, Write};

use arcstr::ArcStr;

use crate::cli::keys::Key;
use crate::cli::restore::describe;
use crate::cli::terminal::{quoted, say};
use crate::guard::{Choice, Displaced, Operator, Restored};

const PROMPT: &str = "[r]estore the person's name, [k]eep the present one, [s]kip or [q]uit? ";

/// A session whose name was replaced, as the audit saw it.
pub(super) struct Case<'a> {
    pub(super) key: &'a Key,
    pub(super) project: ArcStr,
    pub(super) session: ArcStr,
    pub(super) name: ArcStr,
    pub(super) replaced: Displaced,
}

enum Decision {
    Write(Choice),
    Skip,
    Quit,
}

/// Returns how many of the operator's choices could not be carried out.
pub(super) async fn review(operator: &Operator, cases: &[Case<'_>]) -> io::Result<usize> {
    let mut failures = 0;
    for (number, case) in (1..).zip(cases) {
        say("")?;
        say(&format!(
            "({number}/{}) session {}",
            cases.len(),
            case.session
        ))?;
        let choice = match case.ask().await? {
            Decision::Write(choice) => choice,
            Decision::Skip => continue,
            Decision::Quit => break,
        };
        let (key, session) = (&case.key.secret, &case.session);
        match operator
            .restore(key, session, &case.project, choice, Some(&case.name))
            .await
        {
            Ok(Restored::Nothing) => say("the session has changed since, so nothing was written")?,
            Ok(restored) => say(&describe(&restored, session))?,
            Err(error) => {
                failures += 1;
                say(&format!("error: {error:#}"))?;
            }
        }
    }
    Ok(failures)
}

impl Case<'_> {
    async fn ask(&self) -> io::Result<Decision> {
        let message = self.replaced.message.as_deref();
        say(&format!(
            "  the person's name   {}",
            quoted(&self.replaced.name)
        ))?;
        say(&format!(
            "  their last message  {}",
            message.map_or("none".into(), quoted)
        ))?;
        say(&format!("  the present name    {}", quoted(&self.name)))?;
        loop {
            write!(io::stdout(), "{PROMPT}")?;
            io::stdout().flush()?;
            // Off this thread, so that connections which close meanwhile are noticed.
            let line = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?;
            let answer = line.transpose()?.unwrap_or("quit".into());
            return Ok(match &*answer.trim().to_lowercase() {
                "r" | "restore" => Decision::Write(Choice::Displaced(self.replaced.entry)),
                "k" | "keep" => Decision::Write(Choice::Present),
                "s" | "skip" => Decision::Skip,
                "q" | "quit" => Decision::Quit,
                _ => continue,
            });
        }
    }
}
