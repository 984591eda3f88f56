//! `nameguard forget`: erases a session's records.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use anyhow::{Context, bail};
use clap::Args;
use tokio::time::{sleep, timeout};

use super::settings::StoreSettings;
use super::terminal::Escaped;
use crate::naming::{Doubt, FormatError, Ledger};
use crate::store::{self, Bid, Commit, Grant, Snapshot, Store};

const TERM: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Args)]
pub(super) struct Forget {
    /// The session's id, as in the API's session_id
    session_id: String,

    /// Erase only this project's record [default: every project's]
    #[arg(long, value_name = "ID")]
    project: Option<String>,

    /// Erase the doubts too, so that a write that lands late is no longer undone
    #[arg(long)]
    doubts: bool,

    #[command(flatten)]
    settings: StoreSettings,
}

impl Forget {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let place = self.settings.store.place();
        let session = Escaped(&self.session_id);
        let outcome = timeout(PATIENCE, self.forget(&*place.attach()?)).await;
        let erased = outcome
            .context("other writes keep holding the session's lease; try again")?
            .with_context(|| format!("cannot forget session \"{session}\" in {place}"))?;
        let mut out = io::stdout().lock();
        if erased.is_empty() {
            writeln!(out, "nothing to erase for session \"{session}\" in {place}")?;
        }
        for what in erased {
            writeln!(out, "erased {}", Escaped(&what))?;
        }
        Ok(())
    }

    /// Returns a description of each thing that it erased.
    async fn forget(&self, store: &dyn Store) -> anyhow::Result<Vec<String>> {
        let before = store.peek(&self.session_id).await?;
        if before == Snapshot::default() {
            return Ok(Vec::new());
        }
        // A later release's data is not ours to erase, or to keep from its gateways with a lease.
        if let Err(error @ FormatError::Version) = Ledger::decode(&before.ledger) {
            bail!(error);
        }
        loop {
            let token = fastrand::u64(..);
            let (ledger, erased) = self.erase(&acquire(store, &self.session_id, token).await?)?;
            let commit = Commit {
                token,
                ledger: &ledger.encode(),
                keep_for: ledger.life(SystemTime::now().into()),
                renew: None,
            };
            if store.commit(&self.session_id, commit).await? {
                return Ok(erased);
            }
        }
    }

    fn erase(&self, grant: &Grant) -> Result<(Ledger, Vec<String>), FormatError> {
        let mut erased = Vec::new();
        let mut ledger = match Ledger::decode(&grant.ledger) {
            Err(FormatError::Damaged) => {
                erased.push("the damaged data".to_owned());
                Ledger::default()
            }
            ledger => ledger?,
        };
        let is_chosen = |project: &str| {
            let chosen = self.project.as_deref().map(str::trim);
            chosen.is_none_or(|chosen| chosen.eq_ignore_ascii_case(project))
        };
        let records = ledger
            .records
            .extract_if(.., |project, _| is_chosen(project));
        erased.extend(records.map(|(project, _)| format!("the record of project {project}")));

        // The commit drops the notes, so their writes must be carried over as doubts.
        for doubt in grant
            .abandoned
            .iter()
            .filter_map(|note| Doubt::decode(note).ok())
        {
            ledger.doubts.add(doubt);
        }
        if self.doubts && !std::mem::take(&mut ledger.doubts).is_empty() {
            erased.push("the doubts".to_owned());
        }
        Ok((ledger, erased))
    }
}

async fn acquire(store: &dyn Store, session: &str, token: u64) -> Result<Grant, store::Error> {
    let bid = Bid {
        token,
        term: TERM,
        force: false,
        note: &[],
    };
    loop {
        match store.acquire(session, bid).await? {
            Some(grant) => return Ok(grant),
            None => sleep(POLL).await,
        }
    }
}
