//! Agenta's rule, and the rightful name that it gives over a series of writes.

use super::entry::{Author, Entry, Proof, Writer};
use super::name::Digest;
use super::time::Timestamp;

pub(crate) const MARKER_LENGTH: usize = 8;

/// The name that a session should have, and who controls it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rightful<'a> {
    /// The entry that gave the name.
    pub(crate) entry: Option<&'a Entry>,
    /// The entry that protects it. An automatic write never moves this.
    pub(crate) stamp: Option<&'a Entry>,
    /// Whether a person is known to have chosen this very name, or asked for it.
    pub(crate) is_certain: bool,
    /// A person's name that an agent replaced unasked, where the gateway did not stop it.
    pub(crate) lost: Option<&'a Entry>,
}

impl<'a> Rightful<'a> {
    /// Folds the rule over entries that landed, in their order of arrival.
    pub(super) fn of(landed: impl Iterator<Item = &'a Entry> + Clone) -> Self {
        Self::steps(landed).last().unwrap_or_default()
    }

    /// The result after each entry.
    pub(super) fn steps(
        landed: impl Iterator<Item = &'a Entry> + Clone,
    ) -> impl Iterator<Item = Self> {
        landed.clone().scan(Self::default(), move |state, entry| {
            let is_named = || landed.clone().any(|it| it.replaces == Some(entry.id));
            // A title that an authorization names was a person's to give up.
            let is_persons =
                entry.author() != Author::Automatic || (entry.proof.is_some() && is_named());
            *state = state.then(entry, is_persons);
            Some(*state)
        })
    }

    /// All that the rule goes by, apart from the name itself.
    pub(super) fn control(&self) -> impl PartialEq {
        let ids = [self.stamp, self.lost].map(|it| it.map(|entry| entry.id));
        (ids, self.is_certain, self.entry.map(Entry::author))
    }

    /// The first line that fits decides.
    fn then(self, next: &'a Entry, is_persons: bool) -> Self {
        let is_same = next.name == self.name();
        let was_asked_for = next.proof == Some(Proof::Renamed);
        let is_agents_on_request =
            |it: &&Entry| it.writer == Writer::Agent && it.proof == Some(Proof::Renamed);
        let replaced = Self {
            entry: Some(next),
            is_certain: false,
            ..self
        };
        // What a person has asked for is protected as their own name was.
        let granted = |is_certain| Self {
            stamp: self.stamp.or(self.lost),
            is_certain,
            lost: None,
            ..replaced
        };
        match (self.stamp, self.lost) {
            _ if next.writer == Writer::PutBack => self,
            _ if is_persons => Self {
                entry: Some(next),
                stamp: Some(next).filter(|_| !next.name.is_empty()),
                is_certain: next.author() == Author::Person || (is_same && self.is_certain),
                lost: None,
            },
            _ if is_same => self,
            (None, None) => replaced,
            _ if self.was_found_together_with(next) => self,
            _ if self.is_given_up_to(next) => granted(true),
            (_, Some(lost)) if lost.name == next.name => granted(lost.author() == Author::Person),
            _ if was_asked_for => granted(false),
            (None, _) => replaced,
            _ if next.observed => Self {
                stamp: None,
                lost: self.lost.or(self.entry),
                ..replaced
            },
            // Months may have passed, so the older name is not put back unasked.
            _ if next.writer == Writer::Found => Self {
                lost: (self.lost).or(self.entry.filter(|_| next.proof == Some(Proof::Overwrote))),
                ..replaced
            },
            _ if self.was_unprotected_for(next) => Self {
                lost: self.lost.or(self.entry.filter(is_agents_on_request)),
                ..replaced
            },
            _ => self,
        }
    }

    /// Whether `next` has an authorization for this name.
    fn is_given_up_to(&self, next: &Entry) -> bool {
        let mut named = [self.stamp, self.entry, self.lost].into_iter().flatten();
        named.any(|entry| next.replaces == Some(entry.id))
    }

