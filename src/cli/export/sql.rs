//! The script for `psql`.

use std::io::{self, Write};

use crate::cli::record::{Record, Source};

pub(super) fn write_head(out: &mut impl Write) -> io::Result<()> {
    out.write_all(include_bytes!("head.sql"))
}

/// Writes a row of the `COPY`. Both ids must be UUIDs.
///
/// The revision is at least `floor`, the export's time in milliseconds. That is above any count of
/// the API's own, so a row that has reached it was stamped by this script and is left alone.
/// An automatic name has instead the revision from which a stamp on it is wrong, if any. Only an
/// operator can say whose a replaced name is, so its row is left as it is.
pub(super) fn write_row(
    out: &mut impl Write,
    record: &Record<'_>,
    floor: u64,
    lift_from: Option<u64>,
) -> io::Result<()> {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let revision = match record.source {
        Source::Automatic => lift_from,
        Source::Replaced => None,
        _ => Some(record.revision.saturating_add(1).max(floor)),
    };
    let revision = revision.map_or(r"\N".to_owned(), |it| it.to_string());
    let (project, row, source) = (record.project_id, record.row_id, record.source);
    write!(out, "{project}\t{row}\t{source}\t{revision}\t")?;
    let mut hex = Vec::with_capacity(2 * record.name.len());
    for &byte in record.name.as_bytes() {
        hex.push(DIGITS[usize::from(byte >> 4)]);
        hex.push(DIGITS[usize::from(byte & 0xf)]);
    }
    out.write_all(&hex)?;
    writeln!(out)
}

pub(super) fn write_tail(out: &mut impl Write, is_complete: bool) -> io::Result<()> {
    out.write_all(include_bytes!("merge.sql"))?;
    if !is_complete {
        // A pipeline hides the export's own exit status, so psql must fail too.
        let message = "the export is incomplete: nameguard could not read all of its store";
        writeln!(out, "DO $$ BEGIN RAISE '{message}'; END $$;")?;
    }
    writeln!(out, r"\endif")
}

/// Of the spellings that parse, Postgres takes the one that the API gives.
pub(super) fn is_uuid(id: &str) -> bool {
    id.parse::<uuid::fmt::Hyphenated>().is_ok()
}
