//! Judging the name of one listed session.

use std::time::Duration;

use anyhow::Context;
use arcstr::ArcStr;
use tokio::time::{Instant, sleep};

use super::Operator;
use super::restore::{Choice, Restored};
use super::retry::persist;
use crate::agenta::{ApiKey, Listed};
use crate::guard::api::Api;
use crate::guard::open::OpenJournal;
use crate::guard::put_back::Failure;
use crate::naming::{Journal, Row, Transcript};

/// By this long after a session's activity, its records are in the transcript.
const SETTLING: Duration = Duration::from_secs(1);

/// A session after its audit.
pub(crate) struct Audited {
    pub(crate) journal: Journal,
    /// Its row, before any name was put back.
    pub(crate) row: Row,
    pub(crate) displaced: Option<Displaced>,
    /// Whether an agent that bypasses the gateway gave the row its name.
    pub(crate) was_bypassed: bool,
}

/// A person's name that an automatic one has taken the place of.
pub(crate) struct Displaced {
    pub(crate) name: ArcStr,
    /// The number of its entry.
    pub(crate) entry: u64,
    pub(crate) loss: Loss,
    /// The start of the person's last message before the change.
    pub(crate) message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Loss {
    /// The person may have asked for that, so it is for the operator to decide.
    Replaced,
    /// Nobody asked for that.
    Lost,
    /// It was lost, and has been put back.
    Repaired,
}

impl Operator {
    /// Records whose name a session has, from a page that was `asked` for then.
    pub(crate) async fn audit(
        &self,
        key: &ApiKey,
        listed: &Listed,
        asked: Instant,
        repairs: bool,
    ) -> anyhow::Result<Audited> {
        let (api, project) = (self.api(key, &listed.id)?, &listed.row.project);
        let mut audited = persist(async || self.judge(&api, listed, asked).await).await?;
        if let Some(lost) = audited
            .displaced
            .as_mut()
            .filter(|it| repairs && it.loss == Loss::Lost)
        {
            let choice = Choice::Displaced(lost.entry);
            let restored = self.restore(key, &listed.id, project, choice, Some(audited.row.name()));
            match restored.await.context("cannot put its name back")? {
                Restored::Written { .. } => lost.loss = Loss::Repaired,
                // A person has renamed it meanwhile.
                _ => audited.displaced = None,
            }
            audited.journal =
                Journal::clone(&*persist(async || self.load(&api, project).await).await?);
        }
        Ok(audited)
    }

    /// Asks the transcript only about a name that is replaced, or that it may have news of.
    async fn judge(&self, api: &Api, listed: &Listed, asked: Instant) -> Result<Audited, Failure> {
        let mut open = self.load(api, &listed.row.project).await?;
        let is_known = match open.entries.is_empty() {
            true => listed.row.name().is_empty(),
            false => open.agrees_with(&listed.row),
        };
        let row = match is_known {
            true => None,
            false => self.catch_up(api, &mut open, listed, asked).await?,
        };
        let row = row.unwrap_or_else(|| listed.row.clone());

        let settled = listed.active_at + SETTLING;
        let was_asked = is_known && open.audited >= settled;
        let has_news = !was_asked && !open.questions().is_empty();
        let mut transcript = Transcript::default();
        if has_news || (open.rightful().replaced().is_some() && !listed.is_killed) {
            let wait = open.now().until(settled).min(SETTLING);
            if !wait.is_zero() {
                sleep(wait).await;
            }
            transcript = self.transcript(api, &mut open).await?;
        }
        // What the journal knows after the commit may be newer than the row and the transcript.
        let displaced = open.displaced(&row).filter(|_| !listed.is_killed);
        let displaced = displaced.map(|entry| Displaced {
            name: entry.name.clone(),
            entry: entry.number(),
            loss: match open.has_lost_a_name(&row, &transcript) {
                true => Loss::Lost,
                false => Loss::Replaced,
            },
            message: open.message_before_rename(&transcript),
        });
        if !open.entries.is_empty() {
            open.commit().await?;
        }
        Ok(Audited {
            was_bypassed: open.was_bypassed(),
            journal: Journal::clone(&open),
            row,
            displaced,
        })
    }

    /// The page serves as a read of the row, unless a write has come through a gateway since.
    async fn catch_up(
        &self,
        api: &Api,
        open: &mut OpenJournal,
        listed: &Listed,
        asked: Instant,
    ) -> Result<Option<Row>, Failure> {
        let before = Journal::clone(open);
        let is_current = before.latest() + asked.elapsed() < open.now();
        match is_current && open.take_in_read(&listed.row, &before, asked) {
            true => Ok(None),
            false => self.read(api, open).await,
        }
    }
}
