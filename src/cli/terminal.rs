//! Keeps other people's text from steering a terminal.

use std::fmt::{self, Display, Write as _};
use std::io::{self, Write};

use serde::Serialize;

/// Shows text with its control characters escaped, as in `\n` and `\u{1b}`.
pub(super) struct Escaped<'a>(pub(super) &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.contains(steers) {
            return out.pad(self.0);
        }
        self.0
            .chars()
            .try_for_each(|character| match steers(character) {
                true => write!(out, "{}", character.escape_default()),
                false => out.write_char(character),
            })
    }
}

/// Shows JSON with the control characters that its grammar allows in strings escaped too.
pub(super) struct EscapedJson<'a>(pub(super) &'a str);

impl Display for EscapedJson<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.contains(steers) {
            return out.write_str(self.0);
        }
        self.0
            .chars()
            .try_for_each(|character| match character != '\n' && steers(character) {
                true => write!(out, "\\u{:04x}", u32::from(character)),
                false => out.write_char(character),
            })
    }
}

pub(super) fn write_json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", EscapedJson(&serde_json::to_string(value)?))
}

/// Writes nothing for no rows. The last column is not padded, so it can hold text of any width.
pub(super) fn write_table<const N: usize>(
    out: &mut impl Write,
    title: &str,
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut lines = vec![headings.map(str::to_owned)];
    lines.extend(rows.map(|row| row.map(|cell| Escaped(&cell).to_string())));
    if lines.len() == 1 {
        return Ok(());
    }
    let widths: [usize; N] = std::array::from_fn(|column| {
        lines
            .iter()
            .map(|line| line[column].len())
            .fold(0, usize::max)
    });
    write!(out, "\n{title}")?;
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
