//! Sending what was judged.

use bytes::Bytes;
use http::Request;
use tokio::time::Instant;

use super::Write;
use crate::agenta::NativeRefusal;
use crate::guard::api::CALLERS_PATIENCE;
use crate::guard::open::OpenJournal;
use crate::guard::reply::Reply;
use crate::naming::LOCK_TERM;

impl Write {
    /// Sends the write, holding the lock in `open` if it has that.
    pub(super) async fn forward(&mut self, open: Option<&mut OpenJournal>) -> Reply {
        self.sent_at = Some(Instant::now());
        let request = match self.guard.mode.may_write() {
            true => self.rename.judged(&self.api.caller, !self.entry.is_claim()),
            false => self.rename.untouched(&self.api.caller),
        };
        let Some(open) = open else {
            self.describe_entry();
            return Box::pin(self.api.write(request)).await;
        };
        let reply = self.send(open, request).await;
        match reply.native_refusal() {
            Some(refusal) => Box::pin(self.overrule(open, &refusal))
                .await
                .unwrap_or(reply),
            None => reply,
        }
    }

    async fn send(&mut self, open: &mut OpenJournal, request: Request<Bytes>) -> Reply {
        let (began, place) = (Instant::now(), &mut self.place);
        // Once it has had its term, a person who is next in line may go ahead of it.
        let on_renewal = || drop(place.take_if(|_| began.elapsed() >= LOCK_TERM));
        let (write, deadline) = (self.api.write(request), self.started + CALLERS_PATIENCE);
        open.hold_lock(&self.entry, deadline, write, on_renewal)
            .await
    }

    /// Sends the write again past Agenta's own guard, if its refusal was for a stamp that may be
    /// overruled. That goes by the journal as it is now, since the write may have been long on its way.
    async fn overrule(&mut self, open: &mut OpenJournal, refusal: &NativeRefusal) -> Option<Reply> {
        let key = self.key.as_ref().filter(|_| self.can_be_stopped())?;
        open.refresh().await.ok()?;
        self.guard.held.tell(key, open);
        if !open.may_overrule(&self.entry, refusal.kept()) {
            return None;
        }
        let request = self.rename.overruling(&self.api.caller, refusal);
        Some(self.send(open, request).await)
    }
}
