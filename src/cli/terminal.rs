//! Keeps other people's text from steering a terminal.

use std::fmt::{self, Display, Write};

/// Shows text with its control characters escaped, as in `\n` and `\u{1b}`.
pub(super) struct Escaped<'a>(pub(super) &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.contains(steers) {
            return out.write_str(self.0);
        }
        self.0
            .chars()
            .try_for_each(|character| match steers(character) {
                true => character.escape_default().fmt(out),
                false => out.write_char(character),
            })
    }
}

/// Shows JSON with the control characters that its grammar allows in strings escaped too.
pub(super) struct EscapedJson<'a>(pub(super) &'a str);

impl Display for EscapedJson<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .chars()
            .try_for_each(|character| match character != '\n' && steers(character) {
                true => write!(out, "\\u{:04x}", u32::from(character)),
                false => out.write_char(character),
            })
    }
}

/// Controls, line and paragraph separators, and the marks that reorder a line.
fn steers(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}
