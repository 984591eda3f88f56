use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use super::lease::Leases;
use super::{Clock, Guard, Mode, NameGuard};
use crate::agenta::LegacyAgent;
use crate::store::Store;

/// Guards the renames that pass through a service which serves, or proxies, Agenta's API.
///
/// Wrap the whole service rather than one route: the guard also reads the session and its
/// transcript through it. Clones share their queues and background work, so make one layer for
/// the process. The [crate's front page](crate) has an example.
#[derive(Clone)]
pub struct NameGuardLayer {
    guard: Arc<Guard>,
}

impl NameGuardLayer {
    /// A layer that enforces, and knows Agenta's own legacy agents.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self::builder(store).build()
    }

    /// Starts on a layer with other settings.
    pub fn builder(store: Arc<dyn Store>) -> Builder {
        Builder {
            store,
            mode: Mode::default(),
            legacy_agent: LegacyAgent::default(),
            clock: Arc::new(SystemTime::now),
        }
    }

    /// Finishes the guarded writes, and settles once more whatever is watched or queued.
    ///
    /// Call it after the server has stopped accepting requests, and with a time limit: it waits for
    /// an API that stalls and for a store that is down.
    pub async fn drain(&self) {
        self.guard.draining.cancel();
        self.guard.tasks.close();
        self.guard.tasks.wait().await;
    }
}

impl<S> tower::Layer<S> for NameGuardLayer {
    type Service = NameGuard<S>;

    fn layer(&self, inner: S) -> NameGuard<S> {
        NameGuard::new(inner, self.guard.clone())
    }
}

impl fmt::Debug for NameGuardLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NameGuardLayer")
            .field("mode", &self.guard.mode)
            .finish_non_exhaustive()
    }
}

/// The settings of a [`NameGuardLayer`].
#[must_use]
pub struct Builder {
    store: Arc<dyn Store>,
    mode: Mode,
    legacy_agent: LegacyAgent,
    clock: Clock,
}

impl Builder {
    /// Whether to enforce, or only observe.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Which unmarked writes to take for an agent's.
    pub fn legacy_agent(self, legacy_agent: LegacyAgent) -> Self {
        Self {
            legacy_agent,
            ..self
        }
    }

    /// Replaces the wall clock, for tests that run under paused time.
    pub fn clock(self, clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self {
            clock: Arc::new(clock),
            ..self
        }
    }

    /// Makes the layer. It needs no runtime until its first request.
    pub fn build(self) -> NameGuardLayer {
        let guard = Guard {
            mode: self.mode,
            legacy_agent: self.legacy_agent,
            clock: self.clock,
            leases: Leases::new(self.store),
            watchers: Default::default(),
            tasks: Default::default(),
            draining: Default::default(),
        };
        NameGuardLayer {
            guard: Arc::new(guard),
        }
    }
}
