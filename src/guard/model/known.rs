//! What a gateway can know of a session, in the model, and the name that follows from it.

use super::transcript::{Author, Time, Transcript};

/// How a write came to be known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source {
    /// It crossed a gateway, which could tell who sent it.
    Sent(Author),
    /// It crossed a gateway, and only the transcript tells a title from a person's name.
    LegacyBrowser {
        cleared_at: Option<Time>,
    },
    /// It crossed a gateway with an authorization that held.
    Authorized,
    Found(Author),
    /// Agenta refused to replace it, for a stamp that no gateway had caused.
    Stamped,
    PutBack,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Write {
    pub(super) at: Time,
    /// A session that is made again has another row, and starts afresh.
    pub(super) row: String,
    pub(super) name: String,
    pub(super) source: Source,
    pub(super) was_observed: bool,
}

/// The writes that landed, in order.
#[derive(Clone, Debug, Default)]
pub(super) struct Known(pub(super) Vec<Write>);

/// What the rule makes of those.
#[derive(Debug, Default)]
pub(super) struct Outcome {
    pub(super) name: String,
    /// The name that a person last chose, or cleared, and when.
    pub(super) chosen: Option<(String, Time)>,
    pub(super) author: Option<Author>,
    /// When a gateway saw the person's own rename.
    pub(super) renamed_at: Option<Time>,
    /// The first name to replace theirs, and whether a gateway saw it come as an auto-title.
    pub(super) replaced_by: Option<(String, bool)>,
    pub(super) cleared_at: Option<Time>,
    /// The name of the last write, which the row has unless another has bypassed the gateway.
    pub(super) last: String,
}

impl Outcome {
    pub(super) fn protected(&self) -> Option<&(String, Time)> {
        self.chosen.as_ref().filter(|(name, _)| !name.is_empty())
    }

    /// Whether a late write has taken the place of a name that a person chose.
    pub(super) fn needs_putting_back(&self) -> bool {
        self.last != self.name && self.chosen.as_ref().is_some_and(|it| it.0 == self.name)
    }

    /// The person's name, if the row has another.
    pub(super) fn displaced(&self) -> Option<&str> {
        let (name, _) = self.protected()?;
        (*name != self.last).then_some(name)
    }

    fn choose(&mut self, write: &Write, author: Author) {
        let is_confirmed = author == Author::Unproven
            && matches!(self.author, Some(Author::Person | Author::AskedAgent))
            && self.chosen.as_ref().is_some_and(|it| it.0 == write.name);
        self.author = Some(if is_confirmed { Author::Person } else { author });
        self.chosen = Some((write.name.clone(), write.at));
        (self.name, self.replaced_by) = (write.name.clone(), None);
    }

    fn take(&mut self, write: &Write, transcript: &Transcript) {
        self.last.clone_from(&write.name);
        let is_found = matches!(write.source, Source::Found(_) | Source::Stamped);
        let author = match write.source {
            Source::PutBack => return,
            Source::Authorized => return self.choose(write, Author::Person),
            Source::Sent(author) | Source::Found(author) => author,
            Source::Stamped => Author::Person,
            Source::LegacyBrowser { cleared_at } => {
                transcript.author_of_browsers(&write.name, cleared_at)
            }
        };
        if write.name.is_empty() {
            self.cleared_at = Some(write.at);
        }
        if !matches!(author, Author::Agent | Author::Title) {
            self.choose(write, author);
            self.renamed_at = (!is_found && !write.name.is_empty()).then_some(write.at);
        } else if self.protected().is_none() {
            self.name.clone_from(&write.name);
        } else if (is_found || write.was_observed || self.replaced_by.is_some())
            && write.name != self.name
        {
            let is_seen_title = author == Author::Title && !is_found;
            self.replaced_by
                .get_or_insert((write.name.clone(), is_seen_title));
            self.name.clone_from(&write.name);
        }
    }
}

impl Known {
    pub(super) fn outcome(&self, row: &str, transcript: &Transcript) -> Outcome {
        let mut outcome = Outcome::default();
        for write in self.0.iter().filter(|write| write.row == row) {
            outcome.take(write, transcript);
        }
        outcome
    }

    /// Whether the last name was found, and has only been repeated since. That takes no verdict, so
    /// nobody need have asked the transcript about it yet.
    pub(super) fn ends_in_repeats_of_a_found_name(&self) -> bool {
        let mut writes = self.0.iter().rev();
        writes.next().is_some_and(|last| {
            (writes.take_while(|it| it.name == last.name))
                .any(|it| matches!(it.source, Source::Found(_)))
        })
    }

    /// Takes in a dump. A name that was found for want of it is then a known write's.
    pub(super) fn load(&mut self, dump: &Self) {
        self.0.extend(dump.0.iter().cloned());
        self.0.sort_by_key(|write| write.at);
        self.0.dedup_by(|later, earlier| {
            let is_same_name = (&later.row, &later.name) == (&earlier.row, &earlier.name);
            later == earlier || (is_same_name && matches!(later.source, Source::Found(_)))
        });
    }
}
