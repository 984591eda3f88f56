//! `nameguard audit`: judges every name in a project, and finds the people's names that were replaced.

mod report;
mod review;

use std::collections::HashSet;
use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IsTerminal};
use std::num::NonZeroU32;

use anyhow::{Context, ensure};
use arcstr::ArcStr;
use clap::Args;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio::time::Instant;

use self::report::Totals;
use self::review::{Case, review};
use super::forget::erase_where;
use super::keys::{ApiSettings, Key};
use super::progress::Progress;
use super::sessions::Sessions;
use super::terminal::{say, write_json_line};
use crate::agenta::{Listed, Window};
use crate::guard::{Audited, Loss, Operator};
use crate::naming::{Journal, Timestamp};

/// Sessions that are judged at once share round trips and syncs. Only a few call the API at a time.
const AT_ONCE: usize = 32;
/// So many sessions in a row have failed that the rest would too.
const HOPELESS: usize = 16;

#[derive(Args)]
pub(super) struct Audit {
    /// Put back the lost names, which are those that nobody asked to replace
    #[arg(long)]
    repair: bool,

    /// Ask at the terminal what to do about each replaced name
    #[arg(long, conflicts_with = "json")]
    review: bool,

    /// Erase the journals of sessions that Agenta has deleted
    #[arg(long)]
    prune: bool,

    /// The most calls to make to the API in a second [default: as many as its quota allows]
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU32>,

    /// Print a line of JSON for each finding, and one for each project
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    settings: ApiSettings,
}

/// One project's audit.
struct Walk<'a> {
    audit: &'a Audit,
    operator: &'a Operator,
    progress: &'a Progress,
    key: &'a Key,
    totals: Totals,
    /// A session that moves, as it does when its name is put back, is listed again.
    reported: HashSet<ArcStr>,
    /// For `--prune`, a hash of each listed id. A collision only keeps a journal.
    listed: HashSet<u64>,
    hasher: RandomState,
    has_sharing: bool,
    /// For `--review`.
    cases: Vec<Case<'a>>,
}

impl Audit {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        ensure!(
            !self.review || io::stdin().is_terminal(),
            "--review needs a terminal; a script can read `audit --json`, and run `restore --entry` or `restore --keep`"
        );
        let keys = self.settings.keys()?;
        let (sessions, operator) = self.settings.connect(self.rate)?;
        let (progress, mut cases) = (Progress::new(), Vec::new());
        let (mut lost, mut replaced) = (0, 0);
        for key in &keys {
            let mut walk = Walk {
                audit: &self,
                operator: &operator,
                progress: &progress,
                key,
                totals: Totals::default(),
                reported: HashSet::new(),
                listed: HashSet::new(),
                hasher: RandomState::new(),
                has_sharing: false,
                cases: Vec::new(),
            };
            match walk.run(&sessions).await {
                Err(error) if error.is::<io::Error>() => {
                    return Err(error.context("cannot write the report"));
                }
                Err(error) => progress.leave_out(error.context(key.label.clone())),
                Ok(()) => {}
            }
            (lost, replaced) = (lost + walk.totals.lost, replaced + walk.totals.replaced);
            cases.append(&mut walk.cases);
        }
        progress.clear();
        if replaced > 0 && !self.review && !self.json {
            progress.tell("a person may have asked for each replacement; `nameguard audit --review` lets you decide");
        }
        let failures = review(&operator, &cases).await?;
        ensure!(
            failures == 0,
            "choices that could not be carried out: {failures}"
        );
        progress.finish("audit")?;
        ensure!(
            lost == 0,
            "names that are still lost: {lost}; --repair puts them back"
        );
        Ok(())
    }
}

impl Walk<'_> {
    async fn run(&mut self, sessions: &Sessions<'_>) -> anyhow::Result<()> {
        let began = sessions.load("").await?.now.into();
        let mut window = Some(Window::First);
        while let Some(from) = window {
            let asked = Instant::now();
            let page = self.operator.list(&self.key.secret, &from).await;
            let page = page.context("cannot list its sessions")?;
            self.judge(&page.sessions, asked).await?;
            window = page.next;
        }
        if self.totals.project_id.is_empty() && !self.audit.prune {
            let label = &self.key.label;
            self.progress.tell(format_args!(
                "the project of {label} has no sessions to audit"
            ));
            return Ok(());
        }
        if self.totals.project_id.is_empty() {
            let project = self.operator.project(&self.key.secret).await;
            let project = project.context("it lists no sessions, and cannot name its project")?;
            // An empty list does not show whether the API hides private sessions.
            self.progress.tell(format_args!(
                "project {project} lists no sessions; unless it has private ones, \
                 `nameguard forget --project {project} --all` erases what it left"
            ));
            return Ok(());
        }
        if self.audit.prune {
            self.prune(sessions, began).await;
        }
        Ok(self.print(&self.totals)?)
    }

    /// Erases the journals of deleted sessions. One written since the audit `began` may be too new
    /// for its pages.
    async fn prune(&mut self, sessions: &Sessions<'_>, began: Timestamp) {
        let project = &self.totals.project_id;
        if self.has_sharing {
            return self.progress.tell(format_args!(
                "nothing is pruned in project {project}: this release of Agenta has private sessions, \
                 which an API key cannot tell from deleted ones; `nameguard forget SESSION_ID` erases one"
            ));
        }
        let is_idle = |it: &Journal| it.project == *project && it.latest() < began;
        let is_gone = async |id: &str| {
            let is_listed = self.listed.contains(&self.hasher.hash_one(id));
            Ok(!is_listed && self.operator.is_gone(&self.key.secret, id).await?)
        };
        self.totals.pruned = erase_where(sessions, self.progress, is_idle, is_gone).await;
    }

    async fn judge(&mut self, page: &[Listed], asked: Instant) -> anyhow::Result<()> {
        let (operator, key, repairs) = (self.operator, &self.key.secret, self.audit.repair);
        let audit = async |listed| (listed, operator.audit(key, listed, asked, repairs).await);
        let mut audits = stream::iter(page).map(audit).buffer_unordered(AT_ONCE);
        let mut failures = 0;
        while let Some((listed, audited)) = audits.next().await {
            self.totals.project_id.clone_from(&listed.row.project);
            self.has_sharing |= listed.has_sharing;
            self.listed
                .extend(self.audit.prune.then(|| self.hasher.hash_one(&*listed.id)));
            let audited = audited.with_context(|| format!("session {}", listed.id));
            failures = if audited.is_err() { failures + 1 } else { 0 };
            if let Some(audited) = self.progress.cover(audited) {
                self.report(&listed.id, audited)?;
            }
            ensure!(failures < HOPELESS, "too many sessions failed to go on");
        }
        Ok(())
    }

    fn report(&mut self, session_id: &ArcStr, audited: Audited) -> io::Result<()> {
        if self.reported.contains(session_id) {
            return Ok(());
        }
        for finding in self.totals.count(session_id, &audited) {
            self.reported.insert(session_id.clone());
            self.print(&finding)?;
        }
        let replaced = audited
            .displaced
            .filter(|it| self.audit.review && it.loss == Loss::Replaced);
        self.cases.extend(replaced.map(|replaced| Case {
            key: self.key,
            session: session_id.clone(),
            name: audited.row.name().into(),
            project: audited.row.project,
            replaced,
        }));
        Ok(())
    }

    /// Prints a finding or the totals.
    fn print(&self, it: &(impl Serialize + Display)) -> io::Result<()> {
        self.progress.aside(|| match self.audit.json {
            true => write_json_line(&mut io::stdout(), it),
            false => say(&it.to_string()),
        })
    }
}
