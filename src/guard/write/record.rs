//! Recording what came of a write, answering its caller, and leaving the rest to the watcher.

use super::Write;
use crate::agenta::Problem;
use crate::guard::held::Handover;
use crate::guard::open::{Key, OpenJournal};
use crate::guard::outcome::{Outcome, Verdict};
use crate::guard::reply::Reply;
use crate::guard::sent::{Ending, Sent};
use crate::guard::storage::StoreFailure;
use crate::guard::{telemetry, watch};
use crate::naming::{Author, Journal, Refusal};

impl Write {
    /// Stores the API's answer, which frees the lock in `open` if the write had that.
    pub(super) async fn record(&mut self, mut open: Option<OpenJournal>, reply: Reply) -> Outcome {
        self.note_acceptance(&reply);
        if reply.is_unknown {
            telemetry::count(telemetry::UNANSWERED);
        }
        if let Some(row) = &reply.row {
            self.ticket.accept(&row.project);
            if self.project() != row.project {
                // Nothing had named the project, or the credential has come to stand for another.
                self.hand_over(None, self.withdrawn());
                self.key = Some(Key::new(&self.api.caller, &row.project));
                (self.is_offered, self.read, open) = (false, None, None);
            }
        }
        let began = self.sent_at.unwrap_or(self.started);
        let mut sent = Sent::new(&self.entry, began, Ending::from(&reply));
        let read = self.read.take().filter(|_| open.is_none());
        sent.read = read.map(|read| (read.row, read.began));
        if sent.ending == Ending::Rejected && !self.is_offered {
            return Outcome::of_write(reply, Verdict::Unrecorded);
        }

        let stored = self.store(&mut open, &sent, &reply).await;
        self.place = None;
        match (stored, open) {
            (Ok(()), Some(mut open)) => {
                let refusal = self.late_refusal(&mut open, &reply).await;
                self.hand_over(Some(&open), None);
                return refusal.unwrap_or_else(|| Outcome::of_write(reply, Verdict::Applied));
            }
            // What can never be stored is not worth holding.
            (Err(StoreFailure::Unreadable(_)), _) => {}
            (_, open) => self.hand_over(open.as_deref(), Some(sent)),
        }
        Outcome::of_write(reply, Verdict::Unrecorded)
    }

    /// Tries once. Leaves `open` empty if the store is known to be down, or nothing has named the
    /// project.
    async fn store(
        &self,
        open: &mut Option<OpenJournal>,
        sent: &Sent,
        reply: &Reply,
    ) -> Result<(), StoreFailure> {
        if let (None, Some(key), false) = (&open, &self.key, self.has_met_outage) {
            *open = Some(Box::pin(self.guard.load(key)).await?.0);
        }
        let Some(open) = open else { return Ok(()) };
        open.finish(sent).await?;
        if let Some(refusal) = reply.native_refusal() {
            let now = open.by_now();
            open.edit()
                .learn_of_stamp(refusal.kept(), self.entry.began, now);
            Box::pin(open.commit()).await?;
        }
        Ok(())
    }

    /// The gateway's 409 for an automatic write that a person overtook, or that Agenta refused.
    async fn late_refusal(&mut self, open: &mut OpenJournal, reply: &Reply) -> Option<Outcome> {
        let is_refused = reply.native_refusal().is_some();
        if !(self.can_be_stopped() && (is_refused || reply.row.is_some())) {
            return None;
        }
        let name = self.entry.name.clone();
        let has_lost = |journal: &Journal| {
            let rightful = journal.rightful();
            rightful.is_protected() && (is_refused || rightful.name() != name)
        };
        if has_lost(open) {
            if open.is_contested() {
                // If this fails, the watcher does it.
                let _ = Box::pin(self.guard.check_row(&self.api, open)).await;
            }
            // What overtook it may prove to be an auto-title.
            if let Err(problem) = Box::pin(self.ask_about_names(open)).await {
                return Some(problem.with_write_sent(!is_refused).into());
            }
            if has_lost(open) {
                let refusal = self.by_the_journal(open).err();
                return Some(self.refusal(refusal.unwrap_or(Refusal::IsManual), open));
            }
        }
        // Agenta's stamp is from a write whose answer has yet to come. The next try will know whose.
        is_refused.then(|| Problem::SESSION_BUSY.into())
    }

    /// That the write was never sent, if the store may have it.
    pub(super) fn withdrawn(&self) -> Option<Sent> {
        (self.is_offered).then(|| Sent::new(&self.entry, self.started, Ending::Rejected))
    }

    /// Leaves whatever is open or unknown to the watcher.
    pub(super) fn hand_over(&self, journal: Option<&Journal>, unstored: Option<Sent>) {
        let is_unproven = |journal: &Journal| {
            let own = journal.entry(self.entry.id);
            own.is_some_and(|it| it.author() == Author::Unproven && it.landed().is_some())
        };
        if unstored.is_none() && !journal.is_some_and(|it| is_unproven(it) || it.needs_watching()) {
            return;
        }
        let handover = Handover {
            api: self.api.detached(),
            journal: journal.cloned(),
            unstored,
        };
        if let Some(key) = &self.key {
            watch::hand_over(&self.guard, key.clone(), handover);
        } else if self.api.caller.fingerprint.is_some() {
            let (guard, ticket) = (self.guard.clone(), self.ticket.clone());
            let waiting = watch::hand_over_when_accepted(guard, handover, ticket);
            self.guard.tasks.spawn(waiting);
        }
    }
}
