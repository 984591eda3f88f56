//! One live connection for each runtime, so that a call never wakes another worker's thread.
//!
//! A task of its own keeps each connection: callers give up too soon to notice a frozen server.

use std::collections::HashMap;
use std::future::pending;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use redis::{Cmd, ErrorKind, FromRedisValue, RedisError, RedisResult};
use tokio::runtime::{self, Handle};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::connection::{Connection, Dialer};
use super::sentinel::Sentinels;
use super::url::{Host, Topology};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// How often Sentinel is asked for the primary. What an old primary takes meanwhile is lost.
const SENTINEL_POLL: Duration = Duration::from_millis(250);
/// The least time between two attempts to connect.
const DIAL_SPACING: Duration = Duration::from_millis(100);

pub(super) struct Links {
    pub dialer: Arc<Dialer>,
    by_runtime: Mutex<HashMap<runtime::Id, Link>>,
}

/// `None` until the first attempt to connect has ended. The keeper exits after one that fails.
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

    /// Sends the command, and once more on a new connection if this one is of no further use.
    pub(super) async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        let mut link = self.link();
        let mut live = connected(&mut link).await?;
        match live.connection.query(command).await {
            Err(error) if needs_another_connection(&live.connection, &error) => {
                live.broken.notify_one();
                link.changed().await.map_err(|_| error)?;
                connected(&mut link).await?.connection.query(command).await
            }
            answer => answer,
        }
    }

    fn link(&self) -> Link {
        let is_kept = |link: &Link| link.has_changed().is_ok();
        let runtime = Handle::current();
        let mut links = self
            .by_runtime
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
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
    let mut sentinels = None;
    loop {
        let next_dial = Instant::now() + DIAL_SPACING;
        let (connection, host) = match dial(dialer, &mut sentinels).await {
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
            () = is_replaced(&host, sentinels.as_mut()) => {}
        }
        sleep_until(next_dial).await;
    }
}

async fn dial<'a>(
    dialer: &'a Dialer,
    sentinels: &mut Option<Sentinels<'a>>,
) -> RedisResult<(Connection, Host)> {
    let mut host = dialer.url.hosts[0].clone();
    match &dialer.url.topology {
        Topology::Cluster => return Ok((Connection::Cluster(dialer.cluster().await?), host)),
        Topology::Sentinel { service, login } => {
            let sentinels = sentinels.get_or_insert_with(|| Sentinels::new(dialer, service, login));
            host = sentinels.primary().await?;
        }
        Topology::Single => {}
    }
    let mut connection = Connection::Node(dialer.node(&host).await?);
    // The kernel accepts connections for a frozen server, so only an answer counts.
    ping(&mut connection).await?;
    Ok((connection, host))
}

/// A refusal, such as `LOADING` or `NOPERM`, is an answer too.
async fn ping(connection: &mut Connection) -> RedisResult<()> {
    match connection.query(&redis::cmd("PING")).await {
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

/// A primary that Sentinel has replaced can go on taking writes for many seconds.
async fn is_replaced(host: &Host, sentinels: Option<&mut Sentinels<'_>>) {
    let Some(sentinels) = sentinels else {
        return pending().await;
    };
    loop {
        sleep(SENTINEL_POLL).await;
        if sentinels
            .primary()
            .await
            .is_ok_and(|primary| primary != *host)
        {
            return;
        }
    }
}
