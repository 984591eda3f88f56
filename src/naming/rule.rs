use serde::{Deserialize, Serialize};

use super::{Digest, Record};

/// A write that sets a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    /// The new name, trimmed. An empty one clears it.
    pub name: Digest,
    /// Who wants it.
    pub author: Author,
}

/// Who is behind an edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Author {
    /// A person.
    Person,
    /// A legacy browser, with a name that could be its auto-title. Counts as a person.
    Browser,
    /// An agent or an auto-title.
    Automatic(Replacing),
}

impl Author {
    /// An automatic author that brings no authorization.
    pub const UNASKED: Self = Self::Automatic(Replacing {
        name: None,
        revision: None,
    });

    /// Whether the rule applies to this author's edits.
    pub fn is_automatic(self) -> bool {
        matches!(self, Self::Automatic(_))
    }
}

/// The state that a person asked an agent to replace. Both halves make an authorization.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replacing {
    /// `replacing_name`, trimmed.
    pub name: Option<Digest>,
    /// `replacing_revision`.
    pub revision: Option<u64>,
}

impl Replacing {
    pub(super) fn exactly(record: &Record) -> Self {
        Self {
            name: Some(Digest::of(&record.name)),
            revision: Some(record.revision),
        }
    }
}

/// Why an automatic edit may not replace a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// A person chose the name, and the edit brings no authorization.
    IsManual,
    /// The authorization is for another name or revision.
    Changed,
    /// Only a person may clear a person's name.
    ClearIsManual,
}

/// Agenta's rule. The first line that fits decides.
pub fn judge(edit: &Edit, record: &Record) -> Result<(), Refusal> {
    let Author::Automatic(replacing) = edit.author else {
        return Ok(());
    };
    if !record.is_protected() {
        return Ok(());
    }
    let current = Replacing::exactly(record);
    if Some(edit.name) == current.name {
        Ok(())
    } else if edit.name == Digest::of("") {
        Err(Refusal::ClearIsManual)
    } else if replacing == current {
        Ok(())
    } else if replacing != Replacing::default() {
        Err(Refusal::Changed)
    } else {
        Err(Refusal::IsManual)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Origin, Source};
    use super::*;

    fn record(source: Source) -> Record {
        Record {
            name: "Mine".into(),
            source,
            revision: 3,
            ..Record::default()
        }
    }

    fn automatic(name: &str, replacing: Option<&str>, revision: Option<u64>) -> Edit {
        let replacing = Replacing {
            name: replacing.map(Digest::of),
            revision,
        };
        Edit {
            name: Digest::of(name),
            author: Author::Automatic(replacing),
        }
    }

    #[test]
    fn a_protected_name_yields_only_to_the_exact_pair() {
        let table = [
            (automatic("Mine", Some("Other"), Some(9)), Ok(())),
            (
                automatic("", Some("Mine"), Some(3)),
                Err(Refusal::ClearIsManual),
            ),
            (automatic("New", Some("Mine"), Some(3)), Ok(())),
            (
                automatic("New", Some("Mine"), Some(2)),
                Err(Refusal::Changed),
            ),
            (
                automatic("New", Some("mine"), Some(3)),
                Err(Refusal::Changed),
            ),
            (automatic("New", Some("Mine"), None), Err(Refusal::Changed)),
            (automatic("New", None, Some(3)), Err(Refusal::Changed)),
            (automatic("New", None, None), Err(Refusal::IsManual)),
        ];
        for (edit, verdict) in table {
            assert_eq!(judge(&edit, &record(Source::Person)), verdict, "{edit:?}");
            assert_eq!(
                judge(&edit, &record(Source::Unproven(Origin::Found))),
                verdict,
                "{edit:?}"
            );
            assert_eq!(judge(&edit, &record(Source::Automatic)), Ok(()), "{edit:?}");
        }
    }

    #[test]
    fn a_person_is_never_refused() {
        for author in [Author::Person, Author::Browser] {
            let clear = Edit {
                name: Digest::of(""),
                author,
            };
            assert_eq!(judge(&clear, &record(Source::Person)), Ok(()));
        }
    }
}
