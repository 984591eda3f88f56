//! `nameguard forget`: erases a session, or a project.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use clap::{ArgGroup, Args};
use futures_util::StreamExt;
use futures_util::future::ready;
use tokio::time::{sleep, timeout};

use super::pasted::{project_id, session_id};
use super::progress::Progress;
use super::sessions::{Effect, Sessions, Stored};
use super::settings::StoreSettings;
use super::terminal::say;
use crate::naming::{FormatError, Journal, Session, Timestamp};

const POLL: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(15);
/// Enough to share round trips and syncs, and few enough to leave a gateway its turn.
const AT_ONCE: usize = 32;

#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true))]
pub(super) struct Forget {
    /// The session's id, as in the API's session_id
    #[arg(value_parser = session_id, group = "what")]
    session_id: Option<String>,

    /// Erase only what this project has [default: every project's session of that id]
    #[arg(long, value_name = "ID", value_parser = project_id)]
    project: Option<String>,

    /// Erase all of the project's sessions, with their unanswered writes
    #[arg(long, requires = "project", group = "what")]
    all: bool,

    /// Erase the unanswered writes too, so that no name is put back if one lands late
    #[arg(long)]
    doubts: bool,

    #[command(flatten)]
    settings: StoreSettings,
}

impl Forget {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let place = self.settings.store.place();
        let sessions = Sessions::attach(place)?;
        let Some(id) = &self.session_id else {
            let (project, progress) = (self.project.unwrap_or_default(), Progress::new());
            let is_chosen = |journal: &Journal| journal.project == project;
            let erased = erase_where(&sessions, &progress, is_chosen, async |_| Ok(true)).await;
            let done = format!("erased {erased} sessions of project {project} in {place}");
            progress.aside(|| say(&done))?;
            return progress.finish("erasure");
        };

        let is_chosen = |it: &Journal| self.project.as_ref().is_none_or(|id| *id == it.project);
        let erased = erase(&sessions, id, is_chosen, self.doubts).await?;
        if erased.is_empty() {
            say(&format!("nothing to erase for session \"{id}\" in {place}"))?;
        }
        Ok((erased.iter())
            .try_for_each(|what| say(&format!("erased {what} for session \"{id}\"")))?)
    }
}

/// Erases the chosen journals of each session whose id is confirmed, and returns how many.
pub(super) async fn erase_where(
    sessions: &Sessions<'_>,
    progress: &Progress,
    is_chosen: impl Fn(&Journal) -> bool,
    confirm: impl AsyncFn(&str) -> anyhow::Result<bool>,
) -> usize {
    let is_chosen = |journal: &Journal| !journal.entries.is_empty() && is_chosen(journal);
    let erase_one = async |Stored { id, session, .. }| {
        let is_due = session.journals.iter().any(is_chosen)
            && confirm(&id)
                .await
                .with_context(|| format!("session {id}"))?;
        Ok(is_due && !erase(sessions, &id, is_chosen, true).await?.is_empty())
    };
    let stored = sessions.walk().await;
    let outcomes = stored.map(async |next| erase_one(next?).await);
    let outcomes = outcomes.buffer_unordered(AT_ONCE);
    let erased = outcomes.filter_map(|outcome| ready(progress.cover(outcome).filter(|&it| it)));
    erased.count().await
}

/// Waits for any write in flight, and returns a description of each thing that it erased.
async fn erase(
    sessions: &Sessions<'_>,
    id: &str,
    is_chosen: impl Fn(&Journal) -> bool,
    unanswered_too: bool,
) -> anyhow::Result<Vec<String>> {
    let change = |session: Result<Session, FormatError>, now: Timestamp| {
        let mut session = match session {
            Ok(session) => session,
            Err(FormatError::Damaged) => {
                let erased = vec!["the damaged data".to_owned()];
                return Ok((Some(Session::default()), Some(erased)));
            }
            // A later release's data is not ours to erase.
            Err(error) => bail!(error),
        };
        let (mut erased, mut had_unanswered) = (Vec::new(), false);
        for journal in session.journals.iter_mut().filter(|it| is_chosen(it)) {
            if journal.lock_holder(now).is_some() {
                return Ok((None, None));
            }
            if journal.entries.iter().any(|it| it.known_name().is_some()) {
                erased.push(format!("the journal of project {}", journal.project));
            }
            *journal = journal.forget(now);
            had_unanswered |= unanswered_too && !std::mem::take(&mut journal.entries).is_empty();
        }
        erased.extend(had_unanswered.then(|| "the unanswered writes".to_owned()));
        Ok(((!erased.is_empty()).then_some(session), Some(erased)))
    };
    let in_turn = async {
        loop {
            match sessions.update(id, Effect::Erases, change).await? {
                Some(erased) => return Ok(erased),
                None => sleep(POLL).await,
            }
        }
    };
    let busy = |_| Err(anyhow!("other writes keep holding its lock; try again"));
    let erased = timeout(PATIENCE, in_turn).await.unwrap_or_else(busy);
    erased.with_context(|| format!("cannot forget session \"{id}\""))
}
