//! `nameguard export`: prints SQL that hands the protected names to Agenta's own guard.

mod sql;

use std::io::{self, BufWriter, Write};

use anyhow::Context;
use indicatif::HumanCount;

use super::progress::Progress;
use super::record::{Record, Source};
use super::sessions::{Sessions, Stored};
use super::settings::StoreSettings;

pub(super) async fn run(settings: StoreSettings) -> anyhow::Result<()> {
    let sessions = Sessions::attach(settings.store.place())?;
    let progress = Progress::beside_file("-- ");
    let names = write(&sessions, &progress).await;
    let names = HumanCount(names.context("cannot write the SQL")?);
    let (place, read) = (sessions.place, progress.sessions());
    progress.tell(format_args!(
        "sessions read from {place}: {read}; names exported: {names}"
    ));
    progress.finish("export")
}

/// Returns how many protected names it wrote.
async fn write(sessions: &Sessions<'_>, progress: &Progress) -> io::Result<u64> {
    let mut out = BufWriter::with_capacity(64 * 1024, io::stdout().lock());
    let (floor, mut names) = (sessions.now().await.as_millis(), 0);
    sql::write_head(&mut out)?;
    let write = |Stored { id, session, .. }| {
        let warn = |what| progress.tell(format_args!("warning: session {id} has {what}"));
        if (session.journals.iter()).any(|it| it.unanswered().next().is_some()) {
            warn("an unanswered write; if it lands, Agenta's own guard will not put the name back");
        }
        for journal in &session.journals {
            let Some(record) = Record::of(journal) else {
                continue;
            };
            if record.source == Source::Replaced {
                warn(
                    "a replaced name, which is not stamped; `nameguard audit --review` settles it",
                );
            }
            if sql::is_uuid(record.project_id) && sql::is_uuid(record.row_id) {
                sql::write_row(&mut out, &record, floor, journal.wrong_stamp_from())?;
                names += u64::from(!matches!(
                    record.source,
                    Source::Automatic | Source::Replaced
                ));
            } else {
                progress.leave_out(format_args!("session {id}: its ids are not Agenta's UUIDs"));
            }
        }
        Ok(())
    };
    sessions.write_each(progress, write).await?;
    sql::write_tail(&mut out, progress.gaps() == 0)?;
    out.flush().map(|()| names)
}
