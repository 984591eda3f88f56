//! Who is writing, over whose name, and whether they may.

use std::time::Duration;

use super::{Stop, Write};
use crate::agenta::{self, LegacyAgent, Problem, code_of};
use crate::guard::api::{ApiFailure, READ_PATIENCE};
use crate::guard::open::OpenJournal;
use crate::guard::outcome::{Outcome, Verdict};
use crate::guard::repair::{Failure, prove, put_back};
use crate::guard::telemetry;
use crate::naming::{
    Allowed, Author, Evidence, Inquiry, Journal, Proof, Refusal, Rightful, Row, Writer,
};

/// How long a write that may be a person's waits for the transcript.
const PERSONS_PATIENCE: Duration = Duration::from_secs(1);

impl Write {
    /// Tells a standalone legacy agent from a script: the transcript shows the agent's call waiting.
    pub(super) async fn check_standalone_agent(&mut self) -> Result<(), Stop> {
        let is_unclear = self.entry.writer == Writer::Person
            && self.guard.legacy_agent == LegacyAgent::SecretPost
            && self.api.caller.may_be_standalone_agent();
        if !is_unclear {
            return Ok(());
        }
        let is_waiting = |evidence: &Evidence| evidence.waiting.contains(&self.entry.name);
        let inquiry = || Inquiry::default().exhaustive();
        match Box::pin(self.api.ask(inquiry, is_waiting, READ_PATIENCE)).await {
            Ok(evidence) if is_waiting(&evidence) => self.entry.writer = Writer::Agent,
            Err(ApiFailure::Unavailable(wait)) if self.guard.enforces() => {
                return Err(Problem::TRANSCRIPT_UNAVAILABLE.retry_after(wait).into());
            }
            _ => {}
        }
        Ok(())
    }

    /// Tells a legacy browser's auto-title from a person's rename. With no verdict it stays
    /// unproven, for the watcher to ask again.
    pub(super) async fn check_title(&mut self, open: Option<&OpenJournal>) {
        if self.entry.author() != Author::Unproven || self.asked_about.contains(&self.entry.id) {
            return;
        }
        self.asked_about.push(self.entry.id);
        let mut entry = self.entry.clone();
        entry.began = open.map(OpenJournal::now).unwrap_or_default();
        let question = match open {
            Some(open) => open.question(&entry),
            None => Journal::default().question(&entry),
        };
        let inquiry = || Inquiry::new(vec![question.clone()]);
        let is_enough = |evidence: &Evidence| !evidence.proofs.is_empty();
        let evidence = self.api.ask(inquiry, is_enough, PERSONS_PATIENCE).await;
        let proof = evidence.ok().and_then(|it| Some(it.proofs.first()?.1));
        if proof.is_none() {
            telemetry::count(telemetry::NO_TRANSCRIPT);
        }
        // Without the journal, it may still be the title that follows a clear.
        self.entry.proof = proof.filter(|proof| open.is_some() || *proof == Proof::Title);
    }

    /// Returns the refusal, if the write may not be sent.
    pub(super) async fn judge(
        &mut self,
        open: &mut OpenJournal,
        row: Option<&Row>,
    ) -> Result<Option<Refusal>, Stop> {
        if self.entry.author() == Author::Unproven {
            let rightful = open.rightful();
            if rightful.is_protected() && rightful.name() != self.entry.name {
                Box::pin(self.check_title(Some(open))).await;
            }
        }
        if !self.is_automatic() {
            return Ok(None);
        }

        let is_wrong =
            |journal: &Journal| row.is_some_and(|it| journal.name_to_put_back(it).is_some());
        let verdict = self.verdict(open);
        if verdict.is_err() || is_wrong(open) {
            self.ask(open, verdict == Err(Refusal::NotAsked)).await?;
        }
        if let Some(row) = row.filter(|_| is_wrong(open)) {
            // The verdict stands whether or not the API takes the name back.
            if let Err(Failure::Store(failure)) =
                Box::pin(put_back(&self.guard, &self.api, open, row)).await
            {
                return Err(failure.into());
            }
            // Other writes may have come meanwhile.
            self.ask(open, false).await?;
        }

        let (verdict, rightful) = (self.verdict(open), open.rightful());
        let is_authorized = verdict == Ok(Allowed::Authorized);
        self.entry.replaces = rightful.stamp.filter(|_| is_authorized).map(|it| it.id);
        self.report.reason = Some(reason(verdict, rightful));
        if self.guard.enforces() {
            return Ok(verdict.err());
        }
        (self.entry.observed, self.report.would_refuse) =
            (verdict.is_err(), verdict.err().map(code_of));
        Ok(None)
    }

    pub(super) fn verdict(&self, journal: &Journal) -> Result<Allowed, Refusal> {
        let (mut standing, replacing) = (journal.standing(), self.rename.replacing());
        // An observer gives out no revision, so the caller's is from Agenta, which checks it.
        if !self.guard.enforces() {
            standing.revision = replacing.revision.unwrap_or(standing.revision);
        }
        standing.judge(&self.entry.name, replacing, self.last_message)
    }

    /// Asks the transcript what this write has not asked it yet.
    pub(super) async fn ask(
        &mut self,
        open: &mut OpenJournal,
        about_marker: bool,
    ) -> Result<(), Problem> {
        let about_marker = about_marker && self.last_message.is_none();
        let mut questions = open.questions();
        questions.retain(|question| !self.asked_about.contains(&question.id));
        if questions.is_empty() && !about_marker {
            return Ok(());
        }
        self.asked_about.extend(questions.iter().map(|it| it.id));
        let inquiry = || match Inquiry::new(questions.clone()) {
            inquiry if about_marker => inquiry.exhaustive(),
            inquiry => inquiry,
        };
        let is_enough = |evidence: &Evidence| evidence.proofs.len() == questions.len();
        let evidence = match Box::pin(self.api.ask(inquiry, is_enough, READ_PATIENCE)).await {
            Ok(evidence) => evidence,
            Err(_) if !self.guard.enforces() => Evidence::default(),
            Err(failure) => {
                // What has been learned so far is worth a try, but the answer does not depend on it.
                let _ = Box::pin(open.commit()).await;
                return Err(Problem::TRANSCRIPT_UNAVAILABLE.retry_after(failure.wait()));
            }
        };
        if !is_enough(&evidence) {
            telemetry::count(telemetry::NO_TRANSCRIPT);
        }
        if about_marker {
            self.last_message = Some(evidence.last_message);
        }
        prove(open, &evidence);
        Ok(())
    }

    pub(super) fn refusal(&mut self, refusal: Refusal, journal: &Journal) -> Outcome {
        let standing = journal.standing();
        self.report.reason = Some(reason(Err(refusal), standing.rightful));
        Outcome {
            verdict: Verdict::Refused,
            code: Some(code_of(refusal)),
            response: agenta::refuse(refusal, standing, self.api.caller.is_marked()),
        }
    }
}

/// The `reason` in the verdict's log line.
fn reason(verdict: Result<Allowed, Refusal>, rightful: Rightful<'_>) -> &'static str {
    match (verdict, rightful.entry) {
        (Ok(Allowed::Unprotected), _) => "unprotected",
        (Ok(Allowed::SameName), _) => "same-name",
        (Ok(Allowed::Authorized), _) => "authorized",
        (Err(Refusal::NotAsked), _) => "not-asked",
        (_, Some(entry)) if entry.proof == Some(Proof::Stamped) => "agenta-refused",
        _ if rightful.is_certain => "named-by-person",
        (_, Some(entry)) if entry.author() == Author::Automatic => "replaced-unseen",
        _ => "unproven",
    }
}
