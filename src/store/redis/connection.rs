//! Opening connections to each kind of deployment.

use std::collections::BTreeSet;
use std::time::Duration;

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::io::tcp::socket2::TcpKeepalive;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ConnectionInfo, FromRedisValue,
    IntoConnectionInfo, Pipeline, RedisConnectionInfo, RedisError, RedisResult, TlsCertificates,
    Value,
};

use super::url::{Host, Login, RedisUrl, Tls, Topology};
use crate::store::Error;

/// How long a server may take to accept a connection, or to answer.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) const NEEDS_CLUSTER_URL: &str =
    "the server is part of a cluster: name it with redis+cluster://";

#[derive(Clone)]
pub(super) enum Connection {
    Node(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    pub(super) async fn query<T: FromRedisValue>(&mut self, request: &Request) -> RedisResult<T> {
        match self {
            Self::Node(node) => request.send(node).await,
            Self::Cluster(cluster) => request.send(cluster).await,
        }
    }
}

pub(super) enum Request {
    One(Cmd),
    /// A cluster sends them all to the node that has their key.
    Several(Pipeline),
}

impl Request {
    async fn send<T: FromRedisValue>(&self, to: &mut impl ConnectionLike) -> RedisResult<T> {
        match self {
            Self::One(command) => command.query_async(to).await,
            Self::Several(commands) => commands.query_async(to).await,
        }
    }
}

pub(super) struct Dialer {
    pub url: RedisUrl,
    certificates: Option<TlsCertificates>,
}

impl Dialer {
    pub(super) fn new(url: &RedisUrl) -> Result<Self, Error> {
        let certificates = url.tls.as_ref().map(Tls::read).transpose()?;
        let dialer = Self {
            url: url.clone(),
            certificates,
        };
        // Building a client parses the certificates, so a bad file is reported at start-up.
        dialer
            .client(&url.hosts[0], &url.login, 0)
            .map_err(|error| dialer.explain(error))?;
        Ok(dialer)
    }

    /// Names the remedy where the cause is in the URL or its files.
    pub(super) fn explain(&self, error: RedisError) -> Error {
        let text = error.to_string();
        if self.url.topology == Topology::Single && text.contains("Moved") {
            return Error::new(NEEDS_CLUSTER_URL);
        }
        let explained = self.url.tls.as_ref().and_then(|tls| tls.explain(&text));
        explained.map_or(Error::new(error), Error::new)
    }

    /// Connects to one server that holds data.
    pub(super) async fn node(&self, host: &Host) -> RedisResult<MultiplexedConnection> {
        self.connect(host, &self.url.login, self.url.database).await
    }

    pub(super) async fn connect(
        &self,
        host: &Host,
        login: &Login,
        database: u32,
    ) -> RedisResult<MultiplexedConnection> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(PATIENCE))
            .set_response_timeout(Some(PATIENCE))
            .set_pipeline_buffer_size(1024)
            // Calls that are made together leave in one write, and cost Redis one read.
            .set_write_backpressure_boundary(128 << 10);
        let client = self.client(host, login, database)?;
        client
            .get_multiplexed_async_connection_with_config(&config)
            .await
    }

    pub(super) async fn cluster(&self) -> RedisResult<ClusterConnection> {
        let seeds = self
            .url
            .hosts
            .iter()
            .map(|host| self.info(host, &self.url.login, 0));
        let mut builder = ClusterClient::builder(seeds.collect::<RedisResult<Vec<_>>>()?)
            .tcp_settings(tcp_settings())
            .connection_timeout(PATIENCE)
            .response_timeout(PATIENCE)
            // Enough to follow redirects. Waiting out a failover is not for one call to do.
            .retries(3)
            .min_retry_wait(10)
            .max_retry_wait(50);
        if let Some(certificates) = &self.certificates {
            builder = builder.certs(certificates.clone());
        }
        builder.build()?.get_async_connection().await
    }

    /// The primaries of a cluster, by the first node that answers.
    pub(super) async fn shards(&self) -> RedisResult<Vec<Host>> {
        let ask = |seed| Box::pin(self.slot_owners(seed));
        let answer = futures_util::future::select_ok(self.url.hosts.iter().map(ask));
        Ok(answer.await?.0)
    }

    async fn slot_owners(&self, seed: &Host) -> RedisResult<Vec<Host>> {
        let mut node = self.node(seed).await?;
        let ranges: Vec<Vec<Value>> = redis::cmd("CLUSTER")
            .arg("SLOTS")
            .query_async(&mut node)
            .await?;
        let mut owners = BTreeSet::new();
        // A range is [first slot, last slot, [name, port, ..] of the primary, replicas..].
        for owner in ranges
            .iter()
            .filter_map(|range| range.get(2)?.as_sequence()?.get(..2))
        {
            let name: Option<String> = redis::from_redis_value_ref(&owner[0])?;
            let name = match (name.unwrap_or_default(), seed) {
                // No name means "where you reached me".
                (name, Host::Tcp { name: seed, .. }) if name.is_empty() => seed.clone(),
                (name, _) => name,
            };
            let port = redis::from_redis_value_ref(&owner[1])?;
            owners.insert(Host::Tcp { name, port });
        }
        Ok(owners.into_iter().collect())
    }

    pub(super) fn client(&self, host: &Host, login: &Login, database: u32) -> RedisResult<Client> {
        let info = self.info(host, login, database)?;
        match &self.certificates {
            Some(certificates) => Client::build_with_tls(info, certificates.clone()),
            None => Client::open(info),
        }
    }

    fn info(&self, host: &Host, login: &Login, database: u32) -> RedisResult<ConnectionInfo> {
        let address = match (host.clone(), &self.certificates) {
            (Host::Socket(path), _) => ConnectionAddr::Unix(path),
            (Host::Tcp { name, port }, None) => ConnectionAddr::Tcp(name, port),
            (Host::Tcp { name, port }, Some(_)) => ConnectionAddr::TcpTls {
                host: name,
                port,
                insecure: false,
                tls_params: None,
            },
        };
        let mut settings = RedisConnectionInfo::default()
            .set_db(database.into())
            .set_skip_set_lib_name();
        if let Some(username) = &login.username {
            settings = settings.set_username(username);
        }
        if let Some(password) = &login.password {
            settings = settings.set_password(password);
        }
        let info = address.into_connection_info()?;
        Ok(info
            .set_redis_settings(settings)
            .set_tcp_settings(tcp_settings()))
    }
}

fn tcp_settings() -> TcpSettings {
    // A subscription never writes, so only these probes find a sentinel that has vanished.
    let keepalive = TcpKeepalive::new()
        .with_time(Duration::from_secs(10))
        .with_interval(Duration::from_secs(10));
    TcpSettings::default()
        .set_nodelay(true)
        .set_keepalive(keepalive)
}
