//! The guard's own steps, run for an operator with an API key rather than for a caller.

mod audit;
mod pace;
mod restore;

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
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
use super::storage::StoreFailure;
use crate::agenta::{ApiKey, LegacyAgent};
use crate::naming::{Entry, Journal, Row, Writer};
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

    /// `None` if the session is absent or killed.
    async fn row(&self, api: &Api) -> Result<Option<Row>, Failure> {
        self.pace.wait().await;
        let reply = api.read().await;
        match reply.is_null() {
            true => Ok(None),
            false => Ok(Some(reply.into_row()?)),
        }
    }

    /// Brings the journal in step with a fresh read.
    async fn read(&self, api: &Api, open: &mut OpenJournal) -> Result<Option<Row>, Failure> {
        loop {
            let row = async {
                self.row(api)
                    .await
                    .map_err(NoRow::Failed)?
                    .ok_or(NoRow::Null)
            };
            match open.read(row).await {
                Ok(None) => {}
                Ok(row) => return Ok(row),
                Err(NoRow::Null) => return Ok(None),
                Err(NoRow::Failed(failure)) => return Err(failure),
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
            while open.lock_holder().is_some() {
                sleep(LOCK_POLL).await;
                open.refresh().await?;
            }
            self.pace.wait().await;
            let Some(row) = self.read(api, open).await? else {
                return Ok(None);
            };
            let Some(name) = choose(&open.journal, &row) else {
                return open.commit().await.map(|()| None).map_err(Into::into);
            };
            let rightful = open.journal.rightful();
            let is_kept = rightful.is_certain && rightful.lost.is_none() && rightful.name() == name;
            if is_kept && row.name() == name {
                open.commit().await?;
                return Ok(Some((row, name)));
            }
            let writer = match open.journal.name_to_put_back(&row) {
                Some(rightful) if rightful == name => Writer::PutBack,
                _ => Writer::Person,
            };
            let mut entry = Entry::new(writer, &name);
            entry.stamps = !name.is_empty();
            if open.lock_holder().is_none() && open.lock(&mut entry).await? {
                repair::send(api.clone(), open.clone(), entry).await?;
                open.refresh().await?;
                return Ok(Some((row, name)));
            }
        }
    }
}

enum NoRow {
    Null,
    Failed(Failure),
}

impl From<StoreFailure> for NoRow {
    fn from(failure: StoreFailure) -> Self {
        Self::Failed(failure.into())
    }
}

impl From<Failure> for anyhow::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Store(failure) => failure.into(),
            Failure::Api(ApiFailure::TurnedAway) => {
                anyhow!("the API does not accept the key, or its role may not do this")
            }
            Failure::Api(ApiFailure::Unavailable(_)) => {
                anyhow!("the API keeps failing; `nameguard check` may say why")
            }
        }
    }
}
