use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// Trims as Python's `str.strip` does, which also takes the separators U+001C to U+001F.
pub(crate) fn trim(name: &str) -> &str {
    name.trim_matches(is_space)
}

pub(super) fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

/// The first 128 bits of a text's SHA-256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Digest(pub(super) [u8; 16]);

impl Digest {
    pub(super) fn of(text: &str) -> Self {
        let hash = Sha256::digest(text);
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
}
