//! The guarded write. [`Write::steps`] is the whole of it, and each step has a file.

mod forward;
mod identify;
mod judge;
mod lock;
mod read;
mod record;
mod stop;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Response;
use tokio::time::Instant;

use self::read::Read;
use self::stop::Stop;
use super::api::{Api, READ_PATIENCE};
use super::budget::Ticket;
use super::line::Place;
use super::open::{Key, OpenJournal};
use super::outcome::{Outcome, Report};
use super::state::Guard;
use super::telemetry;
use crate::agenta::{ApisCors, Problem, Rename};
use crate::naming::{Entry, Timestamp};

/// How long a write may take to get the lock, its reads included. The rest of its caller's
/// patience is for the API's answer.
const PREPARATION: Duration = Duration::from_secs(18);

pub(super) struct Write {
    guard: Arc<Guard>,
    api: Arc<Api>,
    rename: Rename,
    /// The write as the journal will know it.
    entry: Entry,
    pub(super) ticket: Arc<Ticket>,
    report: Report,
    started: Instant,
    /// Names its journal, once the API has named its project.
    key: Option<Key>,
    /// The latest read of the row.
    read: Option<Read>,
    cors: ApisCors,
    /// Its place among this process's writes to the session.
    place: Option<Place>,
    /// Whether the store may have its entry. A call to the store that failed can still take effect.
    is_offered: bool,
    /// Whether the store has failed it, and so is not waited for a second time.
    has_met_outage: bool,
    sent_at: Option<Instant>,
    /// The entries that the transcript has been asked about, this one included.
    asked_about: Vec<u64>,
    /// For the person's rename at this time: whether the transcript lets the authorization hold.
    request: Option<(Timestamp, bool)>,
}

impl Write {
    /// Read, load, judge, lock, forward and record. A write that stops short of the lock goes on in
    /// [`Write::stopped`], which finds its journal in `loaded`.
    async fn steps(&mut self, loaded: &mut Option<OpenJournal>) -> Result<Outcome, Stop> {
        let key = self.read().await?;
        let open = loaded.insert(self.load(&key).await?);
        loop {
            self.wait_for_lock(open).await?;
            // Each of these is false if the session has changed under it, and the write starts over.
            if self.catch_up(open).await? && self.judge(open).await? && self.lock(open).await? {
                break;
            }
        }
        let reply = self.forward(Some(open)).await;
        Ok(self.record(loaded.take(), reply).await)
    }

    pub(super) fn new(
        guard: Arc<Guard>,
        api: Api,
        mut rename: Rename,
        ticket: Ticket,
        report: Report,
    ) -> Box<Self> {
        let writer = rename.writer(&api.caller, guard.legacy_agent);
        let entry = Entry::new(writer, rename.name());
        if !entry.is_claim() {
            rename.take_marker();
        }
        Box::new(Self {
            guard,
            api: Arc::new(api),
            rename,
            entry,
            ticket: Arc::new(ticket),
            report,
            started: Instant::now(),
            key: None,
            read: None,
            cors: ApisCors::default(),
            place: None,
            is_offered: false,
            has_met_outage: false,
            sent_at: None,
            asked_about: Vec::new(),
            request: None,
        })
    }

    pub(super) async fn run(mut self: Box<Self>) -> Response<Bytes> {
        let ticket = self.ticket.clone();
        // Boxed, or each move of the task would copy all of it.
        let guarded = Box::pin(async {
            let mut loaded = None;
            match self.steps(&mut loaded).await {
                Ok(outcome) => outcome,
                Err(stop) => self.stopped(stop, loaded).await,
            }
        });
        let outcome = ticket.unless_shed(guarded).await;
        let outcome = outcome.unwrap_or_else(|| self.shed());

        telemetry::write_took(self.started.elapsed());
        self.report.session = Some(self.api.caller.session().clone());
        self.report.project = self.key.take().map(|key| key.project);
        self.report.author = Some(self.entry.author());
        self.report.conclude(outcome)
    }

    /// The answer to a write that was dropped to make room for others.
    fn shed(&self) -> Outcome {
        if self.sent_at.is_some() {
            telemetry::count(telemetry::UNANSWERED);
        }
        Problem::OVERLOADED
            .with_write_sent(self.sent_at.is_some())
            .into()
    }

    /// How long to wait for a call to the API that only prepares the write.
    fn patience(&self) -> Duration {
        match self.sent_at {
            Some(_) => READ_PATIENCE,
            None => READ_PATIENCE.min(PREPARATION.saturating_sub(self.started.elapsed())),
        }
    }

    /// A person's write always goes through, and so does every write that is only observed.
    fn can_be_stopped(&self) -> bool {
        !self.entry.is_claim() && self.guard.mode.may_stop()
    }
}
