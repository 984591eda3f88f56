//! Keeps other people's text from steering a terminal.

use std::fmt::{self, Display, Write};

/// Shows text with its control and invisible characters escaped, as in `\n` and `\u{1b}`.
pub(super) struct Escaped<'a>(pub(super) &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return out.write_str(self.0);
        }
        self.0.chars().try_for_each(|character| match character {
            '\'' | '"' | '\\' => out.write_char(character),
            _ => character.escape_debug().fmt(out),
        })
    }
}
