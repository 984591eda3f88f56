//! The real thing: a gateway in each mode and the operator's commands, on one store in memory.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use testkit::Caller;
use testkit::session::Session;
use testkit::standin::StandIn;
use tokio::time::{Instant, sleep};
use tower::Layer;

use super::memory::Memory;
use crate::agenta::{ApiKey, Window};
use crate::guard::{Choice, Loss, Operator, Restored};
use crate::store::{Change, Store};
use crate::{Mode, NameGuardLayer, naming};

pub(super) const SESSION: &str = "s1";

pub(super) async fn wait(seconds: u64) {
    sleep(Duration::from_secs(seconds)).await;
}

pub(super) struct Rig {
    pub(super) api: StandIn,
    pub(super) enforcing: Session,
    pub(super) observing: Session,
    store: Arc<Memory>,
    operator: Operator,
    key: ApiKey,
}

impl Rig {
    pub(super) fn new() -> Self {
        let api = StandIn::legacy();
        let store = Arc::new(Memory::starting_at(api.clock().now()));
        let gateway = |mode| {
            let layer = NameGuardLayer::builder(store.clone()).mode(mode).build();
            Session::behind(layer.layer(api.clone()), &api, SESSION)
        };
        Self {
            enforcing: gateway(Mode::Enforce),
            observing: gateway(Mode::Observe),
            operator: Operator::new(store.clone(), api.clone(), None),
            key: ApiKey::parse(&Caller::SCRIPT.token()).unwrap(),
            store,
            api,
        }
    }

    /// The displaced name that the audit lists, if any.
    pub(super) async fn audit(&self, repairs: bool) -> Option<(String, Loss)> {
        let asked = Instant::now();
        let page = self.operator.list(&self.key, &Window::First).await.unwrap();
        let audit = self
            .operator
            .audit(&self.key, page.sessions.first()?, asked, repairs);
        let displaced = audit.await.unwrap().displaced?;
        Some((displaced.name.to_string(), displaced.loss))
    }

    /// The name that was restored, if any.
    pub(super) async fn restore(&self, choice: Choice) -> Option<String> {
        let project = self
            .operator
            .project_of(&self.key, SESSION)
            .await
            .unwrap()?;
        let restore = self
            .operator
            .restore(&self.key, SESSION, &project, choice, None);
        match restore.await.unwrap() {
            Restored::Written { name, .. } => Some(name.to_string()),
            Restored::Changed(_) | Restored::Nothing => None,
        }
    }

    /// The number and name of each entry that `inspect` offers, the last first.
    pub(super) async fn entries(&self) -> Vec<(u64, String)> {
        let stored = self.store.load(SESSION).await.unwrap();
        let session = naming::Session::decode(&stored.bytes, stored.now.into()).unwrap();
        let entries = session.journals.iter().flat_map(|it| &it.entries).rev();
        entries
            .filter_map(|it| Some((it.number(), it.known_name()?.into())))
            .collect()
    }

    pub(super) async fn dump(&self) -> Bytes {
        self.store.load(SESSION).await.unwrap().bytes
    }

    pub(super) async fn load(&self, dump: &[u8]) {
        let stored = self.store.load(SESSION).await.unwrap();
        let now = stored.now.into();
        let decode = |bytes| naming::Session::decode(bytes, now).unwrap();
        let mut session = decode(&stored.bytes);
        if session.merge_dump(&decode(dump), now) {
            let (bytes, keep_for) = session.encode(None, now);
            let change = Change {
                expected: &stored.bytes,
                bytes: &bytes,
                keep_for,
            };
            assert!(self.store.replace(SESSION, change).await.unwrap().is_none());
        }
    }

    pub(super) async fn flush(&self) {
        // A watcher would give the store its copy back.
        wait(200).await;
        self.store.data().clear();
    }
}
