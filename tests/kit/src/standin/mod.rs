//! A stand-in for Agenta's API.
//!
//! It is the tests' oracle, so it shares no code with nameguard. It is a `tower::Service` whose
//! time is a [`Clock`]'s, and [`StandIn::serve`] puts it on a socket.
//!
//! Beside the session routes it has `GET /api/health` and, for the benchmark, `GET /api/bytes/N`.

mod answer;
mod auth;
mod bucket;
mod call;
mod faults;
mod header;
mod list;
mod routes;
mod rows;
mod server;
#[cfg(test)]
mod tests;
mod transcripts;

use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::sync::broadcast;

use crate::{Caller, Clock};

pub use answer::Body;
pub use auth::{Project, Role, user_id};
pub use call::{Call, Route};
pub use faults::{Fault, Held, Hold, On, Reset};
pub use list::Listing;
pub use rows::Row;
pub use server::Server;
pub use transcripts::Transcripts;

/// Which release of the API a replica runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Has no guard: every header write is applied as it came.
    Legacy,
    /// Has its own guard, and takes an unmarked write for a person's.
    Native,
    /// As native, and answers `{}` or an unknown field with a 422.
    Later,
}

/// One replica of the API. Clones are the same replica.
///
/// The methods that take a session id act on [`Project::A`], or the one given to [`of`](Self::of).
/// They go round the routes, the faults and the log.
#[derive(Clone)]
pub struct StandIn {
    kind: Arc<Mutex<Kind>>,
    project: Project,
    shared: Arc<Mutex<Shared>>,
}

/// What the replicas of one deployment have in common.
struct Shared {
    clock: Clock,
    expired: auth::Expired,
    bucket: Option<bucket::Bucket>,
    throttled: usize,
    listing: Listing,
    rows: rows::Rows,
    records: transcripts::Records,
    changes: broadcast::Sender<(Project, String)>,
    traps: faults::Traps,
    log: Option<Vec<Arc<Call>>>,
    counts: [usize; Route::COUNT],
}

impl StandIn {
    /// The first replica of an empty deployment.
    pub fn new(kind: Kind) -> Self {
        let clock = Clock::start();
        let shared = Shared {
            clock,
            expired: auth::Expired::new(),
            bucket: None,
            throttled: 0,
            listing: Listing::default(),
            rows: rows::Rows::new(clock),
            records: transcripts::Records::new(clock),
            changes: broadcast::Sender::new(64),
            traps: faults::Traps::default(),
            log: Some(Vec::new()),
            counts: [0; Route::COUNT],
        };
        Self {
            kind: Arc::new(Mutex::new(kind)),
            project: Project::A,
            shared: Arc::new(Mutex::new(shared)),
        }
    }

    pub fn legacy() -> Self {
        Self::new(Kind::Legacy)
    }

    /// Another replica, with the same rows, transcripts, faults and log.
    pub fn replica(&self, kind: Kind) -> Self {
        Self {
            kind: Arc::new(Mutex::new(kind)),
            ..self.clone()
        }
    }

    /// The same replica, with its accessors turned to another project.
    pub fn of(&self, project: Project) -> Self {
        Self {
            project,
            ..self.clone()
        }
    }

    /// What dates the rows and the records. A fake store must tell the same time.
    pub fn clock(&self) -> Clock {
        self.shared().clock
    }

    /// From now on this caller's credential gets a 401. Other schemes and tokens stay good.
    pub fn expire(&self, caller: Caller) {
        self.shared().expired.push(caller.credential());
    }

    /// From now on the organisation may make this many calls a minute, as in the EE edition.
    pub fn limit_rate(&self, per_minute: u32) {
        self.shared().bucket = Some(bucket::Bucket::new(per_minute));
    }

    /// How many calls that limit has turned away.
    pub fn throttled(&self) -> usize {
        self.shared().throttled
    }

    pub fn set_listing(&self, listing: Listing) {
        self.shared().listing = listing;
    }

    /// Upgrades to an API with sharing. Listed rows carry `visibility`, and every session has a
    /// human owner, so an API key's write to one gets 404.
    pub fn add_sharing(&self) {
        self.shared().rows.has_sharing = true;
    }

    /// Hides the session from every API key. The API must have [sharing](Self::add_sharing).
    pub fn make_private(&self, session: &str) {
        let rows = &mut self.shared().rows;
        assert!(rows.has_sharing, "only an API with sharing hides sessions");
        rows.get(self.project, session).expect("a row").private = true;
    }

    pub fn kind(&self) -> Kind {
        *lock(&self.kind)
    }

