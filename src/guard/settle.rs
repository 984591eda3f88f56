//! Settling: making the row and the record agree, given every write that may have landed.
//!
//! It is one mechanism with three triggers: a write on its way, a sender whose commit was turned
//! down, and a watcher.

use http::StatusCode;

use super::debt::{Debt, Fate};
use super::lease::{Manner, Setback, TERM};
use super::telemetry;
use super::turn::{Context, Turn};
use crate::naming::{Author, Doubt, Drift, Origin, Record, Row, Source};

pub(super) enum Settled {
    /// The row was read, and this is its record now.
    Seen(Record),
    /// The API no longer accepts the caller, so trying again is no use.
    TurnedAway,
    Unseen,
}

/// Acquire, read, reconcile, commit.
pub(super) async fn settle(
    cx: Context<'_>,
    debt: &mut Debt,
    manner: Manner,
) -> Result<Settled, Setback> {
    let mut turn = Turn::take(cx, debt, None, manner).await;
    turn.held()?;
    let read = cx.api.read().await;
    turn.debt.tell(&mut turn.ledger.doubts, false);
    turn.restore_claim(read.row.as_ref()).await;
    let settled = match &read.row {
        Some(row) => {
            turn.reconcile(row).await;
            turn.undo_if_late(row).await;
            if turn.debt.has_landed() {
                turn.ledger.spend_authorization_in_doubt(row, turn.began);
            }
            Settled::Seen(turn.record(row).clone())
        }
        None if matches!(
            read.status(),
            Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
        ) =>
        {
            Settled::TurnedAway
        }
        None => Settled::Unseen,
    };
    turn.commit().await.map(|()| settled)
}

impl Turn<'_> {
    /// Takes in what the row shows. Afterwards the turn is in step, unless the row must be put back.
    pub(super) async fn reconcile(&mut self, row: &Row) {
        self.ledger.reconsider(row);
        let overwritten = self
            .ledger
            .record(row)
            .is_some_and(|record| record.is_protected() && record.name != row.name());
        if overwritten && self.ledger.doubts.named(row.name()).next().is_some() {
            // A late write is judged like any other: on proof of who wrote it, and over whose name.
            self.prove(row).await;
            let from_browser = self
                .ledger
                .doubts
                .named(row.name())
                .any(|doubt| doubt.edit.author == Author::Browser);
            // If it was a person's after all, its sender holds a claim that will restore it.
            if from_browser && self.title_check(row.name()).await != Some(Source::Person) {
                self.ledger.doubts.blame_auto_title(row.name());
            }
        }
        self.in_step = true;
        self.has_news |= self.ledger.record(row).is_none();
        match self.ledger.reconcile(row, self.began) {
            Drift::Late(_) if self.cx.guard.enforces() => self.in_step = false,
            Drift::Late(late) => self
                .record(row)
                .apply(late.edit.author, row.name(), late.arrived),
            Drift::Unseen => {
                telemetry::count(telemetry::UNSEEN);
                tracing::warn!(target: "nameguard", session = self.cx.api.caller.session(), "a name changed unseen");
            }
            Drift::None | Drift::Found | Drift::Adopted => {}
        }
    }

    /// Asks the transcript about the recorded name, if that is unproven.
    pub(super) async fn prove(&mut self, row: &Row) {
        let api = self.cx.api;
        let record = self.record(row);
        if let Source::Unproven(origin) = record.source
            && let Some(verdict) = api.who_chose(&record.name, origin).await
        {
            record.prove(verdict);
            self.has_news = true;
        }
    }

    /// Writes the recorded name back over a late write. If that fails, record and doubt stay.
    pub(super) async fn undo_if_late(&mut self, row: &Row) {
        if self.in_step {
            return;
        }
        let (api, now) = (self.cx.api, self.cx.guard.now());
        let record = self.record(row);
        let (undo, name) = (
            Doubt::undo(record, now, fastrand::u64(..)),
            record.name.clone(),
        );

        // The undo can land late too, so the store hears of it first.
        self.debt.note(undo, Fate::Void);
        self.ledger.doubts.add(undo);
        self.save().await;
        if self.held().is_err() {
            return;
        }
        // Waiting past the term would only keep a watcher from the session's other doubts.
        let reply = api.send(api.caller.undo(&name), TERM).await;
        self.debt.note(undo, reply.fate);
        self.in_step = reply
            .row
            .is_some_and(|after| after.id == row.id && after.name() == name);

        telemetry::count(if self.in_step {
            telemetry::UNDOS
        } else {
            telemetry::UNDO_FAILURES
        });
        tracing::warn!(target: "nameguard", session = api.caller.session(), undone = self.in_step, "a write landed late");
    }

    /// Puts a person's acknowledged write on record, where a takeover, an outage or a loss kept it off.
    async fn restore_claim(&mut self, seen: Option<&Row>) {
        let Some(claim) = self.debt.claim.clone().filter(|_| self.cx.guard.enforces()) else {
            return;
        };
        if self.ledger.outranks(&claim) && !claim.proven {
            self.ledger.reconsider(&claim.row);
            // What outranks it may turn out to be the auto-title.
            self.prove(&claim.row).await;
        }
        let is_known = self.ledger.knows(&claim);
        let was_no_person = !is_known
            && claim.author == Author::Browser
            && self.title_check(claim.row.name()).await == Some(Source::Automatic);
        if was_no_person || self.ledger.outranks(&claim) {
            self.debt.claim = None;
            return;
        }
        if !is_known {
            self.debt
                .watched
                .iter()
                .for_each(|doubt| self.ledger.doubts.add(*doubt));
        }
        for displaced in self.ledger.restore(&claim, seen, self.began) {
            self.debt.note(displaced, Fate::Answered);
            self.ledger.doubts.add(displaced);
        }
    }

    async fn title_check(&self, name: &str) -> Option<Source> {
        self.cx.api.who_chose(name, Origin::Browser).await
    }
}
