//! What a session's transcript says about who chose a name.
//!
//! A verdict needs evidence. A record that lost its text is none, nor is one that may be on its way.

use std::collections::HashMap;
use std::time::Duration;

use arcstr::ArcStr;

use super::entry::{Entry, Proof, Writer};
use super::name::trim;
use super::time::Timestamp;
use super::title::{is_full_length, is_title_of};

/// How long before its title a message may have been recorded: the title can be held up on its way.
const TITLE_DELAY: Duration = Duration::from_secs(30);
/// How far the runner's clock may be behind the store's.
const CLOCK_SKEW: Duration = Duration::from_secs(1);

/// What matters in one record of a transcript.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// A user's message.
    Message {
        /// Each text that a title could be made from. There are none in a message of attachments.
        texts: Vec<String>,
        /// Whether the record lost the start of the text.
        is_cut: bool,
    },
    /// The agent called `rename_session`.
    Rename {
        call: String,
        name: String,
        /// Whether it brought a pair or a marker.
        is_authorized: bool,
    },
    /// Any tool call ended.
    Result {
        call: String,
        /// How, if it was a rename.
        outcome: Outcome,
    },
}

/// How a rename ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// The API wrote the name.
    Ran,
    /// It was denied, deferred or turned down.
    NotRun,
    /// It got no answer to go by.
    Unknown,
    /// A guard refused it.
    Refused {
        /// The name that was kept, unless the record was cut before it.
        kept: Option<ArcStr>,
        /// Whether the guard knew that a person had chosen that name.
        is_certain: bool,
    },
}

/// Who wrote one entry, with what has been heard on that so far.
#[derive(Clone, Debug)]
pub(crate) struct Question {
    pub(crate) id: u64,
    /// A legacy browser, found, or an agent that was only observed.
    pub(crate) writer: Writer,
    /// When the protected name that the entry displaces was set.
    pub(crate) over_protected: Option<Timestamp>,
    name: ArcStr,
    began: Timestamp,
    over_a_clear: bool,
    /// Whether the gateway has since let an agent write the same name.
    pub(super) was_repeated: bool,
    /// For a browser's name: whether the message that decides it has been heard.
    is_closed: bool,
    proof: Option<Proof>,
    is_title: bool,
    /// What the agent's last rename proves, if it wrote this name.
    renamed: Option<Proof>,
    last_rename: Timestamp,
    /// Whether a refusal told the agent this name, and whether it said that a person chose it.
    told: Option<bool>,
    /// Whether a message since the displaced name was set holds this one.
    is_mentioned: bool,
}

impl Question {
    pub(super) fn new(
        entry: &Entry,
        over_protected: Option<Timestamp>,
        over_a_clear: bool,
    ) -> Self {
        Self {
            id: entry.id,
            writer: entry.writer,
            over_protected,
            name: entry.name.clone(),
            began: entry.began,
            over_a_clear,
            was_repeated: false,
            is_closed: false,
            proof: None,
            is_title: false,
            renamed: None,
            last_rename: Timestamp::default(),
            told: None,
            is_mentioned: false,
        }
    }

    /// Whether the protected name that the entry displaces had been set by then.
    fn is_over_person(&self, at: Timestamp) -> bool {
        self.over_protected.is_some_and(|since| at >= since)
    }

    fn hear_message(&mut self, texts: &[String], is_cut: bool, at: Timestamp, is_first: bool) {
        let is_title = || texts.iter().any(|text| is_title_of(&self.name, text));
        let Writer::Browser { full_length } = self.writer else {
            self.is_title = self.is_title || is_title();
            // A found name has no time of its own, so the agent's call in the transcript gives one.
            let is_before = self.writer == Writer::Found || at <= self.began + CLOCK_SKEW;
            if is_before && self.is_over_person(at) {
                let name = self.name.to_lowercase();
                self.is_mentioned |= texts.iter().any(|it| it.to_lowercase().contains(&name));
            }
            return;
        };
        // A browser makes a title of the first message or, after a clear, of the next one.
        let may_be_next = self.over_a_clear && at + TITLE_DELAY >= self.began;
        if self.is_closed || !(is_first || may_be_next) {
            return;
        }
        (self.is_closed, self.proof) = if is_title() {
            (true, Some(Proof::Title))
        } else if is_cut && full_length {
            (true, self.over_protected.map(|_| Proof::CutTitle))
        } else if self.over_a_clear && at < self.began {
            (false, None)
        } else {
            (true, Some(Proof::Typed))
        };
    }

    fn hear_rename(&mut self, call: &Call, at: Timestamp) {
        let overwrote = !self.is_mentioned && self.is_over_person(at);
        // If a person has renamed it since, the name is no longer the agent's own.
        let is_repeat = self.renamed.is_some()
            && self.is_over_person(at) == self.is_over_person(self.last_rename);
        self.last_rename = at;
        self.renamed = match self.renamed {
            // A rename that came after the name was found says nothing of it.
            earlier if call.name != self.name && at > self.began + CLOCK_SKEW => earlier,
            _ if call.name != self.name => None,
            _ if call.is_authorized => Some(Proof::Asked),
            // Repeating its own name, or one that it was told to keep, proves nothing new.
            earlier if self.was_repeated && at + CLOCK_SKEW >= self.began => earlier,
            earlier if is_repeat || self.told.is_some() => earlier,
            _ if overwrote => Some(Proof::Overwrote),
            _ => Some(Proof::Renamed),
        };
    }
}

