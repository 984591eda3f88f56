//! The guarded write: acquire, read, judge, forward, commit.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode};
use tokio::time::Instant;

use super::api::{Api, READ_PATIENCE, Reply};
use super::debt::{Debt, Fate};
use super::lease::{Manner, Setback};
use super::outcome::{Outcome, RequestId, Verdict};
use super::settle::{Settled, settle};
use super::turn::{Context, Turn};
use super::{Guard, telemetry, watch};
use crate::agenta::Rename;
use crate::agenta::envelope::{NativeRefusal, Problem, code_of};
use crate::naming::{
    Author, Claim, Digest, Doubt, Edit, Origin, Record, Refusal, Row, Source, judge, trim,
};

/// Under the 30 seconds after which an agent's runner gives up.
pub(super) const CALLERS_PATIENCE: Duration = Duration::from_secs(25);
/// An answer ends a doubt, so it is worth waiting for long after the caller has gone.
const WRITE_PATIENCE: Duration = CALLERS_PATIENCE.saturating_add(Duration::from_secs(5 * 60));

pub(super) struct Write {
    guard: Arc<Guard>,
    rename: Rename,
    request_id: RequestId,
    /// The write as the store would know it, were it left without an answer.
    doubt: Doubt,
    /// The read's headers, for their CORS.
    read_headers: HeaderMap,
}

/// What the read showed.
enum Sight {
    Row(Row),
    NoRow,
    Skipped,
    Failed(Outcome),
}

impl Sight {
    fn row(&self) -> Option<&Row> {
        if let Self::Row(row) = self {
            Some(row)
        } else {
            None
        }
    }
}

impl Write {
    pub(super) fn new(guard: Arc<Guard>, rename: Rename, request_id: RequestId) -> Self {
        let edit = Edit {
            name: Digest::of(rename.name()),
            author: rename.author,
        };
        let doubt = Doubt {
            edit,
            arrived: guard.now(),
            sender: Some(fastrand::u64(..)),
        };
        Self {
            guard,
            rename,
            request_id,
            doubt,
            read_headers: HeaderMap::new(),
        }
    }

    pub(super) async fn run(mut self, api: Api, deadline: Instant) -> Response<Bytes> {
        let guard = self.guard.clone();
        let mut debt = Debt::default();

        let place = guard.leases.line_up(api.caller.session());
        let cx = Context {
            guard: &guard,
            api: &api,
            place: &place,
        };
        let (Ok(mut outcome) | Err(mut outcome)) = self.guarded(cx, &mut debt, deadline).await;
        drop(place);

        outcome.share_cors_of(&self.read_headers);
        let took = (deadline - CALLERS_PATIENCE).elapsed();
        let response = outcome.report(&self.request_id, api.caller.session(), self.author(), took);
        if !debt.is_paid() {
            watch::hand_over(&guard, api, debt);
        }
        response
    }

    async fn guarded(
        &mut self,
        cx: Context<'_>,
        debt: &mut Debt,
        deadline: Instant,
    ) -> Result<Outcome, Outcome> {
        self.screen_if_crowded(cx).await?;
        let mut turn = self.acquire(cx, debt).await?;
        let (Ok(outcome) | Err(outcome)) = self.under_lease(&mut turn).await;
        let committed = turn.commit().await;
        Ok(self
            .settle_if_needed(cx, debt, committed, outcome, deadline)
            .await)
    }

    async fn under_lease(&mut self, turn: &mut Turn<'_>) -> Result<Outcome, Outcome> {
        let sight = self.read(turn).await?;
        if let Some(row) = sight.row() {
            turn.reconcile(row).await;
        }
        self.identify_browser(turn, &sight).await;
        let (sight, would_refuse) = self.judge(turn, sight).await?;
        let mut outcome = self.forward(turn, sight.row()).await?;
        if let Some(refusal) = would_refuse {
            (outcome.verdict, outcome.code) = (Verdict::WouldRefuse, Some(code_of(refusal)));
        }
        Ok(outcome)
    }

