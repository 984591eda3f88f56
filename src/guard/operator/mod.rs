//! The guard's own steps, run for an operator with an API key rather than for a caller.

mod audit;
mod pace;
mod restore;

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use arcstr::ArcStr;
use bytes::Bytes;
use http_body_util::Empty;
use tokio::time::sleep;

pub(crate) use self::audit::Audited;
use self::pace::Pace;
use super::api::{Api, ApiFailure};
use super::body::Body;
use super::open::OpenJournal;
use super::repair::{self, Failure};
use super::state::{Guard, Mode};
use crate::agenta::{ApiKey, LegacyAgent};
use crate::naming::{Journal, Row, Writer};
use crate::proxy::{NoRoots, Proxy, Upstream};
use crate::store::Store;

const LOCK_POLL: Duration = Duration::from_millis(50);

/// Works on sessions as one more gateway on the same store would.
pub(crate) struct Operator {
    guard: Guard,
    proxy: Proxy<Body<Empty<Bytes>>>,
    pace: Pace,
}

impl Operator {
    /// Leaves `spacing` between its calls to the API.
    pub(crate) fn new(
        store: Arc<dyn Store>,
        upstream: Upstream,
        spacing: Duration,
    ) -> Result<Self, NoRoots> {
        Ok(Self {
            guard: Guard::new(store, Mode::Enforce, LegacyAgent::default()),
            proxy: Proxy::new(upstream)?,
            pace: Pace::new(spacing),
        })
    }

    fn api(&self, key: &ApiKey, session: &str) -> anyhow::Result<Arc<Api>> {
        let caller = key.caller(session);
        let caller = caller.map_err(|problem| anyhow!("{}", problem.message))?;
        Ok(Arc::new(Api::new(self.proxy.clone(), caller)))
    }

    async fn load(&self, api: &Api, project: &ArcStr) -> Result<OpenJournal, Failure> {
        Ok(self.guard.load(&api.key(project)).await?.0)
    }

    async fn row(&self, api: &Api) -> Result<Row, Failure> {
        self.pace.wait().await;
        Ok(api.read().await.into_row()?)
    }

    /// Brings the journal in step with a fresh read. `None` if the session is absent or killed.
    async fn read(&self, api: &Api, open: &mut OpenJournal) -> Result<Option<Row>, Failure> {
        loop {
            match open.read(self.row(api)).await {
                Ok(None) => {}
                Err(Failure::Api(ApiFailure::NoRow)) => return Ok(None),
                read => return read,
            }
        }
    }

    /// Writes the name that `choose` gives as a person's rename, unless the row has it. Any other
    /// write to the session has it choose again. Returns the row as it was, and the name.
    async fn rename(
        &self,
        api: &Arc<Api>,
        open: &mut OpenJournal,
        choose: impl Fn(&Journal, &Row) -> Option<String>,
    ) -> Result<Option<(Row, String)>, Failure> {
        loop {
            while open.is_locked() {
                sleep(LOCK_POLL).await;
                open.refresh().await?;
            }
            self.pace.wait().await;
            let Some(row) = self.read(api, open).await? else {
                return Ok(None);
            };
            let Some(name) = choose(open, &row) else {
                return Ok(open.commit().await.map(|()| None)?);
            };
            let rightful = open.rightful();
            let is_kept = rightful.is_certain && rightful.lost.is_none() && rightful.name() == name;
            if is_kept && row.name() == name {
                open.commit().await?;
                return Ok(Some((row, name)));
            }
            let writer = match open.name_to_put_back(&row) {
                Some(rightful) if rightful == name => Writer::PutBack,
                _ => Writer::Person,
            };
            let mut entry = repair::manual(writer, &name);
            if !open.is_locked() && open.lock(&mut entry).await? {
                repair::send(api.clone(), open.clone(), entry).await?;
                open.refresh().await?;
                return Ok(Some((row, name)));
            }
        }
    }
}
