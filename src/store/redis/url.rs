//! The URL that names a Redis deployment.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

const REDIS_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;

/// Where Redis is, and how to sign in. Its `Display` and `Debug` leave out passwords.
///
/// ```text
/// redis://[user:password@]host[:port][/database]
/// redis+sentinel://[user:password@]host[:port],host[:port]/service[/database]
/// redis+cluster://[user:password@]host[:port],host[:port]
/// unix://[user:password@]/path/to/socket[?db=database]
/// ```
///
/// `rediss` in place of `redis` turns on TLS, with the options `?ca=FILE&cert=FILE&key=FILE`.
/// Sentinels that ask for a password take `sentinel_username` and `sentinel_password`.
/// The URLs of Python's `redis` package work too.
#[derive(Clone, PartialEq, Eq)]
pub struct RedisUrl {
    pub(super) topology: Topology,
    pub(super) hosts: Vec<Host>,
    pub(super) login: Login,
    pub(super) database: u32,
    pub(super) tls: Option<Tls>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Topology {
    Single,
    Sentinel { service: String, login: Login },
    Cluster,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Host {
    Tcp { name: String, port: u16 },
    Socket(PathBuf),
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Login {
    pub username: Option<String>,
    pub password: Option<String>,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Tls {
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

/// What is wrong with a Redis URL. It quotes none of it, since any part of a malformed URL may be
/// a password.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidRedisUrl(&'static str);

const BAD_SCHEME: InvalidRedisUrl = InvalidRedisUrl(
    "a Redis URL starts with redis://, redis+sentinel://, redis+cluster:// \
     (rediss for TLS) or unix://",
);
const BAD_OPTION: InvalidRedisUrl = InvalidRedisUrl(
    "unknown option: a rediss URL takes ca, cert and key, \
     and a Sentinel URL takes sentinel_username and sentinel_password",
);
const BAD_DATABASE: InvalidRedisUrl = InvalidRedisUrl("the database must be a number, as in /0");
const ALWAYS_VERIFIED: InvalidRedisUrl = InvalidRedisUrl(
    "the server's certificate is always verified: \
     remove ssl_cert_reqs and ssl_check_hostname, and name its authority with ca=FILE",
);

/// Options that tune Python's client, and mean nothing to this one.
const IGNORED: [&str; 9] = [
    "client_name",
    "decode_responses",
    "health_check_interval",
    "max_connections",
    "protocol",
    "retry_on_timeout",
    "socket_connect_timeout",
    "socket_keepalive",
    "socket_timeout",
];

impl FromStr for RedisUrl {
    type Err = InvalidRedisUrl;

    // The `url` crate takes neither a list of hosts nor a password pasted without escapes.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (scheme, rest) = text.trim().split_once("://").ok_or(BAD_SCHEME)?;
        let (rest, options) = split_options(rest);
        let mut url = match &*scheme.to_ascii_lowercase() {
            "unix" | "redis+unix" | "valkey+unix" => Self::of_socket(rest)?,
            scheme => Self::of_hosts(scheme, rest)?,
        };
        for option in options.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').ok_or(BAD_OPTION)?;
            url.set(name, decode(value)?)?;
        }
        url.fault().map(InvalidRedisUrl).map_or(Ok(url), Err)
    }
}

impl RedisUrl {
    fn of_socket(text: &str) -> Result<Self, InvalidRedisUrl> {
        let (login, path) = match text.rfind("@/") {
            _ if text.starts_with('/') => ("", text),
            Some(at) => (&text[..at], &text[at + 1..]),
            None => {
                return Err(InvalidRedisUrl(
                    "a socket's path is absolute, as in unix:///run/redis.sock",
                ));
            }
        };
        Ok(Self {
            topology: Topology::Single,
            hosts: vec![Host::Socket(decode(path)?.unwrap_or_default().into())],
            login: Login::parse(login)?,
            database: 0,
            tls: None,
        })
    }

    fn of_hosts(scheme: &str, text: &str) -> Result<Self, InvalidRedisUrl> {
        let (login, rest) = text.rsplit_once('@').unwrap_or(("", text));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let mut path = path.split('/').filter(|segment| !segment.is_empty());

        let (transport, topology) = scheme.split_once('+').unwrap_or((scheme, ""));
        let tls = match transport {
            "redis" | "valkey" => None,
            "rediss" | "valkeys" => Some(Tls::default()),
            _ => return Err(BAD_SCHEME),
        };
        let (topology, port) = match topology {
            "" => (Topology::Single, REDIS_PORT),
            "cluster" => (Topology::Cluster, REDIS_PORT),
            "sentinel" => {
                let service = decode(path.next().unwrap_or_default())?.ok_or(InvalidRedisUrl(
                    "a Sentinel URL names its service, as in redis+sentinel://host/mymaster",
                ))?;
                let login = Login::default();
                (Topology::Sentinel { service, login }, SENTINEL_PORT)
            }
            _ => return Err(BAD_SCHEME),
        };

        let hosts = hosts.split(',').map(|host| Host::parse(host.trim(), port));
        let database = match (path.next().map_or(Ok(0), str::parse), path.next()) {
            (Ok(database), None) => database,
            _ => return Err(BAD_DATABASE),
        };
        Ok(Self {
            topology,
            hosts: hosts.collect::<Result<_, _>>()?,
            login: Login::parse(login)?,
            database,
            tls,
        })
    }

    fn set(&mut self, name: &str, value: Option<String>) -> Result<(), InvalidRedisUrl> {
        let word = value.as_deref().unwrap_or_default().to_ascii_lowercase();
        match (name, &mut self.tls, &mut self.topology) {
            ("db", ..) => self.database = word.parse().map_err(|_| BAD_DATABASE)?,
            ("username" | "user", ..) => self.login.username = value,
            ("password" | "pass", ..) => self.login.password = value,
            ("ca" | "ssl_ca_certs", Some(tls), _) => tls.ca = value.map(PathBuf::from),
            ("cert" | "ssl_certfile", Some(tls), _) => tls.cert = value.map(PathBuf::from),
            ("key" | "ssl_keyfile", Some(tls), _) => tls.key = value.map(PathBuf::from),
            ("ssl_cert_reqs" | "ssl_check_hostname", Some(_), _) => match &*word {
                "required" | "cert_required" | "optional" | "cert_optional" | "true" | "yes"
                | "1" => {}
                _ => return Err(ALWAYS_VERIFIED),
            },
            ("sentinel_username", _, Topology::Sentinel { login, .. }) => login.username = value,
            ("sentinel_password", _, Topology::Sentinel { login, .. }) => login.password = value,
            _ if IGNORED.contains(&name) => {}
            _ => return Err(BAD_OPTION),
        }
        Ok(())
    }

    fn fault(&self) -> Option<&'static str> {
        let tls = self.tls.as_ref();
        if self.topology == Topology::Single && self.hosts.len() > 1 {
            Some("several hosts need redis+sentinel:// or redis+cluster://")
        } else if self.topology == Topology::Cluster && self.database != 0 {
            Some("a cluster has only database 0")
        } else if self.login.username.is_some() && self.login.password.is_none() {
            Some("write user:password@ before the host, or :password@ for the default user")
        } else if tls.is_some_and(|tls| tls.cert.is_some() != tls.key.is_some()) {
            Some("the options cert and key go together")
        } else {
            None
        }
    }
}

/// Options start at the first `?name=`; any other `?` may belong to a password.
fn split_options(text: &str) -> (&str, &str) {
    let in_name = |c: char| c.is_ascii_alphabetic() || c == '_' || c == '-';
    text.match_indices('?')
        .map(|(at, _)| (&text[..at], &text[at + 1..]))
        .find(|(_, options)| options.trim_start_matches(in_name).starts_with('='))
        .unwrap_or((text, ""))
}

fn decode(text: &str) -> Result<Option<String>, InvalidRedisUrl> {
    let text = percent_decode_str(text)
        .decode_utf8()
        .map_err(|_| InvalidRedisUrl("a % escape is not UTF-8: write % itself as %25"))?;
    Ok(Some(text.into_owned()).filter(|text| !text.is_empty()))
}

impl Login {
    fn parse(text: &str) -> Result<Self, InvalidRedisUrl> {
        let (username, password) = text.split_once(':').unwrap_or((text, ""));
        Ok(Self {
            username: decode(username)?,
            password: decode(password)?,
        })
    }
}

impl Host {
    fn parse(text: &str, default_port: u16) -> Result<Self, InvalidRedisUrl> {
        let (name, port) = match text.rsplit_once(':') {
            Some((name, port)) if !text.ends_with(']') => (name, port.parse().ok()),
            _ => (text, Some(default_port)),
        };
        match (url::Host::parse(name), port) {
            (Ok(url::Host::Ipv6(ip)), Some(port @ 1..)) => Ok(Self::Tcp {
                name: ip.to_string(),
                port,
            }),
            (Ok(name), Some(port @ 1..)) => Ok(Self::Tcp {
                name: name.to_string(),
                port,
            }),
            _ => Err(InvalidRedisUrl(
                "expected host or host:port, with a port from 1 to 65535 \
                 (in a password, write ? as %3F)",
            )),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { name, port } if name.contains(':') => write!(f, "[{name}]:{port}"),
            Self::Tcp { name, port } => write!(f, "{name}:{port}"),
            Self::Socket(path) => path.display().fmt(f),
        }
    }
}

impl fmt::Display for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, before_database) = match (&self.hosts[0], &self.tls) {
            (Host::Socket(_), _) => ("unix", "?db="),
            (_, Some(_)) => ("rediss", "/"),
            (_, None) => ("redis", "/"),
        };
        f.write_str(scheme)?;
        f.write_str(match self.topology {
            Topology::Single => "://",
            Topology::Sentinel { .. } => "+sentinel://",
            Topology::Cluster => "+cluster://",
        })?;
        if self.login.password.is_some() {
            write!(f, "{}:***@", self.login.username.as_deref().unwrap_or(""))?;
        }
        let hosts: Vec<_> = self.hosts.iter().map(Host::to_string).collect();
        f.write_str(&hosts.join(","))?;
        if let Topology::Sentinel { service, .. } = &self.topology {
            write!(f, "/{service}")?;
        }
        if self.database != 0 {
            write!(f, "{before_database}{}", self.database)?;
        }
        Ok(())
    }
}

impl fmt::Debug for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
