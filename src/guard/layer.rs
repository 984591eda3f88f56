use std::fmt;
use std::sync::Arc;

use super::mode::Mode;
use super::service::NameGuard;
use super::state::Guard;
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
        }
    }

    /// Finishes the guarded writes, and looks once more at each session that is being watched.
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

    /// Makes the layer. It needs no runtime until its first request.
    pub fn build(self) -> NameGuardLayer {
        let guard = Guard::new(self.store, self.mode, self.legacy_agent);
        NameGuardLayer {
            guard: Arc::new(guard),
        }
    }
}
