//! One deployment: the stand-in API, a store and a gateway.

use bytes::Bytes;
use nameguard::store::{self, Store as _};
use tempfile::TempDir;
use testkit::redis::Redis;
use testkit::standin::{Server, StandIn};
use testkit::{Caller, Gateway, eventually};

use testkit::session::{InFlight, Session};

/// Makes a test of each `async fn(Rig)`, on Redis. One store is enough, since `tests/stores` holds
/// them all to one contract.
macro_rules! on_redis {
    ($($test:ident),+ $(,)?) => { on_store!(redis $($test)+); };
}

/// For a test whose outcome the contract does not settle, as when the gateway is killed.
macro_rules! on_embedded {
    ($($test:ident),+ $(,)?) => { on_store!(embedded $($test)+); };
}

macro_rules! on_both_stores {
    ($($test:ident),+ $(,)?) => {
        on_embedded!($($test),+);
        on_redis!($($test),+);
    };
}

macro_rules! on_store {
    ($store:ident $($test:ident)+) => {
        mod $store {
            $(
                #[tokio::test]
                async fn $test() {
                    super::$test(crate::rig::Rig::$store().await).await;
                }
            )+
        }
    };
}

pub(crate) struct Rig {
    pub(crate) gateway: Gateway,
    pub(crate) api: StandIn,
    pub(crate) server: Server,
    pub(crate) store: Store,
}

pub(crate) enum Store {
    Embedded(TempDir),
    Redis(Redis),
}

impl Rig {
    pub(crate) async fn embedded() -> Self {
        Self::on(Store::Embedded(TempDir::new().unwrap())).await
    }

    pub(crate) async fn redis() -> Self {
        Self::on(Store::Redis(Redis::start().await)).await
    }

    async fn on(store: Store) -> Self {
        let api = StandIn::legacy();
        let server = api.serve();
        Self {
            gateway: store.gateway(&server, &[]).await,
            api,
            server,
            store,
        }
    }

    /// Replaces the gateway with one that has these settings, on the same store.
    pub(crate) async fn restart_with(&mut self, settings: &[&str]) {
        self.gateway.kill();
        self.gateway = self.store.gateway(&self.server, settings).await;
    }

    /// One more gateway on the same Redis.
    pub(crate) async fn replica(&self) -> Gateway {
        self.store.gateway(&self.server, &[]).await
    }

    /// Starts a rename, and returns once its gateway has called Redis twice: to look again at a
    /// lock that another holds or, had it not waited, to take it.
    pub(crate) async fn begin_behind_the_lock(
        &self,
        s: &Session,
        caller: Caller,
        name: &str,
    ) -> InFlight {
        let redis = self.store.redis();
        let before = redis.store_calls().await;
        let rename = s.begin(caller, name);
        let has_tried = async || redis.store_calls().await >= before + 2;
        eventually("a second call to Redis", has_tried).await;
        rename
    }

    /// A session that does not exist yet, reached through the present gateway.
    pub(crate) fn session(&self, id: impl ToString) -> Session {
        Session::at(self.gateway.addr, &self.api, id)
    }
}

impl Store {
    pub(crate) async fn gateway(&self, upstream: &Server, settings: &[&str]) -> Gateway {
        self.gateway_with_env(upstream, settings, &[]).await
    }

    pub(crate) async fn gateway_with_env(
        &self,
        upstream: &Server,
        settings: &[&str],
        env: &[(&str, &str)],
    ) -> Gateway {
        let (flag, place) = match self {
            Self::Embedded(dir) => ("--data-dir", dir.path().display().to_string()),
            Self::Redis(redis) => ("--redis", redis.url()),
        };
        let args = ["--upstream", &upstream.url(), flag, &place];
        let (binary, args) = (env!("CARGO_BIN_EXE_nameguard"), args.iter().chain(settings));
        Gateway::start_with_env(binary, args, env.iter().copied()).await
    }

    pub(crate) fn redis(&self) -> &Redis {
        match self {
            Self::Redis(redis) => redis,
            Self::Embedded(_) => panic!("this test is for Redis"),
        }
    }

    /// All that the store holds for the session.
    pub(crate) async fn load(&self, session: &Session) -> Bytes {
        let id = &session.id;
        let snapshot = match self {
            Self::Embedded(dir) => store::Embedded::attach(dir.path()).unwrap().load(id).await,
            Self::Redis(redis) => {
                let url = redis.url().parse().unwrap();
                store::Redis::new(url).unwrap().load(id).await
            }
        };
        snapshot.unwrap().bytes
    }
}
