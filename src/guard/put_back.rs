//! Putting a person's name back over a write that landed late.

use std::sync::Arc;

use http::StatusCode;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};
use tracing::Instrument;

use super::api::{Api, CALLERS_PATIENCE, READ_PATIENCE};
use super::open::OpenJournal;
use super::reply::ApiFailure;
use super::sent::Sent;
use super::state::Guard;
use super::storage::StoreFailure;
use super::telemetry;
use super::transcripts::answers;
use crate::naming::{Entry, LOCK_TERM, Question, Row, Writer};

/// Why work in the background could not be done now.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Api(#[from] ApiFailure),
    #[error(transparent)]
    Store(#[from] StoreFailure),
}

impl Guard {
    /// Reads the row, and puts the person's name back if a known write has landed on top of it.
    pub(super) async fn check_row(
        &self,
        api: &Arc<Api>,
        open: &mut OpenJournal,
    ) -> Result<(), Failure> {
        let earlier_questions = open.questions().len();
        let read = open.read(async { Ok::<_, Failure>(api.read().await.into_row()?) });
        if let Some(row) = read.await? {
            let questions = open.questions();
            // The read may have shown that an unanswered title has landed, and the name to put back
            // may be only a title itself.
            if questions.len() > earlier_questions || open.name_to_put_back(&row).is_some() {
                // With no answer the name counts as a person's, so it is put back all the same.
                let _ = self.learn_authors(api, open, &questions).await;
            }
            self.put_back(api, open, &row).await?;
        }
        Ok(open.commit().await?)
    }

    /// Asks the transcript who wrote these entries.
    pub(super) async fn learn_authors(
        &self,
        api: &Api,
        open: &mut OpenJournal,
        questions: &[Question],
    ) -> Result<(), ApiFailure> {
        if !questions.is_empty() {
            let transcript =
                (self.transcripts).read(api, &open.project, answers(questions), READ_PATIENCE);
            let transcript = transcript.await?;
            open.edit().learn_authors(questions, &transcript);
        }
        Ok(())
    }

    /// Sends nothing while another write holds the lock, since that one may change whose name it is.
    pub(super) async fn put_back(
        &self,
        api: &Arc<Api>,
        open: &mut OpenJournal,
        row: &Row,
    ) -> Result<(), Failure> {
        while self.mode.may_write()
            && !open.is_locked()
            && let Some(name) = open.name_to_put_back(row)
        {
            let entry = Entry::new(Writer::PutBack, name);
            if let Some(sending) = self.write_as_person(api, open, entry).await? {
                // One that stalls must not keep its sender from the session's other writes.
                let sent = timeout(LOCK_TERM, sending).await;
                open.refresh().await?;
                return Ok(sent.ok().and_then(Result::ok).unwrap_or(Ok(()))?);
            }
        }
        Ok(())
    }

    /// Takes the lock, and starts a write of the gateway's own. Such a write can land late too, so the
    /// store hears of it first. `None` if the journal had changed.
    pub(super) async fn write_as_person(
        &self,
        api: &Arc<Api>,
        open: &mut OpenJournal,
        mut entry: Entry,
    ) -> Result<Option<JoinHandle<Result<(), ApiFailure>>>, StoreFailure> {
        entry.stamps = !entry.name.is_empty();
        let is_locked = open.lock(&mut entry).await?;
        let sending = || send(api.clone(), open.clone(), entry).in_current_span();
        Ok(is_locked.then(|| self.tasks.spawn(sending())))
    }
}

async fn send(api: Arc<Api>, mut open: OpenJournal, entry: Entry) -> Result<(), ApiFailure> {
    let began = Instant::now();
    let write = api.write(api.caller.put_back(&entry.name));
    let reply = open
        .hold_lock(&entry, began + CALLERS_PATIENCE, write, || ())
        .await;
    let put_back = reply.row.as_ref().map(Row::name) == Some(&entry.name);
    telemetry::count(match put_back {
        true => telemetry::PUT_BACKS,
        false => telemetry::PUT_BACK_FAILURES,
    });
    tracing::warn!(target: "nameguard", session = &**api.caller.session(), put_back, "a write landed late");
    // If the store misses this, the put-back only counts as unanswered.
    let _ = open
        .finish(&Sent::new(&entry, began, (&reply).into()))
        .await;
    match reply.status() {
        Some(StatusCode::NOT_FOUND) => Err(ApiFailure::NotOwner),
        _ => reply.into_row().map(drop),
    }
}
