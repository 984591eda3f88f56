//! Learning whose name it is, and putting a person's back.

use std::sync::Arc;

use tokio::time::{Instant, timeout};
use tracing::Instrument;

use super::api::{Api, ApiFailure, CALLERS_PATIENCE};
use super::open::OpenJournal;
use super::state::Guard;
use super::storage::StoreFailure;
use super::telemetry;
use crate::naming::{Entry, Evidence, LOCK_TERM, Row, Writer};

/// Why a repair could not be made now.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Api(#[from] ApiFailure),
    #[error(transparent)]
    Store(#[from] StoreFailure),
}

/// Reads the row, and puts the person's name back if a known write has replaced it.
pub(super) async fn repair(
    guard: &Guard,
    api: &Arc<Api>,
    open: &mut OpenJournal,
) -> Result<(), Failure> {
    let earlier_questions = open.questions().len();
    let read = open.read(async { Ok::<_, Failure>(api.read().await.into_row()?) });
    if let Some(row) = read.await? {
        let questions = open.questions();
        // The read may have shown that an unanswered title has landed.
        let has_news = questions.len() > earlier_questions;
        // With no verdict, the name is put back all the same.
        if (has_news || open.name_to_put_back(&row).is_some())
            && !questions.is_empty()
            && let Ok(evidence) = api.ask_once(questions).await
        {
            prove(open, &evidence);
        }
        put_back(guard, api, open, &row).await?;
    }
    Ok(open.commit().await?)
}

pub(super) fn prove(open: &mut OpenJournal, evidence: &Evidence) {
    for &(id, proof) in &evidence.proofs {
        open.edit().prove(id, proof);
    }
}

/// Sends nothing while another write holds the lock, since that one may change whose name it is.
pub(super) async fn put_back(
    guard: &Guard,
    api: &Arc<Api>,
    open: &mut OpenJournal,
    row: &Row,
) -> Result<(), Failure> {
    loop {
        let name = open.name_to_put_back(row);
        let Some(name) = name.filter(|_| guard.enforces() && !open.is_locked()) else {
            return Ok(());
        };
        let mut entry = manual(Writer::PutBack, name);
        // A put-back can land late too, so the store hears of it first.
        if open.lock(&mut entry).await? {
            let sending = send(api.clone(), open.clone(), entry).in_current_span();
            // One that stalls must not keep its sender from the session's other writes.
            let sent = timeout(LOCK_TERM, guard.tasks.spawn(sending)).await;
            open.refresh().await?;
            return Ok(sent.ok().and_then(Result::ok).unwrap_or(Ok(()))?);
        }
    }
}

/// An entry for [`send`], which marks its write as a person's.
pub(super) fn manual(writer: Writer, name: &str) -> Entry {
    let mut entry = Entry::new(writer, name);
    entry.stamps = !name.is_empty();
    entry
}

pub(super) async fn send(
    api: Arc<Api>,
    mut open: OpenJournal,
    entry: Entry,
) -> Result<(), ApiFailure> {
    let began = Instant::now();
    let write = api.write(api.caller.put_back(&entry.name));
    let deadline = began + CALLERS_PATIENCE;
    let reply = open.hold_lock(&entry, deadline, write).await;
    let undone = reply.row.as_ref().map(Row::name) == Some(&entry.name);
    telemetry::count(match undone {
        true => telemetry::PUT_BACKS,
        false => telemetry::PUT_BACK_FAILURES,
    });
    tracing::warn!(target: "nameguard", session = &**api.caller.session(), undone, "a write landed late");
    // If the store misses this, the put-back only counts as unanswered.
    let _ = open.finish(&reply.account_of(&entry, began)).await;
    reply.into_row().map(drop)
}
