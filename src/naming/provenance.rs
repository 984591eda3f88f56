//! What a session's transcript says about who chose an unproven name.

use std::collections::HashMap;

use super::name::{is_title_of, trim};
use super::{Origin, Source};

/// What matters in one record of a transcript.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The text of a user's message.
    Message(String),
    /// The agent called `rename_session`.
    Rename {
        /// The tool call's id.
        call: String,
        /// The name that it asked for.
        name: String,
    },
    /// Any tool call ended.
    Result {
        /// The tool call's id.
        call: String,
        /// How.
        outcome: Outcome,
    },
}

/// How a tool call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It ran.
    Succeeded,
    /// It failed, or was denied or deferred.
    Failed,
    /// It was refused because a person controlled the name.
    Refused,
    /// It was refused only because the transcript could not be read then.
    RefusedUnproven,
}

/// Judges one name by a transcript, which it hears in order, keeping none of its text.
#[derive(Debug)]
pub struct Inquiry<'a> {
    name: &'a str,
    origin: Origin,
    verdict: Option<Source>,
    heard_a_user: bool,
    /// The renames that have not succeeded yet, and whether each asks for the name.
    calls: HashMap<String, bool>,
    agent_wrote_it_last: bool,
    agent_was_told_a_name: bool,
    person_had_control: bool,
}

impl<'a> Inquiry<'a> {
    /// Starts on a trimmed name.
    pub fn new(name: &'a str, origin: Origin) -> Self {
        Self {
            name,
            origin,
            verdict: None,
            heard_a_user: false,
            calls: HashMap::new(),
            agent_wrote_it_last: false,
            agent_was_told_a_name: false,
            person_had_control: false,
        }
    }

    /// Takes in the next event.
    pub fn hear(&mut self, event: Event) {
        match event {
            _ if self.verdict.is_some() => {}
            Event::Message(text) if trim(&text).is_empty() => {}
            Event::Message(text) if is_title_of(self.name, &text) => {
                self.verdict = Some(Source::Automatic)
            }
            // A browser makes a title of the first message only.
            Event::Message(_) if self.origin == Origin::Browser => {
                self.verdict = Some(Source::Person)
            }
            Event::Message(_) => self.heard_a_user = true,
            Event::Rename { call, name } => drop(self.calls.insert(call, trim(&name) == self.name)),
            Event::Result { call, outcome } => self.hear_result(&call, outcome),
        }
    }

    fn hear_result(&mut self, call: &str, outcome: Outcome) {
        match outcome {
            Outcome::Refused => self.person_had_control = true,
            Outcome::RefusedUnproven => self.agent_was_told_a_name = true,
            Outcome::Failed => {}
            Outcome::Succeeded => {
                if let Some(same) = self.calls.remove(call) {
                    // An agent that was told to keep a name repeats it, which proves nothing new.
                    self.agent_wrote_it_last =
                        same && (self.agent_wrote_it_last || !self.agent_was_told_a_name);
                }
            }
        }
    }

    /// The verdict, if nothing later in the transcript could change it.
    pub fn verdict(&self) -> Option<Source> {
        self.verdict
    }

    /// The verdict once the whole transcript has been heard. Without a user's message there is none.
    pub fn conclude(self) -> Option<Source> {
        let agents = self.agent_wrote_it_last && !self.person_had_control;
        let source = if agents {
            Source::Automatic
        } else {
            Source::Person
        };
        self.verdict.or(self.heard_a_user.then_some(source))
    }
}

#[cfg(test)]
mod tests {
    use super::Outcome::*;
    use super::Source::{Automatic, Person};
    use super::*;

    fn said(text: &str) -> Vec<Event> {
        vec![Event::Message(text.into())]
    }

    fn renamed(name: &str, outcome: Outcome) -> Vec<Event> {
        let call = format!("call-{name}");
        vec![
            Event::Rename {
                call: call.clone(),
                name: name.into(),
            },
            Event::Result { call, outcome },
        ]
    }

    fn verdict(name: &str, origin: Origin, transcript: &[Vec<Event>]) -> Option<Source> {
        let mut inquiry = Inquiry::new(name, origin);
        transcript
            .concat()
            .into_iter()
            .for_each(|event| inquiry.hear(event));
        inquiry.conclude()
    }

    #[test]
    fn a_browsers_name_is_automatic_only_as_the_first_messages_title() {
        let transcript = [
            said(" "),
            said(" First "),
            said("Second"),
            renamed("Agent", Succeeded),
        ];
        assert_eq!(
            verdict("First", Origin::Browser, &transcript),
            Some(Automatic)
        );
        assert_eq!(
            verdict("Second", Origin::Browser, &transcript),
            Some(Person)
        );
        assert_eq!(verdict("Agent", Origin::Browser, &transcript), Some(Person));
    }

    #[test]
    fn a_found_name_is_automatic_as_any_title_or_the_last_rename() {
        let transcript = [
            said("First"),
            renamed("Early", Succeeded),
            said("Second"),
            renamed(" Last ", Succeeded),
            renamed("Denied", Failed),
        ];
        for (name, source) in [
            ("Second", Automatic),
            ("Last", Automatic),
            ("Early", Person),
            ("Denied", Person),
        ] {
            assert_eq!(
                verdict(name, Origin::Found, &transcript),
                Some(source),
                "{name}"
            );
        }
    }

    #[test]
    fn a_deferred_call_counts_once_it_succeeds() {
        let approved = vec![Event::Result {
            call: "call-Agent".into(),
            outcome: Succeeded,
        }];
        let transcript = [said("Hi"), renamed("Agent", Failed), approved];
        assert_eq!(
            verdict("Agent", Origin::Found, &transcript),
            Some(Automatic)
        );
    }

    #[test]
    fn repeating_a_name_after_any_refusal_does_not_make_it_the_agents() {
        for refusal in [Refused, RefusedUnproven] {
            let transcript = [
                said("Hi"),
                renamed("Stale", refusal),
                renamed("Mine", Succeeded),
            ];
            assert_eq!(verdict("Mine", Origin::Found, &transcript), Some(Person));
        }
    }

    #[test]
    fn a_refusal_for_want_of_a_transcript_does_not_take_the_agents_name_away() {
        let transcript = [
            said("Hi"),
            renamed("Agent", Succeeded),
            renamed("Better", RefusedUnproven),
        ];
        assert_eq!(
            verdict("Agent", Origin::Found, &transcript),
            Some(Automatic)
        );
    }

    #[test]
    fn without_a_users_message_there_is_no_verdict() {
        assert_eq!(
            verdict("Agent", Origin::Found, &[renamed("Agent", Succeeded)]),
            None
        );
        assert_eq!(verdict("Mine", Origin::Browser, &[]), None);
    }
}
