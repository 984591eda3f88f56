//! Who chose a name that the request did not explain, going by the transcript.
//!
//! A proof needs evidence. A record that lost its text is none, nor is one that may be on its way.

use std::time::Duration;

use arcstr::ArcStr;

use super::entry::{Author, Entry, Proof, Writer};
use super::journal::Journal;
use super::name::Digest;
use super::rule::Rightful;
use super::time::Timestamp;
use super::title::{is_full_length, is_title_of};
use super::transcript::{CallResult, EndedCall, Message, Transcript};

/// How far the runner's clock may be from the store's.
pub(super) const CLOCK_SKEW: Duration = Duration::from_secs(1);

/// Who wrote one entry? This is what the journal knows of it.
#[derive(Clone, Debug)]
pub(crate) struct Question {
    pub(crate) id: u64,
    /// A legacy browser, or found.
    pub(crate) writer: Writer,
    name: ArcStr,
    began: Timestamp,
    /// When the protected name that the entry displaces was written.
    pub(crate) over_protected: Option<Timestamp>,
    /// When the name was last cleared before it.
    cleared_at: Option<Timestamp>,
    /// Whether the gateway has since let an agent write the same name.
    was_repeated: bool,
}

impl Journal {
    /// The unproven names since a person's last write, oldest first. No other can affect the rule.
    pub(crate) fn questions(&self) -> Vec<Question> {
        let since_person = (self.landed().rev()).take_while(|it| it.author() != Author::Person);
        let is_open = |it: &&Entry| it.is_claim() && it.proof.is_none() && !it.name.is_empty();
        let open = since_person.filter(is_open);
        let mut questions: Vec<_> = open.map(|entry| self.question(entry)).collect();
        questions.reverse();
        questions
    }

    /// Asks about an entry of the journal's, or one that would come next.
    pub(crate) fn question(&self, entry: &Entry) -> Question {
        let place = self.entries.iter().position(|it| it.id == entry.id);
        let (earlier, later) = self.entries.split_at(place.unwrap_or(self.entries.len()));
        let before = Rightful::of(earlier);
        let protected = before.chosen.filter(|_| before.is_protected());
        Question {
            id: entry.id,
            writer: entry.writer,
            name: entry.name.clone(),
            began: entry.began,
            over_protected: protected.map(|it| it.began),
            cleared_at: earlier.iter().rfind(|it| it.is_clear()).map(|it| it.began),
            was_repeated: (later.iter())
                .any(|it| it.writer == Writer::Agent && it.name == entry.name),
        }
    }

    /// Records what the transcript proves about these entries. It must have been read after them.
    pub(crate) fn learn_authors(&mut self, asked: &[Question], transcript: &Transcript) {
        for id in asked.iter().map(|question| question.id) {
            // One proof can change what a later entry displaces, so each question is put afresh.
            let question = self.entry(id).map(|entry| self.question(entry));
            if let Some(proof) = question.and_then(|it| it.answer(transcript)) {
                self.prove(id, proof);
            }
        }
    }
}

impl Entry {
    /// Whether it cleared the name, after which a browser makes a new auto-title.
    pub(super) fn is_clear(&self) -> bool {
        self.name.is_empty() && self.landed().is_some() && self.writer != Writer::PutBack
    }
}

impl Question {
    /// `None` while the transcript does not show.
    pub(crate) fn answer(&self, transcript: &Transcript) -> Option<Proof> {
        match self.writer {
            Writer::Browser { full_length } => self.about_browsers_name(full_length, transcript),
            _ if transcript.is_whole => self.about_found_name(transcript),
            _ => None,
        }
    }

    /// A browser makes a title of the first message, and of the first after a clear.
    fn about_browsers_name(&self, full_length: bool, transcript: &Transcript) -> Option<Proof> {
        let first_since = |time: Timestamp| {
            let messages = &transcript.messages;
            let since = &messages[messages.partition_point(|it| it.at < time)..];
            since.iter().find(|it| it.is_cut || !it.texts.is_empty())
        };
        let starts = [Some(Timestamp::default()), self.cleared_at];
        let mut titled = starts.into_iter().flatten().map(first_since);
        if titled.clone().flatten().any(|it| self.is_title_of(it)) {
            Some(Proof::Title)
        } else if full_length && titled.clone().flatten().any(|it| it.is_cut) {
            // That is only a guess, so it may keep a person's name and no more.
            self.over_protected.map(|_| Proof::CutTitle)
        } else {
            titled.all(|it| it.is_some()).then_some(Proof::Typed)
        }
    }

