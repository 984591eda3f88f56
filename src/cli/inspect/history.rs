//! A journal's entries, in an operator's words.

use serde::Serialize;
use uuid::Uuid;

use crate::cli::record::utc;
use crate::naming::{Answer, Entry, Journal, Proof, Timestamp, Writer};

#[derive(Serialize)]
pub(super) struct Event<'a> {
    pub(super) project_id: &'a str,
    pub(super) entry: u64,
    /// When it landed, or else when it was sent.
    pub(super) at: String,
    /// `None` once it has been erased, or where the release before kept only a digest.
    pub(super) name: Option<&'a str>,
    pub(super) who: &'static str,
    pub(super) user_id: Option<Uuid>,
    pub(super) result: &'static str,
    pub(super) why: &'static str,
}

/// Oldest first.
pub(super) fn of(journal: &Journal, now: Timestamp) -> impl Iterator<Item = Event<'_>> {
    let rightful = journal.rightful();
    journal.entries.iter().map(move |entry| {
        let is = |other: Option<&Entry>| other.is_some_and(|other| other.id == entry.id);
        let result = match entry.answer {
            Answer::Rejected => "rejected",
            _ if is(journal.lock_holder(now)) => "in flight",
            Answer::Awaited(_) | Answer::Missing => "unanswered",
            _ if is(rightful.entry) => "current",
            _ if is(rightful.lost) => "lost",
            Answer::Seen(_) | Answer::Landed(_) => "written",
        };
        Event {
            project_id: &journal.project,
            entry: entry.number(),
            at: utc(entry.time()),
            name: entry.known_name(),
            who: who(entry),
            user_id: entry.user,
            result,
            why: why(entry),
        }
    })
}

fn who(entry: &Entry) -> &'static str {
    match (entry.writer, entry.proof) {
        (Writer::Found, _) => "found",
        (Writer::PutBack, _) => "put back",
        (Writer::Agent, _) => "agent",
        (Writer::AutoTitle, _) | (_, Some(Proof::Title | Proof::CutTitle)) => "auto-title",
        (Writer::Browser { .. }, None) => "browser",
        (Writer::Person | Writer::Browser { .. }, _) => "person",
    }
}

fn why(entry: &Entry) -> &'static str {
    match (entry.proof, entry.writer) {
        _ if entry.replaces.is_some() => "a person asked for it",
        _ if entry.observed => "observe mode let it through",
        (Some(Proof::Title), _) => "it is a message's title",
        (Some(Proof::CutTitle), _) => "it may be a cut message's title",
        (Some(Proof::Renamed), _) => "the agent's last rename wrote it",
        (Some(Proof::Overwrote), _) => "an agent wrote it unasked",
        (Some(Proof::Disputed), _) => "it looks automatic, but a person had control",
        (Some(Proof::Asked), _) => "an agent wrote it when asked",
        (Some(Proof::Typed), _) => "nothing automatic explains it",
        (Some(Proof::Stamped), _) => "Agenta's own guard calls it a person's",
        (None, Writer::Person | Writer::Agent | Writer::AutoTitle) => "the request shows it",
        (None, Writer::Browser { .. } | Writer::Found) => "the transcript has not said",
        (None, Writer::PutBack) => "another write had replaced it",
    }
}
