//! `nameguard export`: prints SQL that hands the protected names to Agenta's own guard.

mod sql;

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::{Context, ensure};
use futures_util::StreamExt;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use super::settings::StoreSettings;
use super::terminal::Escaped;
use crate::naming::Ledger;
use crate::store::Store;

pub(super) async fn run(settings: StoreSettings) -> anyhow::Result<()> {
    let place = settings.store.place();
    let store = place.attach()?;
    // indicatif draws only on a terminal; there it would tangle with SQL on the same screen.
    let progress = match io::stdout().is_terminal() {
        true => ProgressBar::hidden(),
        false => ProgressBar::new_spinner(),
    };
    progress.set_style(ProgressStyle::with_template(
        "{spinner} {human_pos} sessions read",
    )?);
    let mut export = Export {
        out: BufWriter::with_capacity(64 * 1024, io::stdout().lock()),
        floor: jiff::Timestamp::now().as_millisecond().unsigned_abs(),
        progress,
        names: 0,
        gaps: 0,
    };
    let written = export.write(&*store).await;
    export.progress.finish_and_clear();
    written.context("cannot write the SQL")?;

    let (names, sessions) = (
        HumanCount(export.names),
        HumanCount(export.progress.position()),
    );
    export.tell(format_args!(
        "sessions read from {place}: {sessions}; names exported: {names}"
    ));
    ensure!(
        export.gaps == 0,
        "the export is incomplete; mend what is listed above and run it again"
    );
    Ok(())
}

struct Export<W> {
    out: W,
    floor: u64,
    progress: ProgressBar,
    names: u64,
    /// The records, sessions and whole servers that had to be left out.
    gaps: u64,
}

impl<W: Write> Export<W> {
    async fn write(&mut self, store: &dyn Store) -> io::Result<()> {
        sql::write_head(&mut self.out)?;
        let mut sessions = store.scan();
        while let Some(next) = sessions.next().await {
            match next {
                Ok((session, ledger)) => self.write_session(&session, &ledger)?,
                Err(error) => self.leave_out(error),
            }
        }
        sql::write_tail(&mut self.out, self.gaps == 0)?;
        self.out.flush()
    }

    fn write_session(&mut self, session: &str, ledger: &[u8]) -> io::Result<()> {
        self.progress.inc(1);
        let ledger = Ledger::decode(ledger).unwrap_or_else(|error| {
            self.leave_out(format_args!("session {session}: {error}"));
            Ledger::default()
        });
        for (project, record) in ledger
            .records
            .iter()
            .filter(|(_, record)| record.is_protected())
        {
            if sql::is_uuid(project) && sql::is_uuid(&record.row) {
                sql::write_row(&mut self.out, project, record, self.floor)?;
                self.names += 1;
            } else {
                self.leave_out(format_args!(
                    "session {session}: its ids are not Agenta's UUIDs"
                ));
            }
        }
        if !ledger.doubts.is_empty() {
            self.tell(format_args!(
                "warning: session {session} has a write in doubt; \
                 if it lands, Agenta's own guard will not undo it"
            ));
        }
        Ok(())
    }

    fn leave_out(&mut self, why: impl Display) {
        self.gaps += 1;
        self.tell(format_args!("not covered: {why}"));
    }

    fn tell(&self, line: impl Display) {
        let line = format!("{}\n", Escaped(&line.to_string()));
        // The exit status and the script still tell of a gap if stderr is closed.
        let _ = self
            .progress
            .suspend(|| io::stderr().write_all(line.as_bytes()));
    }
}
