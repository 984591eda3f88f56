//! The guard's own steps, run for an operator with an API key rather than for a caller.

mod audit;
mod project;
mod restore;
mod retry;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use arcstr::ArcStr;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Empty;
use tokio::sync::SemaphorePermit;
use tower::{BoxError, Service};

pub(crate) use self::audit::{Audited, Displaced, Loss};
pub(crate) use self::restore::{Choice, Restored};
use super::api::{Api, Inner};
use super::body::Body;
use super::mode::Mode;
use super::open::{Key, OpenJournal};
use super::pace::{Lane, Spacing};
use super::put_back::Failure;
use super::reply::ApiFailure;
use super::state::Guard;
use crate::agenta::{ApiKey, LegacyAgent};
use crate::naming::{Row, Transcript};
use crate::store::Store;

/// A page of sessions or a transcript can be long, and no caller is waiting.
const PATIENCE: Duration = Duration::from_secs(60);

/// Works on sessions as one more gateway on the same store would.
pub(crate) struct Operator {
    guard: Guard,
    inner: Inner,
    lane: Arc<Lane>,
    cap: Option<Spacing>,
}

impl Operator {
    /// Calls `api` as fast as its quota allows, and at most `rate` times a second.
    pub(crate) fn new<S, R>(store: Arc<dyn Store>, api: S, rate: Option<NonZeroU32>) -> Self
    where
        S: Service<Request<Body<Empty<Bytes>>>, Response = Response<R>>,
        S: Service<Request<Body<Empty<Bytes>>>, Error: Into<BoxError>, Future: Send>,
        S: Clone + Send + Sync + 'static,
        R: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let guard = Guard::new(store, Mode::Enforce, LegacyAgent::default());
        // It works on one project at a time, so one lane serves them all.
        let lane = guard.pace.lane(&ArcStr::new());
        Self {
            guard,
            inner: Inner::new(api).in_lane(lane.clone()),
            lane,
            cap: rate.map(|rate| Spacing::new(Duration::from_secs(1) / rate.get())),
        }
    }

    fn api(&self, key: &ApiKey, session: &str) -> anyhow::Result<Arc<Api>> {
        let caller = key.caller(session);
        let caller = caller.map_err(|problem| anyhow!("{}", problem.message))?;
        let inner = self.inner.clone();
        Ok(Arc::new(Api { caller, inner }))
    }

    /// Waits for the turn of one call.
    async fn turn(&self) -> SemaphorePermit<'_> {
        if let Some(cap) = &self.cap {
            cap.wait_if(|| true).await;
        }
        self.lane.turn().await
    }

    async fn load(&self, api: &Api, project: &ArcStr) -> Result<OpenJournal, Failure> {
        Ok(self.guard.load(&Key::new(&api.caller, project)).await?.0)
    }

    /// Brings the journal in step with a fresh read. `None` if the session is absent or killed.
    async fn read(&self, api: &Api, open: &mut OpenJournal) -> Result<Option<Row>, Failure> {
        loop {
            let _turn = self.turn().await;
            match open.read(async { Ok(api.read().await.into_row()?) }).await {
                Ok(None) => {}
                Err(Failure::Api(ApiFailure::NoRow)) => return Ok(None),
                read => return read,
            }
        }
    }

    /// Reads the whole transcript, and has the journal learn from it who wrote its unproven names.
    async fn transcript(&self, api: &Api, open: &mut OpenJournal) -> Result<Transcript, Failure> {
        let _turn = self.turn().await;
        let (questions, began) = (open.questions(), open.now());
        let transcript = self
            .guard
            .transcripts
            .read(api, &open.project, |_| false, PATIENCE);
        let transcript = transcript.await?;
        if !questions.is_empty() {
            open.edit().learn_authors(&questions, &transcript);
            if transcript.is_whole {
                open.edit().audited = began;
            }
        }
        Ok(transcript)
    }
}
