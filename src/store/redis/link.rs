//! One live connection for each runtime, so that a call never wakes another worker's thread.
//!
//! A task of its own keeps each connection: callers give up too soon to notice a frozen server.

use std::collections::HashMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::{ErrorKind, FromRedisValue, RedisError, RedisResult};
use tokio::runtime::{self, Handle};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::connection::{Connection, Dialer, NEEDS_CLUSTER_URL, Request};
use super::sentinel::Sentinels;
use super::url::{Host, Topology};
use crate::store::Error;

const HEARTBEAT: Duration = Duration::from_secs(1);
/// How often Sentinel is asked for the primary. What an old primary takes meanwhile is lost.
const SENTINEL_POLL: Duration = Duration::from_millis(250);
/// How long calls are held for a failover that has begun, and how often its end is asked for.
const FAILOVER: Duration = Duration::from_secs(3);
const FAILOVER_POLL: Duration = Duration::from_millis(20);
/// The least time between two attempts to connect.
const DIAL_SPACING: Duration = Duration::from_millis(100);

pub(super) struct Links {
    pub dialer: Arc<Dialer>,
    by_runtime: Mutex<HashMap<runtime::Id, Link>>,
}

/// `None` while calls must wait for a connection. The keeper exits when it fails to make one.
type Link = watch::Receiver<Option<RedisResult<Live>>>;

#[derive(Clone)]
struct Live {
    connection: Connection,
    broken: Arc<Notify>,
}

impl Links {
    pub(super) fn new(dialer: Dialer) -> Self {
        Self {
            dialer: Arc::new(dialer),
            by_runtime: Mutex::default(),
        }
    }

    /// Sends the request, and once more on a new connection if this one is of no further use.
    pub(super) async fn query<T: FromRedisValue>(&self, request: &Request) -> RedisResult<T> {
        let mut link = self.link();
        let mut live = connected(&mut link).await?;
        match live.connection.query(request).await {
            Err(error) if needs_another_connection(&live.connection, &error) => {
                live.broken.notify_one();
                link.changed().await.map_err(|_| error)?;
                connected(&mut link).await?.connection.query(request).await
            }
            answer => answer,
        }
    }

    fn link(&self) -> Link {
        let is_kept = |link: &Link| link.has_changed().is_ok();
        let runtime = Handle::current();
        let mut links = self.by_runtime.lock();
        if let Some(link) = links.get(&runtime.id()).filter(|link| is_kept(link)) {
            return link.clone();
        }
        links.retain(|_, link| is_kept(link));
        let (publish, link) = watch::channel(None);
        links.insert(runtime.id(), link.clone());
        let dialer = self.dialer.clone();
        runtime.spawn(async move {
            tokio::select! {
                () = keep(&dialer, &publish) => {}
                () = publish.closed() => {}
            }
        });
        link
    }
}

async fn connected(link: &mut Link) -> RedisResult<Live> {
    loop {
        if let Some(outcome) = &*link.borrow_and_update() {
            return outcome.clone();
        }
        let stopped = |_| (ErrorKind::Client, "the runtime is shutting down");
        link.changed().await.map_err(stopped)?;
    }
}

/// A cluster connection replaces its nodes and resends by itself.
fn needs_another_connection(connection: &Connection, error: &RedisError) -> bool {
    // Redis 6.2 wraps the error of a script's write, so the kind does not tell.
    let is_demoted = || error.to_string().to_ascii_uppercase().contains("READONLY");
    matches!(connection, Connection::Node(_)) && (error.is_unrecoverable_error() || is_demoted())
}

/// Replaces the connection whenever it fails. The old one serves until the new one is ready,
/// since a cluster that has lost one primary still has the others.
async fn keep(dialer: &Dialer, publish: &watch::Sender<Option<RedisResult<Live>>>) {
    loop {
        let next_dial = Instant::now() + DIAL_SPACING;
        let (connection, host) = match dial(dialer).await {
            Ok(dialled) => dialled,
            Err(error) => {
                publish.send_replace(Some(Err(error)));
                return sleep_until(next_dial).await;
            }
        };
        let live = Live {
            connection,
            broken: Arc::default(),
        };
        publish.send_replace(Some(Ok(live.clone())));
        tokio::select! {
            () = live.broken.notified() => {}
            () = falls_silent(live.connection.clone()) => {}
            () = is_replaced(dialer, &host, || drop(publish.send_replace(None))) => {}
        }
        sleep_until(next_dial).await;
    }
}

/// Every server that takes writes.
pub(super) async fn primaries(dialer: &Dialer) -> Result<Vec<Host>, Error> {
    let hosts = match Sentinels::of(dialer) {
        Some(sentinels) => sentinels.primary().await.map(|primary| vec![primary]),
        None if dialer.url.topology == Topology::Cluster => dialer.shards().await,
        // A plain URL reaches all of a cluster that has one shard, and only a part of any other.
        None => match dialer.shards().await {
            Ok(shards) if shards.len() > 1 => return Err(Error::new(NEEDS_CLUSTER_URL)),
            // A server that is in no cluster refuses the question, with an error code.
            Err(error) if error.code().is_none() => Err(error),
            _ => Ok(dialer.url.hosts.clone()),
        },
    };
    hosts.map_err(|error| dialer.explain(error))
}

async fn dial(dialer: &Dialer) -> RedisResult<(Connection, Host)> {
    let host = match Sentinels::of(dialer) {
        Some(sentinels) => sentinels.primary().await?,
        None => dialer.url.hosts[0].clone(),
    };
    if dialer.url.topology == Topology::Cluster {
        return Ok((Connection::Cluster(dialer.cluster().await?), host));
    }
    let mut connection = Connection::Node(dialer.node(&host).await?);
    // The kernel accepts connections for a frozen server, so only an answer counts.
    ping(&mut connection).await?;
    Ok((connection, host))
}

/// A refusal, such as `LOADING` or `NOPERM`, is an answer too.
async fn ping(connection: &mut Connection) -> RedisResult<()> {
    match connection.query(&Request::One(redis::cmd("PING"))).await {
        Err(error) if error.code().is_some() => Ok(()),
        answer => answer,
    }
}

async fn falls_silent(mut connection: Connection) {
    loop {
        sleep(HEARTBEAT).await;
        if ping(&mut connection).await.is_err() {
            return;
        }
    }
}

/// A primary that Sentinel has replaced can go on taking writes for many seconds, and they are
/// lost. Sentinel names the new one only a second after promoting it, so calls are held meanwhile.
async fn is_replaced(dialer: &Dialer, primary: &Host, hold_calls: impl FnOnce()) {
    let Some(sentinels) = Sentinels::of(dialer) else {
        return pending().await;
    };
    tokio::select! {
        () = sentinels.replace(primary, SENTINEL_POLL) => {}
        () = sentinels.begin_failover() => {
            hold_calls();
            let _ = timeout(FAILOVER, sentinels.replace(primary, FAILOVER_POLL)).await;
        }
    }
}
