//! The guarded write: read, load, judge, lock and forward, record.

mod forward;
mod judge;
mod lock;
mod read;

use std::sync::Arc;

use bytes::Bytes;
use http::Response;
use tokio::time::Instant;

use super::api::Api;
use super::budget::Ticket;
use super::line::Place;
use super::open::{OpenJournal, Sent};
use super::outcome::{Outcome, Report};
use super::state::Guard;
use super::storage::StoreFailure;
use super::telemetry;
use crate::agenta::{Problem, Rename};
use crate::naming::{Author, Entry, Timestamp};

pub(super) struct Write {
    guard: Arc<Guard>,
    api: Arc<Api>,
    fingerprint: Option<u64>,
    rename: Rename,
    /// The write as the journal will know it.
    entry: Entry,
    pub(super) ticket: Arc<Ticket>,
    report: Report,
    started: Instant,
    /// The entries that the transcript has been asked about, this one included.
    asked_about: Vec<u64>,
    /// When the transcript shows that the person last wrote, once it has been asked that.
    last_message: Option<Timestamp>,
    place: Option<Place>,
    open: Option<OpenJournal>,
    /// What the store has yet to hear of this write.
    unstored: Option<Sent>,
}

/// Why a write did not get the lock.
enum Stop {
    /// It ends with this answer.
    Answer(Outcome),
    /// An automatic write ends with this answer. A person's is sent without the lock.
    UnlessPerson(Outcome),
    /// The same, for want of the store.
    StoreDown,
    /// There is no row to judge it by, and the API will not make one.
    NoRow,
}

impl From<StoreFailure> for Stop {
    fn from(_: StoreFailure) -> Self {
        Self::StoreDown
    }
}

impl Write {
    pub(super) fn new(
        guard: Arc<Guard>,
        api: Api,
        rename: Rename,
        ticket: Ticket,
        report: Report,
    ) -> Self {
        let writer = rename.writer(&api.caller, guard.legacy_agent);
        Self {
            entry: Entry::new(writer, rename.name()),
            fingerprint: guard.accepted.fingerprint(&api.caller),
            guard,
            api: Arc::new(api),
            rename,
            ticket: Arc::new(ticket),
            report,
            started: Instant::now(),
            asked_about: Vec::new(),
            last_message: None,
            place: None,
            open: None,
            unstored: None,
        }
    }

    pub(super) async fn run(mut self) -> Response<Bytes> {
        let ticket = self.ticket.clone();
        let outcome = ticket.unless_shed(self.guarded()).await;
        self.hand_over();

        telemetry::write_took(self.started.elapsed());
        self.report.session = Some(self.api.caller.session().to_owned());
        self.report.author = Some(self.entry.author());
        if self.entry.author() == Author::Person {
            self.report.reason = Some("person");
        }
        (self.report).conclude(outcome.unwrap_or_else(|| Problem::overloaded().into()))
    }

    async fn guarded(&mut self) -> Outcome {
        let outcome = match self.read_judge_and_lock().await {
            Ok(()) => return self.forward_locked().await,
            Err(Stop::Answer(outcome)) => return outcome,
            Err(Stop::NoRow) => return Box::pin(self.forward_unlocked()).await,
            Err(Stop::UnlessPerson(outcome)) => outcome,
            Err(Stop::StoreDown) => Problem::store_unavailable().into(),
        };
        self.place = None;
        // Nothing says what name is at stake, so it may be a person's.
        Box::pin(self.check_title(None)).await;
        if self.can_be_stopped() {
            self.withdraw();
            return outcome;
        }
        Box::pin(self.forward_unlocked()).await
    }

    /// A person's write always goes through, and so does every write that is only observed.
    fn can_be_stopped(&self) -> bool {
        self.is_automatic() && self.guard.enforces()
    }

    fn is_automatic(&self) -> bool {
        self.entry.author() == Author::Automatic
    }

    /// Ends any write but an observed one.
    fn turn_away(&self, outcome: impl Into<Outcome>) -> Stop {
        match self.guard.enforces() {
            true => Stop::Answer(outcome.into()),
            false => Stop::UnlessPerson(outcome.into()),
        }
    }
}
