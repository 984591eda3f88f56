use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Author, Digest, Doubt, Timestamp, judge};

/// How long a record that is not a person's outlasts its last use.
pub(super) const IDLE_LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// A session as the API shows it: the truth about its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// Changes when the session is hard-deleted and made again.
    pub id: String,
    /// The project that the caller's credential stands for.
    pub project: String,
    /// Trimmed. `None` until the session is first named.
    pub name: Option<String>,
}

impl Row {
    /// The name, empty if there is none.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }
}

/// The truth about a name's source and revision, for one session of one project.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// The id of the row that this is about.
    pub row: String,
    /// Trimmed, and empty if there is none.
    pub name: String,
    /// Who controls the name.
    pub source: Source,
    /// Rises with every change of name.
    pub revision: u64,
    /// When a person's last write arrived.
    pub person_at: Timestamp,
    /// When the record was last used.
    pub used_at: Timestamp,
    /// The protected name that this one replaced unseen, in case a sender owns up to it later.
    pub replaced: Option<Replaced>,
}

/// A protected name that gave way to a write which the store had not heard of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replaced {
    name: String,
    source: Source,
    noticed_at: Timestamp,
}

/// Who controls a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// A person chose it, or asked for it.
    Person,
    /// An agent or an auto-title did, or the name is empty.
    #[default]
    Automatic,
    /// Only the transcript can tell. Until it does, the name is kept as a person's.
    Unproven(Origin),
}

/// How an unproven name came to be recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// A legacy browser wrote it, so it is a person's or the auto-title.
    Browser,
    /// It was in the row, and the gateway did not see it written.
    Found,
}

impl Record {
    /// Whether an automatic edit needs an authorization to replace the name.
    pub fn is_protected(&self) -> bool {
        self.source != Source::Automatic
    }

    /// Records that `author`'s write, which arrived `at`, set the name.
    pub fn apply(&mut self, author: Author, name: &str, at: Timestamp) {
        let unchanged = self.name == name;
        self.source = match author {
            _ if name.is_empty() => Source::Automatic,
            Author::Person => Source::Person,
            Author::Browser if unchanged && self.source == Source::Person => Source::Person,
            Author::Browser => Source::Unproven(Origin::Browser),
            Author::Automatic(_) if unchanged => self.source,
            // A rename that a person asked for is theirs to keep.
            Author::Automatic(asked)
                if self.is_protected() && asked.name == Some(Digest::of(&self.name)) =>
            {
                Source::Person
            }
            Author::Automatic(_) => Source::Automatic,
        };
        if !author.is_automatic() {
            self.person_at = self.person_at.max(at);
        }
        if !(unchanged && author.is_automatic()) {
            self.replaced = None;
        }
        if !unchanged {
            name.clone_into(&mut self.name);
            self.revision += 1;
        }
    }

    /// Records the transcript's verdict on an unproven name.
    pub fn prove(&mut self, verdict: Source) {
        if (self.source, verdict) == (Source::Unproven(Origin::Browser), Source::Automatic) {
            // The auto-title was no person's write, so it must not outrank one.
            self.person_at = Timestamp::default();
        }
        self.source = verdict;
    }

    /// Records a name that the gateway did not see written.
    pub fn find(&mut self, name: &str, now: Timestamp) {
        self.replaced = self.is_protected().then(|| Replaced {
            name: self.name.clone(),
            source: self.source,
            noticed_at: now,
        });
        self.source = match self.source {
            _ if name.is_empty() => Source::Automatic,
            Source::Person => Source::Person,
            _ => Source::Unproven(Origin::Found),
        };
        name.clone_into(&mut self.name);
        self.outrun_revisions(now);
    }

    /// Takes a find back, if a write that `arrived` before it turns out to explain it.
    pub(super) fn unfind(&mut self, arrived: Timestamp) {
        if let Some(Replaced { name, source, .. }) = self
            .replaced
            .take_if(|replaced| arrived < replaced.noticed_at)
        {
            (self.name, self.source) = (name, source);
            self.revision += 1;
        }
    }

    /// Moves past every revision that was given out and then forgotten.
    pub(super) fn outrun_revisions(&mut self, now: Timestamp) {
        self.revision = now.as_millis().max(self.revision + 1);
    }

    /// Judges a write that landed late, as of today.
    pub(super) fn allows(&self, late: &Doubt) -> bool {
        let superseded = !late.edit.author.is_automatic() && late.arrived < self.person_at;
        !superseded && judge(&late.edit, self).is_ok()
    }

    /// `None` for a person's record, which is kept.
    pub(super) fn expires(&self) -> Option<Timestamp> {
        (self.source != Source::Person).then(|| self.used_at + IDLE_LIFE)
    }
}
