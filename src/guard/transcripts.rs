//! Reading transcripts, a few at a time, since each reader may hold a record of some megabytes.

use std::time::Duration;

use arcstr::ArcStr;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::yield_now;
use tokio::time::timeout;

use super::api::Api;
use super::reply::ApiFailure;
use super::shares::Shares;
use crate::agenta::{Records, retry_after};
use crate::naming::{Question, Transcript};

/// How many are read at once.
const READERS: usize = 16;

const FAILED: ApiFailure = ApiFailure::Unavailable(Duration::ZERO);

#[derive(Default)]
pub(super) struct Transcripts {
    readers: Mutex<Shares>,
    one_has_ended: Notify,
}

/// Counts as one of its project's readers until it is dropped.
struct Reader<'a>(&'a Transcripts, &'a ArcStr);

impl Transcripts {
    /// Reads the transcript of the caller's session, until it ends or `is_enough`. One that the caller
    /// may not see is empty, and one that is garbled is not whole.
    pub(super) async fn read(
        &self,
        api: &Api,
        project: &ArcStr,
        is_enough: impl Fn(&Transcript) -> bool,
        patience: Duration,
    ) -> Result<Transcript, ApiFailure> {
        let read = async {
            let _reader = self.admit(project).await;
            read(api, is_enough).await
        };
        timeout(patience, read).await.unwrap_or(Err(FAILED))
    }

    async fn admit<'a>(&'a self, project: &'a ArcStr) -> Reader<'a> {
        loop {
            let ended = self.one_has_ended.notified();
            if let mut readers = self.readers.lock()
                && readers.fits(project, 1, READERS)
            {
                readers.take(project, 1);
                return Reader(self, project);
            }
            ended.await;
        }
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        self.0.readers.lock().give_back(self.1, 1);
        self.0.one_has_ended.notify_waiters();
    }
}

/// Whether a transcript answers all of these.
pub(super) fn answers(questions: &[Question]) -> impl Fn(&Transcript) -> bool {
    |transcript| questions.iter().all(|it| it.answer(transcript).is_some())
}

async fn read(
    api: &Api,
    is_enough: impl Fn(&Transcript) -> bool,
) -> Result<Transcript, ApiFailure> {
    let answer = api.inner.call(api.caller.transcript()).await;
    let (head, mut body) = answer.map_err(|_| FAILED)?.into_parts();
    let (mut transcript, mut records) = (Transcript::default(), Records::default());
    match head.status.as_u16() {
        200..300 => {}
        401 => return Err(ApiFailure::TurnedAway),
        408 | 429 | 500.. => return Err(ApiFailure::Unavailable(retry_after(&head.headers))),
        _ => return Ok(Transcript::empty()),
    }
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|_| FAILED)?.into_data().unwrap_or_default();
        let fed = records.feed(&data, |event, at| transcript.push(event, at));
        if fed.is_err() || is_enough(&transcript) {
            return Ok(transcript);
        }
        // A long transcript must not keep the worker from its other requests.
        yield_now().await;
    }
    transcript.is_whole = records
        .finish(|event, at| transcript.push(event, at))
        .is_ok();
    Ok(transcript)
}
