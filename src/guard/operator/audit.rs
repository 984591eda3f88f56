//! Judging the names of a project's sessions.

use std::time::Duration;

use anyhow::Context;
use http::StatusCode;
use tokio::time::{Instant, sleep};

use super::Operator;
use crate::agenta::{ApiKey, Listed, Page, Window};
use crate::guard::api::Api;
use crate::guard::open::OpenJournal;
use crate::guard::repair::{Failure, prove};
use crate::naming::{Journal, Row};

/// The API sorts the whole project for each page.
const PAGE_PATIENCE: Duration = Duration::from_secs(60);
/// By this long after a session's activity, its records are in the transcript.
const SETTLING: Duration = Duration::from_secs(1);

/// A session after its audit.
pub(crate) struct Audited {
    pub(crate) journal: Journal,
    /// Its row, before any repair.
    pub(crate) row: Row,
    /// A person's name that the row had lost.
    pub(crate) lost: Option<String>,
    /// Whether that name has been put back.
    pub(crate) is_repaired: bool,
    /// Whether an agent that goes round the gateway gave the row its name.
    pub(crate) was_bypassed: bool,
}

impl Operator {
    /// Lists a page of the key's project.
    pub(crate) async fn list(&self, key: &ApiKey, window: &Window) -> anyhow::Result<Page> {
        let api = self.api(key, "any")?;
        let page = self.pace.persist(async || {
            self.pace.wait().await;
            let reply = api.send(key.list(window), PAGE_PATIENCE).await;
            match &reply.answer {
                Ok(answer) if answer.status().is_success() => Ok(Page::read(answer.body()).ok()),
                _ => Ok(reply.into_row().map(|_| None)?),
            }
        });
        let page = page.await?;
        page.context("the answer is not Agenta's; `nameguard check` may say why")
    }

    /// Whether the API says that a session is absent or killed. One that it hides is neither.
    pub(crate) async fn is_gone(&self, key: &ApiKey, session: &str) -> anyhow::Result<bool> {
        let api = self.api(key, session)?;
        let is_gone = self.pace.persist(async || {
            self.pace.wait().await;
            let reply = api.read().await;
            match reply.status() {
                Some(StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) => Ok(false),
                _ if reply.is_null() => Ok(true),
                _ => Ok(reply.into_row().map(|_| false)?),
            }
        });
        Ok(is_gone.await?)
    }

    /// Records whose name a session has, from a page that was `asked` for then.
    pub(crate) async fn audit(
        &self,
        key: &ApiKey,
        listed: &Listed,
        asked: Instant,
        repairs: bool,
    ) -> anyhow::Result<Audited> {
        let api = self.api(key, &listed.id)?;
        let load = || self.load(&api, &listed.row.project);
        let judged = self.pace.persist(async || {
            let mut open = load().await?;
            let row = self.judge(&api, &mut open, listed, asked).await?;
            Ok((open, row))
        });
        let (mut open, row) = judged.await?;

        let lost = |journal: &Journal, row: &Row| journal.lost_name(row).map(str::to_owned);
        let mut audited = Audited {
            lost: lost(&open, &row).filter(|_| !listed.is_killed),
            is_repaired: false,
            was_bypassed: open.was_bypassed(),
            journal: Journal::default(),
            row,
        };
        if repairs && audited.lost.is_some() {
            let repaired = self.pace.persist(async || {
                open = load().await?;
                self.rename(&api, &mut open, lost).await
            });
            let repaired = repaired.await.context("cannot put its name back")?;
            // A person may have renamed it meanwhile.
            audited.lost = repaired.map(|(_, name)| name);
            audited.is_repaired = audited.lost.is_some();
        }
        audited.journal = Journal::clone(&open);
        Ok(audited)
    }

    /// Calls the API only if the page shows something new, or the transcript may.
    async fn judge(
        &self,
        api: &Api,
        open: &mut OpenJournal,
        listed: &Listed,
        asked: Instant,
    ) -> Result<Row, Failure> {
        let (journal, settled) = (&**open, listed.active_at + SETTLING);
        let is_known = match journal.entries.is_empty() {
            true => listed.row.name().is_empty(),
            false => journal.agrees_with(&listed.row),
        };
        if is_known && (journal.audited >= settled || journal.audit_questions().is_empty()) {
            return Ok(listed.row.clone());
        }

        let wait = open.now().until(settled).min(SETTLING);
        if !wait.is_zero() {
            sleep(wait).await;
        }
        // A page can be a minute old, and the transcript must not be newer than the name.
        let row = match listed.is_killed {
            false => self.read(api, open).await?,
            true => {
                let before = Journal::clone(open);
                let is_current = before.latest() + asked.elapsed() < open.now();
                (is_current && open.observe(&listed.row, &before, asked))
                    .then(|| listed.row.clone())
            }
        };
        let questions = open.audit_questions();
        if row.is_some() && !questions.is_empty() {
            self.pace.wait().await;
            let (began, evidence) = (open.now(), api.ask_once(questions).await?);
            prove(open, &evidence);
            if evidence.is_whole {
                open.edit().audited = began;
            }
        }
        open.commit().await?;
        Ok(row.unwrap_or_else(|| listed.row.clone()))
    }
}
