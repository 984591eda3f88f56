//! `nameguard dump` and `nameguard load`: the store as JSON Lines.

mod line;
mod load;
mod reader;

use std::io::{self, BufWriter, Write};

use anyhow::Context;

use self::line::{Dumped, Line};
pub(super) use self::load::load;
use super::progress::Progress;
use super::sessions::{Sessions, Stored};
use super::settings::StoreSettings;
use super::terminal::write_json_line;

pub(super) async fn dump(settings: StoreSettings) -> anyhow::Result<()> {
    let sessions = Sessions::attach(settings.store.place())?;
    let progress = Progress::beside_file("");
    let written = write(&sessions, &progress).await;
    written.context("cannot write the dump")?;
    let (place, count) = (sessions.place, progress.sessions());
    progress.tell(format_args!("sessions dumped from {place}: {count}"));
    progress.finish("dump")
}

async fn write(sessions: &Sessions<'_>, progress: &Progress) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 * 1024, io::stdout().lock());
    let write = |it: Stored| write_json_line(&mut out, &Dumped::new(it.id, &it.bytes));
    sessions.write_each(progress, write).await?;
    // A pipeline hides this command's own exit status, so `load` must fail too.
    if progress.gaps() == 0 {
        let sessions = progress.sessions().0;
        write_json_line(&mut out, &Line::End { sessions })?;
    }
    out.flush()
}
