//! What the transcript shows, in the model.

/// Counts events, so that any two have an order.
pub(super) type Time = u32;

#[derive(Debug, PartialEq)]
pub(super) enum Record {
    Message(String),
    /// The agent called for this name.
    Called(String),
    /// A parked call for this name was resumed under a new id, so the first never gets a result.
    Abandoned(String),
    Ran {
        name: String,
        is_authorized: bool,
    },
    /// A guard kept this name, and may have said that a person chose it.
    Refused {
        kept: String,
        credits_a_person: bool,
    },
}

/// Who wrote a name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Author {
    Person,
    /// It counts as a person's, but no command writes it unasked.
    Unproven,
    /// An agent, with an authorization that no gateway checked.
    AskedAgent,
    Agent,
    Title,
}

#[derive(Default)]
pub(super) struct Transcript(pub(super) Vec<(Time, Record)>);

impl Transcript {
    fn since(&self, time: Time) -> impl DoubleEndedIterator<Item = &Record> + Clone {
        self.0.iter().filter(move |it| it.0 > time).map(|it| &it.1)
    }

    pub(super) fn first_message_since(&self, time: Time) -> Option<&str> {
        self.since(time).find_map(|record| match record {
            Record::Message(text) => Some(text.as_str()),
            _ => None,
        })
    }

    /// A legacy browser titles the first message, and the first after a clear.
    pub(super) fn author_of_browsers(&self, name: &str, cleared_at: Option<Time>) -> Author {
        let titles = [0, cleared_at.unwrap_or(0)].map(|time| self.first_message_since(time));
        if titles.contains(&Some(name)) {
            Author::Title
        } else if titles.contains(&None) {
            Author::Unproven
        } else {
            Author::Person
        }
    }

    /// Who wrote a name that was found in the row, over one that is `protected_since` then.
    pub(super) fn author_of_found(&self, name: &str, protected_since: Option<Time>) -> Author {
        let (mut author, mut was_kept) = (None, false);
        for record in self.since(protected_since.unwrap_or(0)) {
            match record {
                Record::Ran { name: other, .. } if other != name => {
                    (author, was_kept) = (None, false)
                }
                Record::Ran {
                    is_authorized: true,
                    ..
                } => author = Some(Author::AskedAgent),
                // An agent may repeat a name that it has been told to keep.
                Record::Ran { .. } if !was_kept => author = author.or(Some(Author::Agent)),
                Record::Refused {
                    kept,
                    credits_a_person,
                } if kept == name => {
                    was_kept = true;
                    if *credits_a_person && author != Some(Author::AskedAgent) {
                        author = Some(Author::Person);
                    }
                }
                _ => {}
            }
        }
        let is_title = self.since(0).any(|it| *it == Record::Message(name.into()));
        match author.or(is_title.then_some(Author::Title)) {
            // The store may have lost a person's name, and a guess may keep one.
            Some(Author::Agent | Author::Title)
                if protected_since.is_none() && self.shows_a_persons_control() =>
            {
                Author::Unproven
            }
            None if self
                .since(0)
                .any(|it| *it == Record::Abandoned(name.into())) =>
            {
                Author::Unproven
            }
            author => author.unwrap_or(Author::Person),
        }
    }

    fn shows_a_persons_control(&self) -> bool {
        self.since(0).any(|record| match record {
            Record::Ran { is_authorized, .. } => *is_authorized,
            Record::Refused {
                credits_a_person, ..
            } => *credits_a_person,
            _ => false,
        })
    }

    /// Whether the agent's last rename wrote this name, and was first called for before `renamed_at`
    /// and ran after it, with no message between.
    pub(super) fn was_parked(&self, name: &str, renamed_at: Time) -> bool {
        let last_run = self
            .0
            .iter()
            .rposition(|it| matches!(it.1, Record::Ran { .. }));
        let mut records = self.0[..last_run.map_or(0, |at| at + 1)].iter().rev();
        let ran_after = records.next().is_some_and(|(at, record)| {
            *at > renamed_at && matches!(record, Record::Ran { name: it, .. } if it == name)
        });
        let mut turn = records.take_while(|it| !matches!(it.1, Record::Message(_)));
        ran_after && turn.any(|it| it.0 < renamed_at && it.1 == Record::Called(name.into()))
    }
}
