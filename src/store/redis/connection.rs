//! Opening connections to each kind of deployment.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, Cmd, ConnectionAddr, ConnectionInfo,
    FromRedisValue, IntoConnectionInfo, RedisConnectionInfo, RedisResult, TlsCertificates, Value,
};

use super::url::{Host, Login, RedisUrl, Tls, Topology};
use crate::store::Error;

/// How long a server may take to accept a connection, or to answer.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) enum Connection {
    Node(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    pub(super) async fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        match self {
            Self::Node(node) => command.query_async(node).await,
            Self::Cluster(cluster) => command.query_async(cluster).await,
        }
    }
}

pub(super) struct Dialer {
    pub url: RedisUrl,
    certificates: Option<TlsCertificates>,
}

impl Dialer {
    pub(super) fn new(url: &RedisUrl) -> Result<Self, Error> {
        let certificates = url.tls.as_ref().map(read_certificates).transpose()?;
        let dialer = Self {
            url: url.clone(),
            certificates,
        };
        // Building a client parses the certificates, so a bad file is reported at start-up.
        dialer
            .client(&url.hosts[0], &url.login, 0)
            .map_err(Error::new)?;
        Ok(dialer)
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
            .set_pipeline_buffer_size(1024);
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

    /// Every server that takes writes.
    pub(super) async fn primaries(&self) -> RedisResult<Vec<Host>> {
        match &self.url.topology {
            Topology::Single => Ok(self.url.hosts.clone()),
            Topology::Sentinel { service, login } => {
                let mut sentinels = super::sentinel::Sentinels::new(self, service, login);
                Ok(vec![sentinels.primary().await?])
            }
            Topology::Cluster => {
                let ask = |seed| Box::pin(self.slot_owners(seed));
                let answer = futures_util::future::select_ok(self.url.hosts.iter().map(ask));
                Ok(answer.await?.0)
            }
        }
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
            owners.insert(Host {
                // No name means "where you reached me".
                name: name
                    .filter(|name| !name.is_empty())
                    .unwrap_or_else(|| seed.name.clone()),
                port: redis::from_redis_value_ref(&owner[1])?,
            });
        }
        Ok(owners.into_iter().collect())
    }

    fn client(&self, host: &Host, login: &Login, database: u32) -> RedisResult<Client> {
        let info = self.info(host, login, database)?;
        match &self.certificates {
            Some(certificates) => Client::build_with_tls(info, certificates.clone()),
            None => Client::open(info),
        }
    }

    fn info(&self, host: &Host, login: &Login, database: u32) -> RedisResult<ConnectionInfo> {
        let Host { name: host, port } = host.clone();
        let address = match self.certificates {
            Some(_) => ConnectionAddr::TcpTls {
                host,
                port,
                insecure: false,
                tls_params: None,
            },
            None => ConnectionAddr::Tcp(host, port),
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
    TcpSettings::default().set_nodelay(true)
}

fn read_certificates(tls: &Tls) -> Result<TlsCertificates, Error> {
    // rustls cannot choose by itself in a program that links a second provider. One that the
    // program has installed stays.
    #[expect(deprecated, reason = "ring lacks only post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client_tls = match (&tls.cert, &tls.key) {
        (Some(cert), Some(key)) => Some(ClientTlsConfig {
            client_cert: read_pem(cert)?,
            client_key: read_pem(key)?,
        }),
        _ => None,
    };
    let root_cert = tls.ca.as_deref().map(read_pem).transpose()?;
    Ok(TlsCertificates {
        client_tls,
        root_cert,
    })
}

fn read_pem(path: &Path) -> Result<Vec<u8>, Error> {
    let fail = |cause: &dyn std::fmt::Display| {
        Error::new(format!("cannot read {}: {cause}", path.display()))
    };
    let file = std::fs::read(path).map_err(|error| fail(&error))?;
    // Starting at the first marker drops a byte order mark, which would hide the first section.
    let start = memchr::memmem::find(&file, b"-----BEGIN ");
    Ok(file[start.ok_or_else(|| fail(&"it is not in PEM format"))?..].to_vec())
}
