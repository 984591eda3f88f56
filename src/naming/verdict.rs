//! Whether a new automatic write may be sent.

use super::name::Digest;
use super::rule::Rightful;
use super::time::Timestamp;
use super::transcript::Transcript;

pub(crate) const MARKER_LENGTH: usize = 8;
pub(crate) const MARKER_ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

/// What an automatic write is judged against, and what a refusal tells.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standing<'a> {
    pub(crate) rightful: Rightful<'a>,
    /// The id of the session's row.
    pub(crate) row: &'a str,
    /// Never the same twice.
    pub(crate) revision: u64,
}

/// The state that an agent says it was asked to replace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Replacing {
    /// `replacing_name`, trimmed.
    pub(crate) name: Option<String>,
    /// `replacing_revision`.
    pub(crate) revision: Option<u64>,
    /// Stands for both, from a caller that can send neither.
    pub(crate) marker: Option<String>,
}

/// Why an automatic write may be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Allowed {
    /// No person controls the name.
    Unprotected,
    /// It changes nothing.
    SameName,
    /// It names the present state. Whether the person asked is for the transcript to say.
    Authorized(Authorization),
}

/// How a write names the present state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Authorization {
    /// With `replacing_name` and `replacing_revision`.
    Pair,
    /// With the marker in its description.
    Marker,
}

/// Why an automatic write may not replace a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// The name is protected, and the write brings no authorization.
    IsManual,
    /// The person has sent no message since their rename, so they cannot have asked.
    NotAsked,
    /// The authorization is for another name or revision.
    Changed,
    /// Only a person may clear a protected name.
    ClearIsManual,
}

impl Standing<'_> {
    /// Judges an automatic write of this name. The first line that fits decides.
    pub(crate) fn judge(&self, name: &str, replacing: &Replacing) -> Result<Allowed, Refusal> {
        let current = self.rightful.name();
        let pair = (replacing.name.as_deref(), replacing.revision);
        if !self.rightful.is_protected() {
            Ok(Allowed::Unprotected)
        } else if name == current {
            Ok(Allowed::SameName)
        } else if name.is_empty() {
            Err(Refusal::ClearIsManual)
        } else if *replacing == Replacing::default() {
            Err(Refusal::IsManual)
        } else if pair == (Some(current), Some(self.revision)) {
            Ok(Allowed::Authorized(Authorization::Pair))
        } else if replacing.marker == Some(self.marker()) {
            Ok(Allowed::Authorized(Authorization::Marker))
        } else {
            Err(Refusal::Changed)
        }
    }

    /// A token that stands for the name and revision, and cannot be made without them.
    pub(crate) fn marker(&self) -> String {
        let (row, revision, name) = (self.row, self.revision, self.rightful.name());
        let digest = Digest::of(&format!("{row} {revision} {name}"));
        let letter = |byte: &u8| char::from(MARKER_ALPHABET[usize::from(byte % 32)]);
        digest.0[..MARKER_LENGTH].iter().map(letter).collect()
    }
}

impl Authorization {
    /// Whether it holds for a write of this name, given that the person renamed the session at
    /// `renamed_at`. `None` if a pair's call may still be on its way to the transcript.
    ///
    /// A refusal hands out the authorization, so a parked call could simply try again with it.
    pub(crate) fn holds(
        self,
        name: &str,
        renamed_at: Timestamp,
        transcript: &Transcript,
    ) -> Option<bool> {
        let last_message = transcript.last_message();
        if last_message > Some(renamed_at) {
            return Some(true);
        }
        match self {
            _ if !transcript.is_whole => None,
            Self::Marker => Some(false),
            // Scripts send pairs too, and Agenta takes them. Only an agent's call shows here.
            Self::Pair if last_message.is_none() => Some(true),
            Self::Pair => (transcript.waiting_call(name) > Some(renamed_at)).then_some(false),
        }
    }
}
