//! Sending what was judged, and recording what came of it.

use std::future::pending;

use bytes::Bytes;
use http::Request;
use tokio::time::Instant;

use super::Write;
use crate::agenta::{NativeRefusal, Problem};
use crate::guard::api::{CALLERS_PATIENCE, Reply};
use crate::guard::held::Handover;
use crate::guard::open::{OpenJournal, Sent};
use crate::guard::outcome::{Outcome, Verdict};
use crate::guard::repair::repair;
use crate::guard::storage::StoreFailure;
use crate::guard::{telemetry, watch};
use crate::naming::{Answer, Author, Journal, LOCK_TERM, Refusal, Timestamp, trim};

impl Write {
    pub(super) async fn forward_locked(&mut self) -> Outcome {
        let mut open = self.open.take().expect("it holds the lock");
        let (began, overrulable) = (Instant::now(), self.overrulable_names(&open.journal));
        let mut place = self.place.take();
        let renewing = async {
            open.keep_lock(&self.entry, began + LOCK_TERM).await;
            // The next in line may now be entitled to go ahead.
            place = None;
            open.keep_lock(&self.entry, self.started + CALLERS_PATIENCE)
                .await;
            pending().await
        };
        let reply = tokio::select! {
            biased;
            reply = self.send(&overrulable) => reply,
            never = renewing => never,
        };
        self.open = Some(open);
        let is_recorded = self.record(&reply, began).await;
        drop(place);
        self.answer(reply, is_recorded).await
    }

    /// The write is then filed at its place in the journal, as after an outage.
    pub(super) async fn forward_unlocked(&mut self) -> Outcome {
        self.place = None;
        self.entry.observed = self.is_automatic() && !self.guard.enforces();
        let began = Instant::now();
        let reply = self.send(&[]).await;
        let is_recorded = self.record(&reply, began).await;
        self.answer(reply, is_recorded).await
    }

    /// Agenta's own stamp yields only to an authorization, or where the gateway itself left it.
    fn overrulable_names(&self, journal: &Journal) -> Vec<String> {
        let may_overrule = self.entry.replaces.is_some() || journal.left_the_stamp();
        let shown = journal.candidates().filter(|it| it.landed().is_some());
        match self.can_be_stopped() && may_overrule {
            true => shown.map(|entry| entry.name.clone()).collect(),
            false => Vec::new(),
        }
    }

    async fn send(&self, overrulable: &[String]) -> Reply {
        let reply = self.api.write(self.request()).await;
        let yields = |it: &NativeRefusal| {
            overrulable
                .iter()
                .any(|name| name == trim(&it.current_name))
        };
        match reply.native_refusal().filter(yields) {
            Some(native) => {
                let request = self.rename.overruling(&self.api.caller, &native);
                Box::pin(self.api.write(request)).await
            }
            None => reply,
        }
    }

    fn request(&self) -> Request<Bytes> {
        match self.guard.enforces() {
            true => self.rename.judged(&self.api.caller, self.is_automatic()),
            false => self.rename.untouched(&self.api.caller),
        }
    }

    /// Whether Agenta's own guard would take the request for a person's.
    pub(super) fn stamps(&self) -> bool {
        let is_unmarked = !self.guard.enforces() && !self.api.caller.is_marked();
        !self.entry.name.is_empty() && (is_unmarked || !self.is_automatic())
    }

    /// Tries once to store the API's answer.
    async fn record(&mut self, reply: &Reply, began: Instant) -> bool {
        self.note_acceptance(reply);
        self.entry.stamps = self.stamps();
        if reply.is_unknown {
            telemetry::count(telemetry::UNANSWERED);
        }
        if let Some(row) = &reply.row {
            self.ticket.accept();
            if self
                .report
                .project
                .as_ref()
                .is_some_and(|it| *it != row.project)
            {
                // The credential has come to stand for another project.
                self.withdraw();
                self.hand_over();
                self.entry.began = Timestamp::default();
            }
            self.report.project = Some(row.project.clone());
        }
        let sent = reply.account_of(self.entry.clone(), began);
        self.entry.answer = sent.entry.answer;
        if sent.entry.answer == Answer::Rejected && !self.may_be_stored() {
            return true;
        }
        let stored = self.store(&sent, reply.native_refusal()).await;
        // What can never be stored is not worth holding.
        if matches!(stored, Ok(false) | Err(StoreFailure::Down(_))) {
            self.unstored = Some(sent);
        }
        matches!(stored, Ok(true))
    }

