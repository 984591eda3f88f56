//! Output. Other people's text in it is kept from steering a terminal.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;

use serde::Serialize;

/// Shows text with its control characters escaped, as in `\n` and `\u{1b}`.
pub(super) struct Escaped<'a>(pub(super) &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&escape(self.0, |it| it.escape_default().to_string()))
    }
}

/// Escapes the control characters that JSON's grammar allows in strings too.
pub(super) fn escape_json(json: &str) -> Cow<'_, str> {
    escape(json, |character| match character {
        '\n' => character.into(),
        _ => format!("\\u{:04x}", u32::from(character)),
    })
}

fn escape(text: &str, spell: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(steers) {
        return text.into();
    }
    let show = |it| if steers(it) { spell(it) } else { it.into() };
    text.chars().map(show).collect()
}

/// Writes a line to stdout.
pub(super) fn say(line: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", Escaped(line))
}

/// Whether both go to one place, as they do at a terminal, under `docker exec -t` and with `2>&1`.
pub(super) fn stderr_is_stdout() -> bool {
    let identity = |stream: BorrowedFd<'_>| {
        let file = File::from(stream.try_clone_to_owned().ok()?)
            .metadata()
            .ok()?;
        Some((file.dev(), file.ino()))
    };
    identity(io::stdout().as_fd()) == identity(io::stderr().as_fd())
}

pub(super) fn quoted(name: &str) -> String {
    format!("\"{name}\"")
}

pub(super) fn write_json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", escape_json(&serde_json::to_string(value)?))
}

/// Writes nothing for no rows. The last column is not padded, so it can hold text of any width.
pub(super) fn write_table<const N: usize>(
    out: &mut impl Write,
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut lines = vec![headings.map(str::to_owned)];
    lines.extend(rows.map(|row| row.map(|cell| Escaped(&cell).to_string())));
    if lines.len() == 1 {
        return Ok(());
    }
    let width = |at: usize| lines.iter().map(|line| line[at].len()).fold(0, usize::max);
    let widths: [usize; N] = std::array::from_fn(width);
    writeln!(out)?;
    for line in &lines {
        for (cell, width) in line.iter().zip(widths).take(N - 1) {
            write!(out, "{cell}{}  ", " ".repeat(width - cell.len()))?;
        }
        writeln!(out, "{}", line[N - 1])?;
    }
    Ok(())
}

/// Controls, line and paragraph separators, and the marks that reorder a line.
fn steers(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}