    /// Upgrades this replica or rolls it back.
    pub fn set_kind(&self, kind: Kind) {
        *lock(&self.kind) = kind;
    }

    /// The session's row, even a killed one.
    pub fn row(&self, session: &str) -> Option<Row> {
        self.shared().rows.get(self.project, session).cloned()
    }

    pub fn name(&self, session: &str) -> Option<String> {
        self.row(session)?.name
    }

    /// Sets the name as a legacy replica would, leaving native's stamp and revision as they are.
    pub fn write_around(&self, session: &str, name: &str) {
        let rows = &mut self.shared().rows;
        rows.entry(self.project, session, Some(1)).name = Some(name.to_owned());
        rows.touch(self.project, session, Some(1));
    }

    /// Sets the whole row, its id included.
    pub fn plant(&self, session: &str, row: Row) {
        let rows = &mut self.shared().rows;
        let planted = rows.entry(self.project, session, None);
        *planted = Row {
            created_at: planted.created_at.clone(),
            ..row
        };
        rows.touch(self.project, session, None);
    }

    /// A heartbeat: creates the row, or fills a null name, with the message's title.
    pub fn heartbeat(&self, session: &str, message: &str) {
        let rows = &mut self.shared().rows;
        rows.fill(self.project, session, Some(message), self.kind());
    }

    /// Ends the session. Its row stays, unseen and unwritable.
    pub fn kill(&self, session: &str) {
        self.shared().rows.set_killed(self.project, session, true);
    }

    /// Brings a killed row back, as a send does.
    pub fn revive(&self, session: &str) {
        self.shared().rows.set_killed(self.project, session, false);
    }

    /// A hard delete. The transcript outlives it.
    pub fn delete(&self, session: &str) {
        self.shared().rows.delete(self.project, session);
    }

    /// Adds to the transcript. [`record`](crate::record) makes the records.
    pub fn ingest(&self, session: &str, records: impl IntoIterator<Item = Value>) {
        let mut shared = self.shared();
        for record in records {
            shared.records.ingest(self.project, session, record);
        }
    }

    /// Adds this many messages of the agent's to the transcript, each of `size` bytes and not cut.
    pub fn pad(&self, session: &str, count: usize, size: usize) {
        self.shared()
            .records
            .pad(self.project, session, count, size);
    }

    pub fn set_transcripts(&self, transcripts: Transcripts) {
        self.shared().records.set_state(transcripts);
    }

    /// Every call that has arrived, oldest first. Health checks are only counted.
    pub fn calls(&self) -> Vec<Arc<Call>> {
        self.shared().log.clone().unwrap_or_default()
    }

    /// The calls that have arrived since the last time this was called.
    pub fn take_calls(&self) -> Vec<Arc<Call>> {
        let log = &mut self.shared().log;
        log.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Keeps no log from now on, so that memory stays flat under load. Counting goes on.
    pub fn stop_logging(&self) {
        self.shared().log = None;
    }

    /// How many calls have arrived on the route.
    pub fn count(&self, route: Route) -> usize {
        self.shared().counts[route as usize]
    }

    /// Takes a request and answers it at once. It is logged, and no fault touches it.
    pub fn respond(&self, request: Request<Bytes>) -> Response<Body> {
        self.execute(&self.admit(request))
    }

    fn admit(&self, request: Request<Bytes>) -> Arc<Call> {
        let mut call = Call::new(request, self.kind());
        let shared = &mut *self.shared();
        if let Some(bucket) = &mut shared.bucket
            && auth::authenticate(&call, &shared.expired).is_ok()
        {
            call.charge = bucket.charge();
            shared.throttled += usize::from(matches!(call.charge, bucket::Charge::Throttled(_)));
        }
        let call = Arc::new(call);
        shared.counts[call.route as usize] += 1;
        if let Some(log) = shared.log.as_mut().filter(|_| call.route != Route::Health) {
            log.push(Arc::clone(&call));
        }
        call
    }

    fn execute(&self, call: &Call) -> Response<Body> {
        let answer = (call.charge).answer(|| routes::handle(&mut self.shared(), call));
        answer.into_response(&call.headers)
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        lock(&self.shared)
    }
}

impl<B> tower::Service<Request<B>> for StandIn
where
    B: http_body::Body<Data: Send> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = Reset;
    type Future = BoxFuture<'static, Result<Response<Body>, Reset>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Reset>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let api = self.clone();
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await.map_err(|_| Reset)?.to_bytes();
            let call = api.admit(Request::from_parts(head, body));
            api.pass_traps(call).await
        })
    }
}

/// One test's panic must not turn into a second one in a fault's `Drop`.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poison| poison.into_inner())
}