    /// False if nothing has named the project.
    async fn store(
        &mut self,
        sent: &Sent,
        native: Option<NativeRefusal>,
    ) -> Result<bool, StoreFailure> {
        let (session, is_locked) = (self.api.caller.session(), self.may_be_stored());
        let open = match (&mut self.open, &self.report.project) {
            (Some(open), _) if is_locked => open,
            (open, Some(project)) => {
                let key = (session.to_owned(), project.clone());
                let open =
                    open.insert(OpenJournal::load(&self.guard.storage, &key.0, &key.1).await?);
                self.guard.held.tell(&key, open);
                open
            }
            (_, None) => return Ok(false),
        };
        open.finish(sent).await?;
        if let Some(native) = native {
            let (name, now) = (trim(&native.current_name), open.by_now());
            open.journal.observe_stamp(name, sent.entry.began, now);
            open.commit().await?;
        }
        Ok(true)
    }

    /// An automatic write that a person overtook, or that Agenta refused, gets the gateway's 409.
    async fn answer(&mut self, reply: Reply, is_recorded: bool) -> Outcome {
        let is_refused = reply.native_refusal().is_some();
        let is_in_question =
            is_recorded && self.can_be_stopped() && (is_refused || reply.row.is_some());
        if let Some(mut open) = self.open.take_if(|_| is_in_question) {
            let is_overruled = |journal: &Journal| {
                let rightful = journal.rightful();
                rightful.is_protected() && (is_refused || rightful.name() != self.entry.name)
            };
            if is_overruled(&open.journal) && open.journal.is_contested() {
                // Failing that, the watcher does it.
                let _ = Box::pin(repair(&self.guard, &self.api, &mut open)).await;
            }
            let refusal = is_overruled(&open.journal).then(|| self.verdict(&open.journal).err());
            let refusal =
                refusal.map(|it| self.refusal(it.unwrap_or(Refusal::IsManual), &open.journal));
            self.open = Some(open);
            match refusal {
                Some(refusal) => return refusal,
                // The stamp is of a write that the next read will account for.
                None if is_refused => return Problem::session_busy().into(),
                None => {}
            }
        }
        let mut outcome = Outcome::of_write(reply);
        if outcome.verdict == Verdict::Applied && !is_recorded {
            outcome.verdict = Verdict::Unrecorded;
        }
        outcome
    }

    /// A call to the store that failed may still have taken effect.
    fn may_be_stored(&self) -> bool {
        self.entry.began != Timestamp::default()
    }

    /// Has the store told that the write was never sent, if it may think otherwise.
    pub(super) fn withdraw(&mut self) {
        self.unstored = self.may_be_stored().then(|| {
            let mut entry = self.entry.clone();
            entry.answer = Answer::Rejected;
            let (row, began, answered) = (None, self.started, self.started);
            Sent {
                entry,
                row,
                began,
                answered,
            }
        });
    }

    /// Leaves whatever is open or unknown to the watcher.
    pub(super) fn hand_over(&mut self) {
        self.place = None;
        let (journal, unstored) = (
            self.open.take().map(|open| open.journal),
            self.unstored.take(),
        );
        let is_unproven = self.entry.author() == Author::Unproven && self.entry.landed().is_some();
        if !(unstored.is_some()
            || journal
                .as_ref()
                .is_some_and(|it| is_unproven || watch::needs_watching(it)))
        {
            return;
        }
        let handover = Handover {
            api: self.api.detached(),
            fingerprint: self.fingerprint,
            journal,
            unstored,
        };
        match &self.report.project {
            Some(project) => watch::hand_over(&self.guard, project, handover),
            None if self.fingerprint.is_some() => {
                let (guard, ticket) = (self.guard.clone(), self.ticket.clone());
                (self.guard.tasks).spawn(watch::hand_over_when_accepted(guard, handover, ticket));
            }
            None => {}
        }
    }
}
