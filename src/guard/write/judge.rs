//! Whose name the session has, and whether this write may replace it.

use super::read::ReadState;
use super::{Stop, Write};
use crate::agenta::{self, Problem, code_of};
use crate::guard::open::OpenJournal;
use crate::guard::outcome::{Outcome, Reason, Verdict};
use crate::guard::put_back::Failure;
use crate::guard::reply::ApiFailure;
use crate::guard::telemetry;
use crate::guard::transcripts::answers;
use crate::naming::{Allowed, Author, Authorization, Journal, Refusal, Transcript};

impl Write {
    /// Stops a write that the rule refuses.
    pub(super) async fn judge(&mut self, open: &mut OpenJournal) -> Result<bool, Stop> {
        if self.entry.author() == Author::Unproven && self.by_the_journal(open).is_err() {
            self.check_title(Some(open)).await;
        }
        if self.entry.is_claim() {
            return Ok(true);
        }

        let mut verdict = self.verdict(open).await?;
        let is_unclear = verdict.is_err() && !open.questions().is_empty();
        if is_unclear || self.shows_late_write(open) {
            Box::pin(self.settle_name(open)).await?;
            verdict = self.verdict(open).await?;
            // A refusal quotes the name and a put-back changes it, so neither goes by a stale read.
            let is_stale = self
                .read
                .as_ref()
                .is_some_and(|it| it.state == ReadState::Stale);
            if is_stale && (verdict.is_err() || self.shows_late_write(open)) {
                return Ok(false);
            }
        }

        let rightful = open.rightful();
        let is_authorized = matches!(verdict, Ok(Allowed::Authorized(_)));
        self.entry.replaces = rightful
            .protector()
            .filter(|_| is_authorized)
            .map(|it| it.id);
        self.report.reason = Some(Reason::of(verdict, rightful));
        match verdict {
            Ok(_) if open.is_full() => Err(Stop::busy()),
            Ok(_) => Ok(true),
            // A refusal gives out a revision, so the store must have it.
            Err(refusal) if open.save().await? => Err(Stop::Automatic(self.refusal(refusal, open))),
            Err(_) => Ok(false),
        }
    }

    /// Before a refusal: finds out whose name it really is, and puts it back if the row has lost it.
    async fn settle_name(&mut self, open: &mut OpenJournal) -> Result<(), Stop> {
        let unavailable = |problem: Problem| Stop::Automatic(problem.into());
        self.ask_about_names(open).await.map_err(unavailable)?;
        if let Some(read) = self.read.as_ref().filter(|it| it.state != ReadState::Stale) {
            // The verdict stands whether or not the API takes the name back.
            if let Err(Failure::Store(failure)) =
                self.guard.put_back(&self.api, open, &read.row).await
            {
                return Err(failure.into());
            }
        }
        // Other writes may have come during a put-back.
        self.ask_about_names(open).await.map_err(unavailable)
    }

    fn shows_late_write(&self, journal: &Journal) -> bool {
        (self.read.as_ref()).is_some_and(|read| journal.name_to_put_back(&read.row).is_some())
    }

    /// The verdict on an automatic write, taking any authorization at its word.
    pub(super) fn by_the_journal(&self, journal: &Journal) -> Result<Allowed, Refusal> {
        let (mut standing, replacing) = (journal.standing(), self.rename.replacing());
        standing.revision = self.guard.mode.revision(&standing, replacing);
        standing.judge(&self.entry.name, replacing)
    }

    /// The verdict, once the transcript has said whether the person can have asked.
    async fn verdict(&mut self, journal: &Journal) -> Result<Result<Allowed, Refusal>, Stop> {
        let verdict = self.by_the_journal(journal);
        let Ok(Allowed::Authorized(authorization)) = verdict else {
            return Ok(verdict);
        };
        let Some(renamed_at) = journal.rightful().renamed_at() else {
            return Ok(verdict);
        };
        if self
            .request
            .is_none_or(|(checked, _)| checked != renamed_at)
        {
            let name = &self.entry.name;
            let holds = |transcript: &Transcript| authorization.holds(name, renamed_at, transcript);
            let transcript = Box::pin(self.transcript(|it| holds(it).is_some(), self.patience()));
            let holds = match (transcript.await.map(|it| holds(&it)), authorization) {
                (Ok(Some(holds)), _) => holds,
                // With no evidence against it, a pair passes as it does in Agenta.
                (_, Authorization::Pair) => true,
                (unclear, Authorization::Marker) => {
                    let wait = unclear.err().map(ApiFailure::wait).unwrap_or_default();
                    return Err(Stop::Automatic(
                        Problem::TRANSCRIPT_UNAVAILABLE.retry_after(wait).into(),
                    ));
                }
            };
            self.request = Some((renamed_at, holds));
        }
        let holds = self.request == Some((renamed_at, true));
        Ok(if holds {
            verdict
        } else {
            Err(Refusal::NotAsked)
        })
    }

    /// Asks the transcript who wrote the unproven names, unless this write has asked already.
    pub(super) async fn ask_about_names(&mut self, open: &mut OpenJournal) -> Result<(), Problem> {
        let mut questions = open.questions();
        questions.retain(|question| !self.asked_about.contains(&question.id));
        if questions.is_empty() {
            return Ok(());
        }
        if let Some(read) = &mut self.read {
            read.state = ReadState::Stale;
        }
        self.asked_about.extend(questions.iter().map(|it| it.id));
        match self.transcript(answers(&questions), self.patience()).await {
            Ok(transcript) => {
                if !answers(&questions)(&transcript) {
                    telemetry::count(telemetry::NO_TRANSCRIPT);
                }
                open.edit().learn_authors(&questions, &transcript);
                Ok(())
            }
            Err(failure) => {
                // The name that the read found is worth storing, but the answer does not depend on it.
                let _ = open.commit().await;
                Err(Problem::TRANSCRIPT_UNAVAILABLE.retry_after(failure.wait()))
            }
        }
    }

    pub(super) fn refusal(&mut self, refusal: Refusal, journal: &Journal) -> Outcome {
        let standing = journal.standing();
        self.report.reason = Some(Reason::of(Err(refusal), standing.rightful));
        let mut response = agenta::refuse(refusal, standing, self.api.caller.is_marked());
        self.cors.add_to(&mut response);
        Outcome {
            verdict: Verdict::Refused,
            code: Some(code_of(refusal)),
            response,
        }
    }
}