#[derive(Debug)]
struct Call {
    name: ArcStr,
    is_authorized: bool,
    /// How many messages came before it, while it has no result.
    waiting_in_turn: Option<usize>,
    may_have_run: bool,
}

/// Hears a transcript in order, keeping none of its text.
#[derive(Debug, Default)]
pub(crate) struct Inquiry {
    questions: Vec<Question>,
    wants_all: bool,
    /// The renames that are not known to have run.
    calls: HashMap<String, Call>,
    messages: usize,
    last_message: Timestamp,
    has_text: bool,
    has_cut_text: bool,
    has_rename: bool,
    person_had_control: bool,
}

/// What a transcript has shown.
#[derive(Debug, Default)]
pub(crate) struct Evidence {
    /// Whether it was heard to its end.
    pub(crate) is_whole: bool,
    /// For each question that it answers, the entry's id and the answer.
    pub(crate) proofs: Vec<(u64, Proof)>,
    /// When the user last sent a message.
    pub(crate) last_message: Timestamp,
    /// The names of the renames in the latest turn that are waiting for their results.
    pub(crate) waiting: Vec<ArcStr>,
}

impl Inquiry {
    pub(crate) fn new(questions: Vec<Question>) -> Self {
        Self {
            questions,
            ..Self::default()
        }
    }

    /// Goes on to the transcript's end, even once the questions are answered.
    pub(crate) fn exhaustive(self) -> Self {
        Self {
            wants_all: true,
            ..self
        }
    }

    /// Takes in the next event, and the time of its record.
    pub(crate) fn hear(&mut self, event: Event, at: Timestamp) {
        match event {
            Event::Message { texts, is_cut } => {
                (self.messages, self.last_message) = (self.messages + 1, at.max(self.last_message));
                if is_cut || !texts.is_empty() {
                    for question in &mut self.questions {
                        question.hear_message(&texts, is_cut, at, !self.has_text);
                    }
                    (self.has_text, self.has_cut_text) = (true, self.has_cut_text || is_cut);
                }
            }
            Event::Rename {
                call,
                name,
                is_authorized,
            } => {
                let rename = Call {
                    name: trim(&name).into(),
                    is_authorized,
                    waiting_in_turn: Some(self.messages),
                    may_have_run: true,
                };
                self.calls.insert(call, rename);
            }
            Event::Result { call, outcome } => self.hear_result(&call, outcome, at),
        }
    }

    fn hear_result(&mut self, id: &str, outcome: Outcome, at: Timestamp) {
        let Some(call) = self.calls.get_mut(id) else {
            return;
        };
        (call.waiting_in_turn, call.may_have_run) = (None, outcome == Outcome::Unknown);
        match outcome {
            Outcome::NotRun | Outcome::Unknown => {}
            Outcome::Ran => {
                (self.questions.iter_mut()).for_each(|question| question.hear_rename(call, at));
                self.person_had_control |= call.is_authorized;
                self.has_rename = true;
                self.calls.remove(id);
            }
            Outcome::Refused { kept, is_certain } => {
                self.person_had_control |= is_certain;
                for question in &mut self.questions {
                    let is_outdated = question.over_protected.is_some_and(|since| at < since);
                    if !is_outdated && kept.as_ref().is_none_or(|kept| *kept == question.name) {
                        question.told = question.told.max(Some(is_certain));
                    }
                }
            }
        }
    }

    /// Whether nothing later in the transcript could change an answer.
    pub(crate) fn is_answered(&self) -> bool {
        !self.wants_all && self.questions.iter().all(|question| question.is_closed)
    }

    /// What has been shown. Part of a transcript can show a title, and no more about a found name.
    pub(crate) fn conclude(self, is_whole: bool) -> Evidence {
        let proof = |question: &Question| match question.writer {
            Writer::Found => self
                .proof_of_found(question)
                .filter(|it| is_whole || *it == Proof::Title),
            Writer::Agent => question.is_mentioned.then_some(Proof::Renamed),
            _ => question.proof,
        };
        let proofs = (self.questions.iter()).filter_map(|it| Some((it.id, proof(it)?)));
        let is_waiting = |call: &&Call| is_whole && call.waiting_in_turn == Some(self.messages);
        let waiting = self.calls.values().filter(is_waiting);
        Evidence {
            is_whole,
            proofs: proofs.collect(),
            last_message: self.last_message,
            waiting: waiting.map(|call| call.name.clone()).collect(),
        }
    }

    /// The first line that fits decides.
    fn proof_of_found(&self, question: &Question) -> Option<Proof> {
        let name = &question.name;
        let may_be_unrecorded = (self.calls.values()).any(|it| it.may_have_run && it.name == *name)
            || (self.has_cut_text && is_full_length(name))
            || !(self.has_text || self.has_rename);
        match question
            .renamed
            .or(question.is_title.then_some(Proof::Title))
        {
            proof @ Some(Proof::Overwrote | Proof::Asked) => proof,
            _ if question.told == Some(true) => Some(Proof::Typed),
            Some(_) if self.person_had_control => Some(Proof::Disputed),
            None if !may_be_unrecorded => Some(Proof::Typed),
            proof => proof,
        }
    }
}