    /// Two reads that overlap do not show which name came first.
    fn was_found_together_with(&self, next: &Entry) -> bool {
        let overlaps = |it: &Entry| it.writer == Writer::Found && it.time() >= next.began;
        next.writer == Writer::Found && self.entry.is_some_and(overlaps)
    }

    /// An agent gets past an automatic name only if the protection has come to light since.
    fn was_unprotected_for(&self, next: &Entry) -> bool {
        let is_earlier = |it: &Entry| it.author() == Author::Automatic && it.time() < next.began;
        next.writer == Writer::Agent && !self.is_certain && self.entry.is_some_and(is_earlier)
    }

    /// Empty if there is none.
    pub(crate) fn name(&self) -> &'a str {
        self.entry.map_or("", |entry| &entry.name)
    }

    /// Whether an automatic write needs an authorization to replace the name.
    pub(crate) fn is_protected(&self) -> bool {
        self.stamp.is_some()
    }

    /// Whether a person set, cleared or asked for it, so that it must be put back if need be.
    pub(super) fn is_persons(&self) -> bool {
        self.is_protected() || (self.entry).is_some_and(|it| it.author() != Author::Automatic)
    }
}

/// What an automatic write is judged against, and what a refusal tells.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standing<'a> {
    pub(crate) rightful: Rightful<'a>,
    /// The id of the session's row.
    pub(crate) row: &'a str,
    /// Never the same twice.
    pub(crate) revision: u64,
}

/// The state that a person asked an agent to replace.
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
    /// It has the name and revision, or their marker.
    Authorized,
}

/// Why an automatic write may not replace a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// The name is protected, and the write brings no authorization.
    IsManual,
    /// The transcript shows no message since the person's rename, so they cannot have asked.
    NotAsked,
    /// The authorization is for another name or revision.
    Changed,
    /// Only a person may clear a protected name.
    ClearIsManual,
}

impl Standing<'_> {
    /// Judges an automatic write, given when the person last sent a message. The first line that
    /// fits decides.
    pub(crate) fn judge(
        &self,
        name: &str,
        replacing: &Replacing,
        last_message: Option<Timestamp>,
    ) -> Result<Allowed, Refusal> {
        let current = self.rightful.name();
        let pair = (replacing.name.as_deref(), replacing.revision);
        if !self.rightful.is_protected() {
            Ok(Allowed::Unprotected)
        } else if name == current {
            Ok(Allowed::SameName)
        } else if name.is_empty() {
            Err(Refusal::ClearIsManual)
        } else if pair == (Some(current), Some(self.revision)) {
            Ok(Allowed::Authorized)
        } else if *replacing == Replacing::default() {
            Err(Refusal::IsManual)
        } else if replacing.marker != Some(self.marker()) {
            Err(Refusal::Changed)
        } else if self.set_at().is_some_and(|at| last_message <= Some(at)) {
            // So a parked call that simply tries again gets nowhere.
            Err(Refusal::NotAsked)
        } else {
            Ok(Allowed::Authorized)
        }
    }

    /// When a person last set the name or asked for it, if the gateway saw that.
    fn set_at(&self) -> Option<Timestamp> {
        let entries = [self.rightful.entry, self.rightful.stamp]
            .into_iter()
            .flatten();
        let seen = entries.filter(|entry| entry.writer != Writer::Found);
        seen.map(|entry| entry.began).max()
    }

    /// A token that stands for the name and revision, and cannot be made without them.
    pub(crate) fn marker(&self) -> String {
        const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
        let (row, revision, name) = (self.row, self.revision, self.rightful.name());
        let digest = Digest::of(&format!("{row} {revision} {name}"));
        let letter = |byte: &u8| char::from(ALPHABET[usize::from(byte % 32)]);
        digest.0[..MARKER_LENGTH].iter().map(letter).collect()
    }
}
