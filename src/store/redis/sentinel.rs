//! Asking the sentinels which server is the primary. Any one of them may be wrong, or silent.
//!
//! The `redis` crate's own client opens a new connection to the primary with every question,
//! which is too dear to do each second, and believes the first sentinel that answers.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::{ready, select_all, select_ok};
use futures_util::stream::{FuturesUnordered, StreamExt};
use redis::aio::MultiplexedConnection;
use redis::{ErrorKind, RedisResult, Value};
use tokio::time::sleep;

use super::connection::Dialer;
use super::url::{Host, Login, Topology};

/// How long the other sentinels have to answer, once one has.
const STRAGGLERS: Duration = Duration::from_millis(100);
/// How soon to subscribe again after a sentinel has gone, or has refused.
const RESUBSCRIBE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(super) struct Sentinels<'a> {
    dialer: &'a Dialer,
    service: &'a str,
    login: &'a Login,
}

impl<'a> Sentinels<'a> {
    pub(super) fn of(dialer: &'a Dialer) -> Option<Self> {
        let Topology::Sentinel { service, login } = &dialer.url.topology else {
            return None;
        };
        Some(Self {
            dialer,
            service,
            login,
        })
    }

    /// The server that most of them name, of those that agree that they are a primary.
    pub(super) async fn primary(self) -> RedisResult<Host> {
        let confirmed = |sentinel| async move {
            let host = self.ask(sentinel, &mut None).await?;
            self.confirm(&host).await.map(|()| host)
        };
        let named = gather(self.dialer.url.hosts.iter().map(confirmed)).await;
        // Otherwise it would read as the primary's own error.
        let named = named.map_err(|error| {
            let what = "no sentinel named a working primary";
            (error.kind(), what, error.to_string())
        })?;
        Ok(favourite(&named, &named[0]).clone())
    }

    /// Asks at this interval, and returns once more of them name another server than this one.
    pub(super) async fn replace(self, primary: &Host, interval: Duration) {
        let sentinels = &self.dialer.url.hosts;
        let mut connections = vec![None; sentinels.len()];
        loop {
            sleep(interval).await;
            let asks = sentinels.iter().zip(&mut connections);
            let asks: Vec<_> = asks.map(|(host, kept)| self.ask(host, kept)).collect();
            if favourite(&gather(asks).await.unwrap_or_default(), primary) != primary {
                return;
            }
        }
    }

    /// Returns when one of them has chosen a replica, which is just before it promotes it.
    pub(super) async fn begin_failover(self) {
        let watch = |sentinel| {
            Box::pin(async move {
                while !matches!(self.hear_of_failover(sentinel).await, Ok(true)) {
                    sleep(RESUBSCRIBE).await;
                }
            })
        };
        select_all(self.dialer.url.hosts.iter().map(watch)).await;
    }

    async fn hear_of_failover(self, sentinel: &Host) -> RedisResult<bool> {
        let client = self.dialer.client(sentinel, self.login, 0)?;
        let mut events = client.get_async_pubsub().await?;
        events.subscribe("+selected-slave").await?;
        let ours = format!(" @ {} ", self.service);
        let is_ours = |text: String| text.contains(&ours);
        let events = events.into_on_message();
        let heard = events.any(|event| ready(event.get_payload().is_ok_and(is_ours)));
        Ok(heard.await)
    }

    async fn ask(
        self,
        sentinel: &Host,
        kept: &mut Option<MultiplexedConnection>,
    ) -> RedisResult<Host> {
        let mut connection = match kept.take() {
            Some(connection) => connection,
            None => self.dialer.connect(sentinel, self.login, 0).await?,
        };
        let address: Option<(String, u16)> = redis::cmd("SENTINEL")
            .arg("GET-MASTER-ADDR-BY-NAME")
            .arg(self.service)
            .query_async(&mut connection)
            .await?;
        *kept = Some(connection);
        let (name, port) = address.ok_or_else(|| {
            let kind = ErrorKind::MasterNameNotFoundBySentinel;
            let service = self.service.to_owned();
            (kind, "Sentinel knows no such service", service)
        })?;
        Ok(Host::Tcp { name, port })
    }

    /// `HELLO` gives the role and, unlike `ROLE`, needs no right.
    async fn confirm(self, host: &Host) -> RedisResult<()> {
        let mut node = self.dialer.node(host).await?;
        let hello: HashMap<String, Value> = redis::cmd("HELLO").query_async(&mut node).await?;
        match hello.get("role") {
            Some(Value::BulkString(role)) if role == b"master" => Ok(()),
            _ => Err((ErrorKind::Client, "not a primary", host.to_string()).into()),
        }
    }
}

/// The answers that come soon after the first, so that a frozen sentinel holds nothing up.
async fn gather(
    asks: impl IntoIterator<Item = impl Future<Output = RedisResult<Host>>>,
) -> RedisResult<Vec<Host>> {
    let (first, others) = select_ok(asks.into_iter().map(Box::pin)).await?;
    let others = FuturesUnordered::from_iter(others).take_until(sleep(STRAGGLERS));
    let others: Vec<_> = others.collect().await;
    Ok([first]
        .into_iter()
        .chain(others.into_iter().flatten())
        .collect())
}

/// The host that is named most often. A tie goes to the incumbent.
fn favourite<'a>(named: &'a [Host], incumbent: &'a Host) -> &'a Host {
    let votes = |host: &&Host| named.iter().filter(|other| other == host).count();
    let hosts = named.iter().chain([incumbent]);
    hosts.max_by_key(votes).unwrap_or(incumbent)
}
