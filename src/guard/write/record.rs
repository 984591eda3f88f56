//! Recording what came of a write, and leaving the rest to the watcher.

use tokio::time::Instant;

use super::Write;
use super::lock::Lock;
use crate::guard::api::Reply;
use crate::guard::held::Handover;
use crate::guard::open::OpenJournal;
use crate::guard::sent::Sent;
use crate::guard::storage::StoreFailure;
use crate::guard::{telemetry, watch};
use crate::naming::{Answer, Author, Journal, Timestamp, trim};

impl Write {
    /// Tries once to store the API's answer. Returns the journal if that succeeds.
    pub(super) async fn record(
        &mut self,
        mut lock: Option<Lock>,
        reply: &Reply,
        began: Instant,
    ) -> Option<OpenJournal> {
        self.note_acceptance(reply);
        if reply.is_unknown {
            telemetry::count(telemetry::UNANSWERED);
        }
        if let Some(row) = &reply.row {
            self.ticket.accept();
            if self.report.project.as_ref() != Some(&row.project) {
                // Nothing had named the project, or the credential has come to stand for another.
                self.hand_over(None, self.withdrawn());
                self.report.project = Some(row.project.clone());
                (self.entry.began, self.first_read, lock) = (Timestamp::default(), None, None);
            }
        }
        self.entry.stamps = self.stamps();
        let mut sent = reply.account_of(&self.entry, began);
        sent.replaced = self.first_read.take().filter(|_| lock.is_none());
        self.entry.answer = sent.entry.answer;
        if self.entry.answer == Answer::Rejected && self.withdrawn().is_none() {
            return None;
        }

        let (mut open, _place) = lock.map(|lock| (lock.open, lock.place)).unzip();
        match self.store(&mut open, &sent, reply).await {
            Ok(()) if open.is_some() => return open,
            // What can never be stored is not worth holding.
            Err(StoreFailure::Unreadable(_)) => {}
            _ => self.hand_over(open.as_deref(), Some(sent)),
        }
        None
    }

    /// Leaves `open` empty if nothing has named the project.
    async fn store(
        &self,
        open: &mut Option<OpenJournal>,
        sent: &Sent,
        reply: &Reply,
    ) -> Result<(), StoreFailure> {
        if let (None, Some(project)) = (&open, &self.report.project) {
            let key = self.api.key(project);
            *open = Some(Box::pin(self.guard.load(&key)).await?.0);
        }
        let Some(open) = open else { return Ok(()) };
        open.finish(sent).await?;
        if let Some(native) = reply.native_refusal() {
            let (name, now) = (trim(&native.current_name), open.by_now());
            open.edit().observe_stamp(name, sent.entry.began, now);
            Box::pin(open.commit()).await?;
        }
        Ok(())
    }

    /// That the write was never sent, if the store may have it: a failed call can still take effect.
    pub(super) fn withdrawn(&self) -> Option<Sent> {
        let was_offered = self.entry.began != Timestamp::default();
        was_offered.then(|| Sent::new(&self.entry, self.started, Answer::Rejected, None))
    }

    /// Leaves whatever is open or unknown to the watcher.
    pub(super) fn hand_over(&self, journal: Option<&Journal>, unstored: Option<Sent>) {
        let is_unproven = self.entry.author() == Author::Unproven && self.entry.landed().is_some();
        if unstored.is_none() && !journal.is_some_and(|it| is_unproven || it.needs_watching()) {
            return;
        }
        let handover = Handover {
            api: self.api.detached(),
            journal: journal.cloned(),
            unstored,
        };
        if let Some(project) = &self.report.project {
            watch::hand_over(&self.guard, project, handover);
        } else if self.api.caller.fingerprint.is_some() {
            let (guard, ticket) = (self.guard.clone(), self.ticket.clone());
            let waiting = watch::hand_over_when_accepted(guard, handover, ticket);
            self.guard.tasks.spawn(waiting);
        }
    }
}
