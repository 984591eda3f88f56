//! The guarded write: acquire, read, judge, forward, commit.

mod forward;
mod judge;
mod read;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Response;
use tokio::time::Instant;

use super::api::Api;
use super::debt::{Debt, Fate};
use super::lease::{Manner, Setback};
use super::outcome::{Cors, Outcome, RequestId, Verdict};
use super::settle::{Settled, settle};
use super::turn::{Context, Turn};
use super::{Guard, watch};
use crate::agenta::Rename;
use crate::agenta::envelope::{Problem, code_of};
use crate::naming::{Author, Digest, Doubt, Edit, Record, Refusal, judge};

/// Under the 30 seconds after which an agent's runner gives up.
pub(super) const CALLERS_PATIENCE: Duration = Duration::from_secs(25);

pub(super) struct Write {
    guard: Arc<Guard>,
    rename: Rename,
    request_id: RequestId,
    /// The write as the store would know it, were it left without an answer.
    doubt: Doubt,
    cors: Cors,
    /// Why the write would have been refused, were the guard not only observing.
    would_refuse: Option<Refusal>,
    pub(super) started: Instant,
}

impl Write {
    pub(super) fn new(guard: Arc<Guard>, rename: Rename, request_id: RequestId) -> Self {
        let edit = Edit {
            name: Digest::of(rename.name()),
            author: rename.author,
        };
        let doubt = Doubt::new(edit, guard.now(), fastrand::u64(..));
        Self {
            guard,
            rename,
            request_id,
            doubt,
            cors: Cors::default(),
            would_refuse: None,
            started: Instant::now(),
        }
    }

    pub(super) async fn run(mut self, api: Api) -> Response<Bytes> {
        let guard = self.guard.clone();
        let mut debt = Debt::default();

        let place = guard.leases.line_up(api.caller.session());
        let cx = Context {
            guard: &guard,
            api: &api,
            place: &place,
        };
        let (Ok(mut outcome) | Err(mut outcome)) = self.guarded(cx, &mut debt).await;
        drop(place);

        if let Some(refusal) = self.would_refuse {
            (outcome.verdict, outcome.code) = (Verdict::WouldRefuse, Some(code_of(refusal)));
        }
        self.cors.apply_to(outcome.response.headers_mut());
        let took = self.started.elapsed();
        let response = outcome.report(&self.request_id, api.caller.session(), self.author(), took);
        if !debt.is_paid() {
            watch::hand_over(&guard, api, debt);
        }
        response
    }

    /// In each step, an `Err` is an answer that ends the write early.
    async fn guarded(&mut self, cx: Context<'_>, debt: &mut Debt) -> Result<Outcome, Outcome> {
        self.screen_if_crowded(cx).await?;
        let mut turn = self.acquire(cx, debt).await?;
        let (Ok(outcome) | Err(outcome)) = async {
            let sight = self.read(&mut turn).await?;
            let row = self.judge(&mut turn, sight).await?;
            self.forward(&mut turn, row.as_ref()).await
        }
        .await;
        let committed = turn.commit().await;
        Ok(self.settle_if_needed(cx, debt, committed, outcome).await)
    }

    async fn acquire<'a>(
        &mut self,
        cx: Context<'a>,
        debt: &'a mut Debt,
    ) -> Result<Turn<'a>, Outcome> {
        let turn = Turn::take(cx, debt, Some(self.doubt), self.manner()).await;
        // Even a bid that failed may have left its note in the store.
        if turn.held() != Err(Setback::Busy) {
            turn.debt.note(self.doubt, Fate::Void);
        }
        if self.can_be_stopped() {
            turn.held().map_err(unavailable)?;
        }
        // Nothing is sent yet, so the write may count as later than all that the ledger knows.
        let now = turn.held().map_or(self.doubt.arrived, |()| turn.began);
        self.doubt.arrived = turn.ledger.next_arrival(now);
        Ok(turn)
    }

    /// Holds the answer back until a write that landed is on record, or the store is found to be down.
    async fn settle_if_needed(
        &self,
        cx: Context<'_>,
        debt: &mut Debt,
        committed: Result<(), Setback>,
        mut outcome: Outcome,
    ) -> Outcome {
        let mut settled = committed.map(|()| Settled::Unseen);
        while debt.has_landed() && matches!(settled, Ok(_) | Err(Setback::Busy)) {
            // Boxed, or every write would carry room for it.
            settled = Box::pin(settle(cx, debt, self.manner())).await;
            if settled.is_ok() || self.started.elapsed() >= CALLERS_PATIENCE {
                break;
            }
        }
        match settled {
            _ if outcome.verdict != Verdict::Applied => {}
            Ok(Settled::Seen(record)) if self.can_be_stopped() => {
                if let Err(refusal) = judge(&self.doubt.edit, &record) {
                    return refuse(cx, refusal, &record);
                }
            }
            Ok(_) => {}
            Err(_) => outcome.verdict = Verdict::Unrecorded,
        }
        outcome
    }

    fn author(&self) -> Author {
        self.doubt.edit.author
    }

    /// A person's write always goes through, and so does every write that is only observed.
    fn can_be_stopped(&self) -> bool {
        self.author().is_automatic() && self.guard.enforces()
    }

    fn manner(&self) -> Manner {
        if self.can_be_stopped() {
            Manner::Wait
        } else {
            Manner::TakeOver
        }
    }
}

fn refuse(cx: Context<'_>, refusal: Refusal, record: &Record) -> Outcome {
    Outcome::refusal(refusal, record, cx.api.caller.is_marked())
}

fn unavailable(setback: Setback) -> Outcome {
    let problem = match setback {
        Setback::Busy => Problem::session_busy(),
        Setback::StoreDown | Setback::Unreadable => Problem::store_unavailable(),
    };
    Outcome::problem(Verdict::Unavailable, problem)
}