    /// The first line that fits decides.
    fn about_found_name(&self, transcript: &Transcript) -> Option<Proof> {
        let (written, told_certain) = self.follow_renames(transcript);
        // Agenta fills a nameless row from any message. Only a browser puts a title over a name.
        let is_title = || match self.over_protected {
            None => transcript.messages.iter().any(|it| self.is_title_of(it)),
            Some(_) => self.about_browsers_name(false, transcript) == Some(Proof::Title),
        };
        // Over a protected name, the journal itself keeps the person's control.
        let is_disputed = self.over_protected.is_none() && transcript.shows_a_persons_control();
        match written.or_else(|| is_title().then_some(Proof::Title)) {
            Some(Proof::Asked) => Some(Proof::Asked),
            _ if told_certain => Some(Proof::Typed),
            Some(_) if is_disputed => Some(Proof::Disputed),
            None if !self.may_lack_its_record(transcript) => Some(Proof::Typed),
            proof => proof,
        }
    }

    /// Whether the agent's last rename wrote the name, and whether a refusal called it a person's.
    fn follow_renames(&self, transcript: &Transcript) -> (Option<Proof>, bool) {
        let name = Digest::of(&self.name);
        let (mut written, mut told) = (None, None);
        // A rename from before the displaced name cannot be what displaced it.
        let is_recent = |it: &&EndedCall| Some(it.at + CLOCK_SKEW) >= self.over_protected;
        for ended in transcript.ended.iter().filter(is_recent) {
            let is_after_read = ended.at > self.began + CLOCK_SKEW;
            let is_repeat = self.was_repeated && ended.at + CLOCK_SKEW >= self.began;
            match &ended.result {
                CallResult::Refused { kept, is_certain } => {
                    if kept.as_ref().is_none_or(|kept| *kept == self.name) {
                        told = told.max(Some(*is_certain));
                    }
                }
                CallResult::NotRun | CallResult::Unknown => {}
                CallResult::Ran if ended.call.name != name && is_after_read => {}
                // The name has been written again since, so nothing before this is about that write.
                CallResult::Ran if ended.call.name != name => (written, told) = (None, None),
                CallResult::Ran if is_repeat => {}
                CallResult::Ran if ended.call.is_authorized => written = Some(Proof::Asked),
                // An agent repeats a name that it may not change, to update the description.
                CallResult::Ran if told.is_some() => {}
                CallResult::Ran => written = written.or(Some(Proof::Renamed)),
            }
        }
        (written, told == Some(true))
    }

    /// Whether the transcript would look the same if the name were automatic.
    fn may_lack_its_record(&self, transcript: &Transcript) -> bool {
        let (messages, name) = (&transcript.messages, Digest::of(&self.name));
        let ended = |result| {
            transcript
                .ended
                .iter()
                .filter(move |it| it.result == result)
        };
        let unknown = ended(CallResult::Unknown).map(|it| &it.call);
        let is_blank = !messages.iter().any(|it| it.is_cut || !it.texts.is_empty())
            && ended(CallResult::Ran).next().is_none();
        is_blank
            || (transcript.waiting.values().chain(unknown)).any(|call| call.name == name)
            || (is_full_length(&self.name) && messages.iter().any(|it| it.is_cut))
    }

    fn is_title_of(&self, message: &Message) -> bool {
        (message.texts.iter()).any(|text| is_title_of(&self.name, text))
    }
}

impl Transcript {
    /// Whether a guard has ever protected a person's name in this session.
    fn shows_a_persons_control(&self) -> bool {
        self.ended.iter().any(|ended| match ended.result {
            CallResult::Ran => ended.call.is_authorized,
            CallResult::Refused { is_certain, .. } => is_certain,
            CallResult::NotRun | CallResult::Unknown => false,
        })
    }
}
