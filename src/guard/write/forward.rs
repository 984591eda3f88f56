//! Sending what was judged, and recording what came of it.

use std::time::Duration;

use super::{CALLERS_PATIENCE, Write, refuse, unavailable};
use crate::agenta::envelope::NativeRefusal;
use crate::guard::api::Reply;
use crate::guard::debt::Fate;
use crate::guard::lease::Setback;
use crate::guard::outcome::Outcome;
use crate::guard::telemetry;
use crate::guard::turn::Turn;
use crate::naming::{Claim, Refusal, Row, Source, judge, trim};

/// An answer ends a doubt, so it is worth waiting for long after the caller has gone.
const WRITE_PATIENCE: Duration = CALLERS_PATIENCE.saturating_add(Duration::from_secs(5 * 60));

impl Write {
    pub(super) async fn forward(
        &self,
        turn: &mut Turn<'_>,
        seen: Option<&Row>,
    ) -> Result<Outcome, Outcome> {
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
        let fate = if reply.is_null() {
            Fate::Void
        } else {
            reply.fate
        };
        turn.debt.note(self.doubt, fate);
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
}
