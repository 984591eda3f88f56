//! The little of a session's transcript that bears on its name: messages and renames, in order.

use std::collections::HashMap;

use super::name::{Digest, trim};
use super::time::Timestamp;
use super::title::start_of;

/// What matters in one record of a transcript.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// The person sent a message.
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
        result: CallResult,
    },
}

/// How a rename ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum CallResult {
    /// The API wrote the name.
    Ran,
    /// It was denied, deferred or turned down.
    NotRun,
    /// It got no answer to go by.
    Unknown,
    /// A guard refused it.
    Refused {
        /// The name that was kept, unless the record was cut before it.
        kept: Option<String>,
        /// Whether the guard knew that a person had chosen that name.
        is_certain: bool,
    },
}

#[derive(Debug, Default)]
pub(crate) struct Transcript {
    /// Whether it was read to its end. An unread part is no evidence that something is absent.
    pub(crate) is_whole: bool,
    pub(super) messages: Vec<Message>,
    /// The renames that have a result, in the order of those.
    pub(super) ended: Vec<EndedCall>,
    /// The renames that have none, by the digest of their id.
    pub(super) waiting: HashMap<Digest, Call>,
    /// When each name was first and last called for since the last message.
    this_turn: HashMap<Digest, (Timestamp, Timestamp)>,
}

#[derive(Debug)]
pub(super) struct Message {
    pub(super) at: Timestamp,
    /// The start of each text.
    pub(super) texts: Vec<String>,
    pub(super) is_cut: bool,
}

#[derive(Debug)]
pub(super) struct Call {
    pub(super) name: Digest,
    pub(super) is_authorized: bool,
    /// How many messages came before it.
    turn: usize,
}

#[derive(Debug)]
pub(super) struct EndedCall {
    pub(super) call: Call,
    /// When the agent first called for this name, if no message has come since. A parked call that
    /// is resumed may have a new id, so this goes by the name.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub(super) first_called: Option<Timestamp>,
    pub(super) at: Timestamp,
    pub(super) result: CallResult,
}

impl Transcript {
    /// One that has no records.
    pub(crate) fn empty() -> Self {
        Self {
            is_whole: true,
            ..Self::default()
        }
    }

    /// Takes in the next event, and the time of its record.
    pub(crate) fn push(&mut self, event: Event, at: Timestamp) {
        match event {
            Event::Message { texts, is_cut } => {
                let texts = texts.iter().map(|text| start_of(text)).collect();
                self.messages.push(Message { at, texts, is_cut });
                self.this_turn.clear();
            }
            Event::Rename {
                call: id,
                name,
                is_authorized,
            } => {
                let (name, turn) = (Digest::of(trim(&name)), self.messages.len());
                self.this_turn.entry(name).or_insert((at, at)).1 = at;
                let call = Call {
                    name,
                    is_authorized,
                    turn,
                };
                self.waiting.insert(Digest::of(&id), call);
            }
            Event::Result { call: id, result } => {
                let Some(call) = self.waiting.remove(&Digest::of(&id)) else {
                    return;
                };
                self.ended.push(EndedCall {
                    first_called: self.this_turn.get(&call.name).map(|(first, _)| *first),
                    call,
                    at,
                    result,
                });
            }
        }
    }

    /// When the person last sent a message.
    pub(super) fn last_message(&self) -> Option<Timestamp> {
        self.messages.last().map(|message| message.at)
    }

    /// If the agent is waiting for the result of a call for this name in the latest turn: when that
    /// call was last recorded.
    pub(crate) fn waiting_call(&self, name: &str) -> Option<Timestamp> {
        let name = Digest::of(name);
        let is_it = |call: &Call| call.name == name && call.turn == self.messages.len();
        let (_, last) = self.this_turn.get(&name)?;
        (self.is_whole && self.waiting.values().any(is_it)).then_some(*last)
    }
}
