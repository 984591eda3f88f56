use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// Agenta cuts a message to this many code points to make a title of it.
const TITLE_LENGTH: usize = 60;

/// Trims as Python's `str.strip` does, which also takes the separators U+001C to U+001F.
pub fn trim(name: &str) -> &str {
    name.trim_matches(|c: char| c.is_whitespace() || ('\x1c'..='\x1f').contains(&c))
}

/// Whether a name is of a length that a message's title could have.
pub fn fits_a_title(name: &str) -> bool {
    !name.is_empty() && name.chars().nth(TITLE_LENGTH).is_none()
}

/// Whether `name` is what the browser or the API would make of `message`.
pub(super) fn is_title_of(name: &str, message: &str) -> bool {
    // JavaScript's `trim` takes U+FEFF and leaves U+0085, which moves the cut.
    let in_browser =
        message.trim_matches(|c: char| c == '\u{feff}' || (c.is_whitespace() && c != '\u{85}'));
    [in_browser, trim(message)].into_iter().any(|text| {
        let cut = text
            .char_indices()
            .nth(TITLE_LENGTH)
            .map_or(text.len(), |(at, _)| at);
        trim(&text[..cut]) == name
    })
}

/// Stands for a name in a write that nobody has authenticated yet, in a fixed size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest([u8; 16]);

impl Digest {
    /// The first 128 bits of the name's SHA-256.
    pub fn of(name: &str) -> Self {
        let hash = Sha256::digest(name);
        Self(std::array::from_fn(|at| hash[at]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trims_what_python_trims() {
        assert_eq!(trim("\x1c\u{a0}\u{3000}X\u{85}\x1f"), "X");
        assert_eq!(trim("\u{feff}X\u{200b}"), "\u{feff}X\u{200b}");
    }

    #[test]
    fn a_title_is_cut_by_code_points() {
        let message = "🦀".repeat(61);
        assert!(is_title_of(&"🦀".repeat(60), &message));
        assert!(!is_title_of(&"🦀".repeat(30), &message));
        assert!(fits_a_title(&"🦀".repeat(60)));
        assert!(!fits_a_title(&message));
    }

    #[test]
    fn a_title_cut_after_a_space_matches_its_trimmed_name() {
        let name = "x".repeat(59);
        assert!(is_title_of(&name, &format!("  {name} and more")));
    }

    #[test]
    fn a_pasted_byte_order_mark_does_not_hide_the_browsers_title() {
        assert!(is_title_of("Plan", "\u{feff}Plan"));
    }
}
