//! `nameguard audit`: judges every name in a project, and finds those that were lost.

mod report;

use std::collections::HashSet;
use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio::time::Instant;

use self::report::Totals;
use super::forget::erase_where;
use super::keys::{ApiSettings, Key};
use super::progress::Progress;
use super::sessions::Sessions;
use super::terminal::{say, write_json_line};
use crate::agenta::{Listed, Window};
use crate::guard::{Audited, Operator};
use crate::naming::Journal;

const AT_ONCE: usize = 8;
/// So many sessions in a row have failed that the rest would too.
const HOPELESS: usize = 2 * AT_ONCE;

#[derive(Args)]
pub(super) struct Audit {
    /// Put lost names back
    #[arg(long)]
    repair: bool,

    /// Erase what is stored for sessions that the API no longer has
    #[arg(long)]
    prune: bool,

    /// The most calls to make to the API in a second
    #[arg(long, value_name = "N", default_value = "4")]
    rate: NonZeroU32,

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
    /// A session that moves, as a repair makes it, is listed again.
    reported: HashSet<String>,
    /// For `--prune`, a hash of each listed id. A collision only keeps a journal.
    listed: HashSet<u64>,
    hasher: RandomState,
}

impl Audit {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let keys = self.settings.keys()?;
        let spacing = Duration::from_secs(1) / self.rate.get();
        let (sessions, operator) = self.settings.connect(spacing)?;
        let (progress, mut lost) = (Progress::new(), 0);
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
            };
            match walk.run(&sessions).await {
                Err(error) if error.is::<io::Error>() => {
                    return Err(error.context("cannot write the report"));
                }
                Err(error) => progress.leave_out(error.context(key.label.clone())),
                Ok(()) => {}
            }
            lost += walk.totals.lost;
        }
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
        let mut window = Some(Window::default());
        while let Some(from) = window {
            let asked = Instant::now();
            let page = self.operator.list(&self.key.secret, &from).await;
            let page = page.context("cannot list its sessions")?;
            self.judge(&page.sessions, asked).await?;
            window = page.next;
        }
        if self.totals.project_id.is_empty() {
            let label = &self.key.label;
            self.progress.tell(format_args!(
                "the project of {label} has no sessions; `nameguard forget --project ID --all` erases what it left"
            ));
            return Ok(());
        }
        if self.audit.prune {
            // One that was written meanwhile may be too new for the pages.
            let project = &self.totals.project_id;
            let is_idle = |it: &Journal| it.project == *project && it.latest() < began;
            let is_gone = async |id: &str| {
                let is_listed = self.listed.contains(&self.hasher.hash_one(id));
                Ok(!is_listed && self.operator.is_gone(&self.key.secret, id).await?)
            };
            self.totals.pruned = erase_where(sessions, self.progress, is_idle, is_gone).await;
        }
        Ok(self.print(&self.totals)?)
    }

    async fn judge(&mut self, page: &[Listed], asked: Instant) -> anyhow::Result<()> {
        let (operator, key, repairs) = (self.operator, &self.key.secret, self.audit.repair);
        let audit = async |listed| (listed, operator.audit(key, listed, asked, repairs).await);
        let mut audits = stream::iter(page).map(audit).buffer_unordered(AT_ONCE);
        let mut failures = 0;
        while let Some((listed, audited)) = audits.next().await {
            self.totals.project_id.clone_from(&listed.row.project);
            self.listed
                .extend(self.audit.prune.then(|| self.hasher.hash_one(&*listed.id)));
            let audited = audited.with_context(|| format!("session {}", listed.id));
            failures = if audited.is_err() { failures + 1 } else { 0 };
            if let Some(audited) = self.progress.cover(audited) {
                self.report(&listed.id, &audited)?;
            }
            ensure!(failures < HOPELESS, "too many sessions failed to go on");
        }
        Ok(())
    }

    fn report(&mut self, session_id: &str, audited: &Audited) -> io::Result<()> {
        if self.reported.contains(session_id) {
            return Ok(());
        }
        for finding in self.totals.count(session_id, audited) {
            self.reported.insert(session_id.to_owned());
            self.print(&finding)?;
        }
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
