//! What an operator's key can learn about its project.

use anyhow::Context;
use arcstr::ArcStr;
use bytes::Bytes;
use http::{Request, StatusCode};

use super::retry::persist;
use super::{Operator, PATIENCE};
use crate::agenta::{ApiKey, Page, Window, read_project};
use crate::guard::put_back::Failure;
use crate::guard::reply::ApiFailure;

/// An API that cannot page lists all of a project at once, at about 600 bytes a session.
const LIST_LIMIT: usize = 256 << 20;
const NOT_AGENTA: &str = "the answer is not Agenta's; `nameguard check` may say why";

impl Operator {
    /// Lists a page of the key's project.
    pub(crate) async fn list(&self, key: &ApiKey, window: &Window) -> anyhow::Result<Page> {
        let answer = self.fetch(|| key.list(window)).await?;
        Page::read(&answer, window).ok().context(NOT_AGENTA)
    }

    /// The id of the key's project.
    pub(crate) async fn project(&self, key: &ApiKey) -> anyhow::Result<ArcStr> {
        let answer = self.fetch(|| key.project()).await?;
        read_project(&answer).ok().context(NOT_AGENTA)
    }

    /// The key's project, if that has a live session of this id.
    pub(crate) async fn project_of(
        &self,
        key: &ApiKey,
        session: &str,
    ) -> anyhow::Result<Option<ArcStr>> {
        let api = self.api(key, session)?;
        let row = persist(async || {
            let _turn = self.turn().await;
            Ok(api.read().await.into_row()?)
        });
        match row.await {
            Err(Failure::Api(ApiFailure::NoRow)) => Ok(None),
            row => Ok(Some(row?.project)),
        }
    }

    /// Whether the API says that a session is absent or killed. One that it forbids is neither.
    pub(crate) async fn is_gone(&self, key: &ApiKey, session: &str) -> anyhow::Result<bool> {
        let api = self.api(key, session)?;
        let is_gone = persist(async || {
            let _turn = self.turn().await;
            let reply = api.read().await;
            match reply.status() {
                Some(StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) => Ok(false),
                _ if reply.is_null() => Ok(true),
                _ => Ok(reply.into_row().map(|_| false)?),
            }
        });
        Ok(is_gone.await?)
    }

    async fn fetch(&self, request: impl Fn() -> Request<Bytes>) -> Result<Bytes, Failure> {
        let fetch = persist(async || {
            let _turn = self.turn().await;
            match self.inner.fetch(request(), LIST_LIMIT, PATIENCE).await {
                Ok(answer) if answer.status().is_success() => Ok(answer.into_body()),
                failed => Err(ApiFailure::of(&failed).into()),
            }
        });
        fetch.await
    }
}
