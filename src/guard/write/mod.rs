//! The guarded write: read, load, judge, lock and forward, record.

mod forward;
mod judge;
mod lock;
mod read;
mod record;

use std::sync::Arc;

use bytes::Bytes;
use http::Response;
use tokio::time::Instant;

use super::api::Api;
use super::budget::Ticket;
use super::outcome::{Outcome, Report};
use super::state::Guard;
use super::storage::StoreFailure;
use super::telemetry;
use crate::agenta::{Problem, Rename};
use crate::naming::{Author, Entry, Row, Timestamp};

pub(super) struct Write {
    guard: Arc<Guard>,
    api: Arc<Api>,
    rename: Rename,
    /// The write as the journal will know it.
    entry: Entry,
    pub(super) ticket: Arc<Ticket>,
    report: Report,
    started: Instant,
    first_read: Option<(Row, Instant)>,
    is_sent: bool,
    /// The entries that the transcript has been asked about, this one included.
    asked_about: Vec<u64>,
    /// When the transcript shows that the person last wrote, once it has been asked that.
    last_message: Option<Timestamp>,
}

/// Why a write did not get the lock.
enum Stop {
    /// It ends with this answer.
    Answer(Outcome),
    /// An automatic write ends with this answer. A person's is sent without the lock.
    UnlessPerson(Outcome),
    /// As `UnlessPerson`, for want of the store.
    NoStore,
    /// There is no row to judge it by, and the API will not make one.
    NoRow,
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Answer(problem.into())
    }
}

impl From<StoreFailure> for Stop {
    fn from(_: StoreFailure) -> Self {
        Self::NoStore
    }
}

impl Write {
    pub(super) fn new(
        guard: Arc<Guard>,
        api: Api,
        rename: Rename,
        ticket: Ticket,
        report: Report,
    ) -> Box<Self> {
        let writer = rename.writer(&api.caller, guard.legacy_agent);
        Box::new(Self {
            entry: Entry::new(writer, rename.name()),
            guard,
            api: Arc::new(api),
            rename,
            ticket: Arc::new(ticket),
            report,
            started: Instant::now(),
            first_read: None,
            is_sent: false,
            asked_about: Vec::new(),
            last_message: None,
        })
    }

    pub(super) async fn run(mut self: Box<Self>) -> Response<Bytes> {
        let ticket = self.ticket.clone();
        // Boxed, or each move of the task would copy all of it.
        let outcome = ticket.unless_shed(Box::pin(self.guarded())).await;

        telemetry::write_took(self.started.elapsed());
        self.report.session = Some(self.api.caller.session().clone());
        self.report.author = Some(self.entry.author());
        if self.entry.author() == Author::Person {
            self.report.reason = Some("person");
        }
        if outcome.is_none() && self.is_sent {
            telemetry::count(telemetry::UNANSWERED);
        }
        let shed = || Problem::OVERLOADED.with_write_sent(self.is_sent).into();
        self.report.conclude(outcome.unwrap_or_else(shed))
    }

    async fn guarded(&mut self) -> Outcome {
        let unless_person = match self.take_lock().await {
            Ok(lock) => return self.forward(Some(lock)).await,
            Err(Stop::Answer(outcome)) => return outcome,
            Err(Stop::NoRow) => return Box::pin(self.forward(None)).await,
            Err(Stop::NoStore) => Problem::STORE_UNAVAILABLE.into(),
            Err(Stop::UnlessPerson(outcome)) => outcome,
        };
        // Nothing says what name is at stake, so it may be a person's.
        Box::pin(self.check_title(None)).await;
        match self.can_be_stopped() {
            true => unless_person,
            false => Box::pin(self.forward(None)).await,
        }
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
