//! Who is writing, where the request does not say and only the transcript can.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::{Stop, Write};
use crate::agenta::{LegacyAgent, Problem};
use crate::guard::open::OpenJournal;
use crate::guard::reply::ApiFailure;
use crate::guard::telemetry;
use crate::naming::{Author, Journal, Proof, Transcript, Writer};

/// How long a write that may be a person's waits for the transcript.
const PERSONS_PATIENCE: Duration = Duration::from_secs(1);
/// How long to wait for a record, which usually shows about 280 ms after it is sent.
const RECORD_LAG: Duration = Duration::from_secs(1);

impl Write {
    /// Tells a standalone legacy agent from a script: the transcript shows the agent's call waiting.
    pub(super) async fn check_standalone_agent(&mut self) -> Result<(), Stop> {
        let is_unclear = self.entry.writer == Writer::Person
            && self.guard.legacy_agent == LegacyAgent::SecretPost
            && self.api.caller.may_be_standalone_agent();
        if !is_unclear {
            return Ok(());
        }
        let is_waiting =
            |transcript: &Transcript| transcript.waiting_call(&self.entry.name).is_some();
        let wait = match Box::pin(self.transcript(is_waiting, self.patience())).await {
            Ok(transcript) if is_waiting(&transcript) => {
                self.entry.writer = Writer::Agent;
                self.rename.take_marker();
                return Ok(());
            }
            // The call may be in the part that could not be read.
            Ok(transcript) if !transcript.is_whole => Duration::ZERO,
            Err(ApiFailure::Unavailable(wait)) => wait,
            _ => return Ok(()),
        };
        Err(Stop::Anyone(
            Problem::TRANSCRIPT_UNAVAILABLE.retry_after(wait).into(),
        ))
    }

    /// Tells a legacy browser's auto-title from a person's rename. With no proof it stays unproven,
    /// for the watcher to ask again.
    pub(super) async fn check_title(&mut self, open: Option<&OpenJournal>) {
        if self.entry.author() != Author::Unproven || self.asked_about.contains(&self.entry.id) {
            return;
        }
        self.asked_about.push(self.entry.id);
        let question = match open {
            Some(open) => open.question(&self.entry),
            None => Journal::default().question(&self.entry),
        };
        let is_answered = |transcript: &Transcript| question.answer(transcript).is_some();
        let transcript = Box::pin(self.transcript(is_answered, PERSONS_PATIENCE)).await;
        let proof = transcript.ok().and_then(|it| question.answer(&it));
        if proof.is_none() {
            telemetry::count(telemetry::NO_TRANSCRIPT);
        }
        // Only the journal knows of a clear, after which a later message has a title too.
        self.entry.proof = proof.filter(|proof| open.is_some() || *proof == Proof::Title);
    }

    /// Reads the transcript, and once more if that is not enough, as a record may be on its way.
    pub(super) async fn transcript(
        &self,
        is_enough: impl Fn(&Transcript) -> bool,
        patience: Duration,
    ) -> Result<Transcript, ApiFailure> {
        let (began, project) = (Instant::now(), self.project());
        let read = || {
            let left = patience.saturating_sub(began.elapsed());
            self.guard
                .transcripts
                .read(&self.api, &project, &is_enough, left)
        };
        let mut transcript = read().await;
        if transcript
            .as_ref()
            .is_ok_and(|it| it.is_whole && !is_enough(it))
        {
            sleep_until(began + RECORD_LAG.min(patience / 2)).await;
            transcript = read().await;
        }
        transcript
    }
}
