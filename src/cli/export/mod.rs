//! `nameguard export`: prints SQL that hands the protected names to Agenta's own guard.

mod sql;

use std::io::{self, BufWriter, Write};

use anyhow::Context;
use futures_util::StreamExt;
use indicatif::HumanCount;

use super::progress::Progress;
use super::record::{Record, Source};
use super::sessions::{Sessions, Stored};
use super::settings::StoreSettings;

pub(super) async fn run(settings: StoreSettings) -> anyhow::Result<()> {
    let sessions = Sessions::attach(settings.store.place())?;
    let progress = Progress::beside_output();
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
    let mut walk = sessions.walk().await;
    while let Some(next) = walk.next().await {
        let Some(Stored { id, session, .. }) = progress.cover(next) else {
            continue;
        };
        for journal in &session.journals {
            let mut record = Record::of(journal);
            if let Some(record) = record
                .as_mut()
                .filter(|_| journal.rightful().lost.is_some())
            {
                // The gateway protects it only for the sake of the name that it replaced.
                record.source = Source::Automatic;
                progress.tell(format_args!(
                    "warning: session {id} has lost a person's name; `nameguard audit --repair` puts it back"
                ));
            }
            match record {
                Some(record) if sql::is_uuid(record.project_id) && sql::is_uuid(record.row_id) => {
                    sql::write_row(&mut out, &record, floor, journal.wrong_stamp_from())?;
                    names += u64::from(record.source != Source::Automatic);
                }
                Some(_) => {
                    progress.leave_out(format_args!("session {id}: its ids are not Agenta's UUIDs"))
                }
                None => {}
            }
        }
        if session
            .journals
            .iter()
            .any(|it| it.unanswered().next().is_some())
        {
            progress.tell(format_args!(
                "warning: session {id} has a write in doubt; \
                 if it lands, Agenta's own guard will not undo it"
            ));
        }
    }
    sql::write_tail(&mut out, progress.gaps() == 0)?;
    out.flush().map(|()| names)
}
