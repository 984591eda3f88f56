//! Sending what was judged, and answering the caller.

use std::pin::pin;

use arcstr::ArcStr;
use tokio::time::{Instant, timeout};

use super::Write;
use super::lock::Lock;
use crate::agenta::Problem;
use crate::guard::api::{CALLERS_PATIENCE, Reply};
use crate::guard::open::OpenJournal;
use crate::guard::outcome::{Outcome, Verdict};
use crate::guard::repair::repair;
use crate::naming::{Journal, LOCK_TERM, Refusal, trim};

impl Write {
    /// A write without the lock is filed at its place in the journal afterwards.
    pub(super) async fn forward(&mut self, mut lock: Option<Lock>) -> Outcome {
        let began = Instant::now();
        self.is_sent = true;
        let reply = match &mut lock {
            Some(lock) => self.send_with(lock).await,
            None => {
                self.entry.observed = self.is_automatic() && !self.guard.enforces();
                self.send(&[]).await
            }
        };
        let Some(mut open) = self.record(lock, &reply, began).await else {
            return Outcome::of_write(reply, Verdict::Unrecorded);
        };
        let refusal = self.late_refusal(&mut open, &reply).await;
        self.hand_over(Some(&open), None);
        refusal.unwrap_or_else(|| Outcome::of_write(reply, Verdict::Applied))
    }

    async fn send_with(&self, Lock { open, place }: &mut Lock) -> Reply {
        let overrulable = match self.can_be_stopped() {
            true => open.overrulable(&self.entry),
            false => Vec::new(),
        };
        let mut sending = pin!(self.send(&overrulable));
        let sending = async {
            if let Ok(reply) = timeout(LOCK_TERM, &mut sending).await {
                return reply;
            }
            // The next in line may now be entitled to go ahead.
            *place = None;
            sending.await
        };
        let deadline = self.started + CALLERS_PATIENCE;
        open.hold_lock(&self.entry, deadline, sending).await
    }

    async fn send(&self, overrulable: &[ArcStr]) -> Reply {
        let (rename, caller) = (&self.rename, &self.api.caller);
        let request = match self.guard.enforces() {
            true => rename.judged(caller, self.is_automatic()),
            false => rename.untouched(caller),
        };
        let reply = self.api.write(request).await;
        match reply.native_refusal() {
            Some(native) if overrulable.contains(&trim(&native.current_name).into()) => {
                Box::pin(self.api.write(rename.overruling(caller, &native))).await
            }
            _ => reply,
        }
    }

    /// Whether Agenta's own guard would take the request for a person's.
    pub(super) fn stamps(&self) -> bool {
        let is_unmarked = !self.guard.enforces() && !self.api.caller.is_marked();
        !self.entry.name.is_empty() && (is_unmarked || !self.is_automatic())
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
        if has_lost(open) && open.is_contested() {
            // Failing that, the watcher does it.
            let _ = Box::pin(repair(&self.guard, &self.api, open)).await;
        }
        // What overtook it may prove to be an auto-title.
        if has_lost(open)
            && let Err(problem) = self.ask(open, false).await
        {
            return Some(problem.with_write_sent(!is_refused).into());
        }
        if !has_lost(open) {
            // Such a stamp is of a write that the next read will account for.
            return is_refused.then(|| Problem::SESSION_BUSY.into());
        }
        let refusal = self.verdict(open).err();
        Some(self.refusal(refusal.unwrap_or(Refusal::IsManual), open))
    }
}
