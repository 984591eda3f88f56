//! A journal's entries, in an operator's words.

use serde::Serialize;
use uuid::Uuid;

use crate::cli::record::utc;
use crate::naming::{Entry, Journal, Proof, Status, Timestamp, Writer};

#[derive(Serialize)]
pub(super) struct ShownEntry<'a> {
    pub(super) project_id: &'a str,
    pub(super) entry: u64,
    /// When it landed, or else when it was sent.
    pub(super) at: String,
    /// `None` if it was erased or turned down, or if format 1 kept only its digest.
    pub(super) name: Option<&'a str>,
    pub(super) who: &'static str,
    pub(super) user_id: Option<Uuid>,
    pub(super) result: &'static str,
    pub(super) why: &'static str,
}

/// Oldest first.
pub(super) fn of(journal: &Journal, now: Timestamp) -> impl Iterator<Item = ShownEntry<'_>> {
    let rightful = journal.rightful();
    journal.entries.iter().map(move |entry| {
        let is = |other: Option<&Entry>| other.is_some_and(|other| other.id == entry.id);
        let result = match entry.status {
            Status::Rejected => "rejected",
            Status::ExplainedBy(_) => "duplicate",
            _ if is(journal.lock_holder(now)) => "in flight",
            Status::InFlight(_) | Status::Unanswered => "unanswered",
            _ if is(rightful.entry) => "current",
            _ if is(rightful.replaced()) => "replaced",
            Status::Seen(_) | Status::Landed(_) => "written",
        };
        ShownEntry {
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
        _ if matches!(entry.status, Status::ExplainedBy(_)) => "another entry wrote this name",
        _ if entry.replaces.is_some() => "a person asked for it",
        (Some(Proof::Title), _) => "it is the title of a message",
        (Some(Proof::CutTitle), _) => "it may be the title of a message that was cut",
        (Some(Proof::Renamed | Proof::Overwrote), _) => "the agent's last rename wrote it",
        (Some(Proof::Disputed), _) => "it looks automatic, but a person had control",
        (Some(Proof::Asked), _) => "an agent wrote it with an authorization",
        (Some(Proof::Typed), _) => "no agent or auto-title wrote it",
        (Some(Proof::Stamped), _) => "Agenta's own guard calls it a person's",
        (None, Writer::Browser { .. } | Writer::Found) => "author not confirmed yet",
        (None, Writer::PutBack) => "a late write had replaced it",
        _ if entry.observed => "observe mode let it through",
        (None, Writer::Person | Writer::Agent | Writer::AutoTitle) => "the request said so",
    }
}