    /// Keeps a flood that the API would turn away out of the line in which a person waits.
    async fn screen_if_crowded(&self, cx: Context<'_>) -> Result<(), Outcome> {
        if cx.place.is_crowded && cx.guard.enforces() {
            let read = cx.api.read().await;
            // A custom role may write without being allowed to read.
            if read.fate != Fate::Answered && read.status() != Some(StatusCode::FORBIDDEN) {
                return Err(read.into_dead_end());
            }
        }
        Ok(())
    }

    async fn acquire<'a>(
        &mut self,
        cx: Context<'a>,
        debt: &'a mut Debt,
    ) -> Result<Turn<'a>, Outcome> {
        let turn = Turn::take(cx, debt, Some(self.doubt), self.manner()).await;
        if self.can_be_stopped() {
            turn.held().map_err(unavailable)?;
        }
        // Nothing has been sent yet, so the write may count as later than all that the ledger knows.
        self.doubt.arrived = turn.ledger.next_arrival(if turn.held().is_ok() {
            turn.began
        } else {
            self.doubt.arrived
        });
        turn.debt.note(self.doubt, Fate::Void);
        Ok(turn)
    }

    /// Authenticates the caller and names the project. Ends the write only if the session is killed.
    async fn read(&mut self, turn: &Turn<'_>) -> Result<Sight, Outcome> {
        let (api, ledger) = (turn.cx.api, &turn.ledger);
        let routine = self.author() == Author::Person
            && !ledger.records.is_empty()
            && ledger.doubts.is_empty();
        if routine || turn.held().is_err() {
            return Ok(Sight::Skipped);
        }
        let mut read = api.read().await;
        if read.is_null() && self.guard.enforces() {
            // Null is an absent session, or a killed one that could be revived under the write.
            let touched = api.send(api.caller.touch(), READ_PATIENCE).await;
            if touched.is_null() {
                return Err(touched.into_dead_end());
            }
            // A later API will not take an empty write, and guards itself.
            if touched.status() != Some(StatusCode::UNPROCESSABLE_ENTITY) {
                read = touched;
            }
        }
        match read {
            Reply {
                fate: Fate::Answered,
                row,
                answer: Ok(answer),
            } => {
                self.read_headers = answer.into_parts().0.headers;
                Ok(row.map_or(Sight::NoRow, Sight::Row))
            }
            failed => Ok(Sight::Failed(failed.into_dead_end())),
        }
    }

    /// Tells a legacy browser's auto-title from a person's rename, wherever a name could be lost by it.
    async fn identify_browser(&mut self, turn: &mut Turn<'_>, sight: &Sight) {
        if self.author() != Author::Browser {
            return;
        }
        let nothing_to_lose = turn.ledger.doubts.is_empty()
            && match sight {
                Sight::Row(row) => !turn.record(row).is_protected(),
                Sight::NoRow => true,
                Sight::Skipped | Sight::Failed(_) => false,
            };
        if !nothing_to_lose
            && let Some(source) = turn
                .cx
                .api
                .who_chose(self.rename.name(), Origin::Browser)
                .await
        {
            self.doubt.edit.author = if source == Source::Automatic {
                Author::UNASKED
            } else {
                Author::Person
            };
        }
    }

    /// Stops an automatic write that may not be sent. When observing, says why it would have.
    async fn judge(
        &self,
        turn: &mut Turn<'_>,
        sight: Sight,
    ) -> Result<(Sight, Option<Refusal>), Outcome> {
        let mut refusal = None;
        if let (true, Some(row)) = (self.author().is_automatic(), sight.row()) {
            turn.undo_if_late(row).await;
            turn.prove(row).await;
            refusal = turn.ledger.judge(&self.doubt.edit, row, turn.began).err();
        }
        if !self.can_be_stopped() {
            return Ok((sight, refusal));
        }
        match (sight, refusal) {
            (Sight::Failed(outcome), _) => Err(outcome),
            (Sight::Row(row), Some(refusal)) => Err(refuse(turn.cx, refusal, turn.record(&row))),
            _ if !turn.has_room => Err(unavailable(Setback::Busy)),
            (sight, _) => turn
                .confirm()
                .await
                .map(|()| (sight, None))
                .map_err(unavailable),
        }
    }

    async fn forward(&self, turn: &mut Turn<'_>, seen: Option<&Row>) -> Result<Outcome, Outcome> {
        let (api, rename) = (turn.cx.api, &self.rename);
        let request = if self.guard.enforces() {
            rename.judged(&api.caller, self.author())
        } else {
            rename.untouched(&api.caller)
        };
        let mut reply = api.send(request, WRITE_PATIENCE).await;

        if let Some(row) = seen.filter(|_| self.can_be_stopped()) {
            // A native API has its own stamp, which an old tab or a roll-back may have left wrong.
            let over_the_judged_name =
                |native: &NativeRefusal| trim(&native.current_name) == turn.record(row).name;
            if let Some(native) = reply.native_refusal().filter(over_the_judged_name) {
                reply = api
                    .send(rename.overruling(&api.caller, &native), WRITE_PATIENCE)
                    .await;
            }
            if let Some(native) = reply.native_refusal() {
                return Err(self.accept_refusal(turn, row, &native));
            }
        }
        self.record(turn, &reply, seen.is_some());
        Ok(reply.into_outcome())
    }

    /// The name changed since the read, and a native API says that a person controls it.
    fn accept_refusal(&self, turn: &mut Turn<'_>, seen: &Row, native: &NativeRefusal) -> Outcome {
        let row = Row {
            name: Some(trim(&native.current_name).to_owned()),
            ..seen.clone()
        };
        if turn.ledger.doubts.named(row.name()).next().is_some() {
            // The gateway knows that write better than the API does, and the next read will settle it.
            turn.in_step = false;
            return unavailable(Setback::Busy);
        }
        let (cx, now) = (turn.cx, self.guard.now());
        let record = turn.record(&row);
        record.source = Source::Person;
        record.find(row.name(), now);
        let refusal = judge(&self.doubt.edit, record)
            .err()
            .unwrap_or(Refusal::IsManual);
        refuse(cx, refusal, record)
    }

    fn record(&self, turn: &mut Turn<'_>, reply: &Reply, was_judged: bool) {
        // A killed session's answer is null, and nothing was written.
        turn.debt.note(
            self.doubt,
            if reply.is_null() {
                Fate::Void
            } else {
                reply.fate
            },
        );
        if reply.fate == Fate::Unknown {
            telemetry::count(telemetry::DOUBTS);
        }
        let Some(row) = &reply.row else { return };
        let (author, name, arrived) = (self.author(), self.rename.name(), self.doubt.arrived);
        if self.can_be_stopped() && !was_judged && turn.ledger.record(row).is_some() {
            // It went out with no row in sight and hit a known one, so it is judged as a late write.
            turn.in_step = false;
            return;
        }
        turn.ledger.apply(row, author, name, arrived);
        turn.in_step = row.name() == name;
        turn.debt.vigilant = !author.is_automatic() || turn.record(row).is_protected();
        if !author.is_automatic() {
            let row = Row {
                name: Some(name.to_owned()),
                ..row.clone()
            };
            turn.debt.claim = Some(Claim {
                row,
                author,
                arrived,
                proven: false,
            });
        }
    }

    /// Holds the answer back until a write that landed is on record, or the store is found to be down.
    async fn settle_if_needed(
        &self,
        cx: Context<'_>,
        debt: &mut Debt,
        committed: Result<(), Setback>,
        mut outcome: Outcome,
        deadline: Instant,
    ) -> Outcome {
        let mut settled = committed.map(|()| Settled::Unseen);
        while debt.has_landed() && !matches!(settled, Err(Setback::StoreDown)) {
            settled = settle(cx, debt, self.manner()).await;
            if settled.is_ok() || Instant::now() >= deadline {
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
        Setback::StoreDown => Problem::store_unavailable(),
    };
    Outcome::problem(Verdict::Unavailable, problem)
}
