//! Whether a name is what the browser or the API would make of a message.

use super::name::is_space;

/// Agenta cuts a message to this many code points to make a title of it.
pub(crate) const TITLE_LENGTH: usize = 60;

const REDACTION: &str = "[ag:redacted:";
const SHORTEST_SECRET: usize = 16;

/// As much of a message as a title could come from, redactions included.
pub(super) fn start_of(message: &str) -> String {
    let message = message.trim_start_matches(is_blank);
    message.chars().take(4 * TITLE_LENGTH).collect()
}

/// Whitespace is ignored, as a title and a record join a message's parts differently.
pub(super) fn is_title_of(name: &str, message: &str) -> bool {
    let length = name.chars().take(TITLE_LENGTH + 1).count();
    let title = Title { length };
    length <= TITLE_LENGTH && title.matches(name, message, false)
}

/// Whether the name could be a title that was cut, and then perhaps trimmed of a space.
pub(super) fn is_full_length(name: &str) -> bool {
    (TITLE_LENGTH - 1..=TITLE_LENGTH).contains(&name.chars().count())
}

/// JavaScript's `trim` also takes U+FEFF.
fn is_blank(c: char) -> bool {
    is_space(c) || c == '\u{feff}'
}

struct Title {
    length: usize,
}

impl Title {
    /// A redaction alone would match any long word, so some `text_matched` must be literal.
    fn matches(&self, mut name: &str, mut message: &str, mut text_matched: bool) -> bool {
        loop {
            name = name.trim_start_matches(is_blank);
            let rest = message.trim_start_matches(is_blank);
            let Some(next) = name.chars().next() else {
                let gap = message[..message.len() - rest.len()].chars().count();
                let was_cut = self.length + gap.max(1) >= TITLE_LENGTH;
                return text_matched && (rest.is_empty() || was_cut);
            };
            let redacted = rest.strip_prefix(REDACTION);
            if let Some((_, after)) = redacted.and_then(|rest| rest.split_once(']')) {
                return self.matches_secret(name, after, text_matched);
            }
            let Some(rest) = rest.strip_prefix(next) else {
                return false;
            };
            (name, message, text_matched) = (&name[next.len_utf8()..], rest, true);
        }
    }

    /// The name goes on with one long word, or with as much of one as the cut left.
    fn matches_secret(&self, name: &str, after: &str, text_matched: bool) -> bool {
        let word = name.split(is_blank).next().unwrap_or_default();
        let ends = word.char_indices().map(|(at, c)| at + c.len_utf8());
        let mut ends = ends.skip(SHORTEST_SECRET - 1);
        (text_matched && word == name && self.length == TITLE_LENGTH)
            || ends.any(|end| self.matches(&name[end..], after, text_matched))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_is_the_whole_message_or_its_first_sixty_code_points() {
        let (crabs, xs) = (|n| "🦀".repeat(n), |n| "x".repeat(n));
        let key = "[ag:redacted:secret:0000]";
        for (name, message, is_title) in [
            (crabs(60), crabs(61), true),
            (crabs(30), crabs(61), false),
            (crabs(61), crabs(61), false),
            (xs(59), format!("  {} and more", xs(59)), true),
            (xs(57), format!("{}\n\n\nmore", xs(57)), true),
            (xs(57), format!("{} more", xs(57)), false),
            ("Plan".into(), "\u{feff}Plan".into(), true),
            ("One. Two.".into(), "One.Two.".into(), true),
            (String::new(), String::new(), false),
            (format!("Try {}?", xs(16)), format!("Try {key}?"), true),
            (format!("Try {}?", xs(15)), format!("Try {key}?"), false),
            (format!("Try {0} {0}", xs(9)), format!("Try {key}"), false),
            (format!("{} sk", xs(57)), format!("{} {key}", xs(57)), true),
            (xs(20), key.into(), false),
            (xs(60), format!("{key} and more"), false),
        ] {
            assert_eq!(is_title_of(&name, &message), is_title, "{name}: {message}");
        }
    }
}
