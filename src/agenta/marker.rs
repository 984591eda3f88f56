//! The marker, as in `[replace:k3f9x2qa]`: an authorization that fits in a description.

use crate::naming::{MARKER_ALPHABET, MARKER_LENGTH, trim};

const OPENING: &str = "[replace:";

pub(super) fn spell(token: &str) -> String {
    format!("{OPENING}{token}]")
}

/// The first marker's token, and the description with no marker. A model may put it anywhere.
pub(super) fn split(description: &str) -> Option<(String, String)> {
    let mut pieces = description.split(OPENING);
    let (mut token, mut rest) = (None, pieces.next()?.to_owned());
    for piece in pieces {
        match piece
            .split_once(']')
            .filter(|(text, _)| is_token(trim(text)))
        {
            Some((text, after)) => {
                token.get_or_insert_with(|| trim(text).to_ascii_lowercase());
                rest.push_str(after);
            }
            None => rest.extend([OPENING, piece]),
        }
    }
    Some((token?, trim(&rest).to_owned()))
}

fn is_token(text: &str) -> bool {
    let is_letter = |it: u8| MARKER_ALPHABET.contains(&it.to_ascii_lowercase());
    text.len() == MARKER_LENGTH && text.bytes().all(is_letter)
}
