//! Each setting is declared here as a flag, and its variable and its key follow from that.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum, ValueHint};
use jiff::SignedDuration;
use tracing::Level;

use crate::cli::place::Place;
use crate::proxy::Upstream;
use crate::store::RedisUrl;
use crate::{LegacyAgent, Mode};

const DEFAULT_DATA_DIR: &str = "./nameguard-data";
const MAX_WORKERS: usize = 1024;
const MAX_TIME: Duration = Duration::from_secs(60 * 60);

#[derive(Args)]
pub(crate) struct Settings {
    #[command(flatten)]
    upstream: UpstreamChoice,

    /// Where to accept Agenta's traffic
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8700", value_parser = address)]
    pub(crate) listen: SocketAddr,

    #[command(flatten)]
    pub(crate) admin: AdminPort,

    #[command(flatten)]
    pub(crate) store: StoreChoice,

    /// Whether to refuse stale renames or only to report them
    #[arg(long, value_enum, ignore_case = true, default_value = "enforce")]
    pub(crate) mode: Mode,

    /// Which renames with no name_source come from an agent
    #[arg(
        long,
        value_name = "RULE",
        value_enum,
        ignore_case = true,
        default_value = "secret-post"
    )]
    pub(crate) legacy_agent: LegacyAgent,

    /// Threads that serve traffic [default: one for each core]
    #[arg(long, value_name = "N", value_parser = workers)]
    pub(crate) workers: Option<NonZeroUsize>,

    /// How long to go on serving after SIGTERM, unready, so that a load balancer can notice
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = time)]
    pub(crate) shutdown_delay: Duration,

    /// How long work in progress may take to finish after that delay
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = time)]
    pub(crate) grace: Duration,

    /// How to write the log, on stderr
    #[arg(
        long,
        value_name = "FORMAT",
        value_enum,
        ignore_case = true,
        default_value = "text"
    )]
    pub(crate) log_format: LogFormat,

    /// The least severe events to log; verdicts are info
    #[arg(
        long,
        value_name = "LEVEL",
        value_parser = level(),
        ignore_case = true,
        default_value = "info"
    )]
    pub(crate) log_level: Level,

    #[command(flatten)]
    file: SettingsFile,
}

impl Settings {
    pub(crate) fn upstream(&self) -> anyhow::Result<&Upstream> {
        self.upstream.required()
    }

    /// The store for a gateway with these settings.
    pub(crate) fn place(&self) -> anyhow::Result<Place<'_>> {
        match self.store.named() {
            None if !self.listen.ip().to_canonical().is_loopback() => bail!(
                "no store is set, and {} is not a loopback address; name the Redis that all \
                 replicas share with --redis, or use --data-dir if this is the only gateway",
                self.listen
            ),
            _ => Ok(self.store.place()),
        }
    }
}

#[derive(Args)]
pub(crate) struct UpstreamChoice {
    /// The Agenta API, as in http://api:8000
    #[arg(long, value_name = "URL")]
    upstream: Option<Upstream>,
}

impl UpstreamChoice {
    pub(crate) fn required(&self) -> anyhow::Result<&Upstream> {
        self.upstream.as_ref().context(
            "no upstream is set; give the Agenta API's address with --upstream, \
             NAMEGUARD_UPSTREAM or `upstream` in the settings file",
        )
    }
}

#[derive(Args)]
pub(crate) struct AdminPort {
    /// Where to answer /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8701", value_parser = address)]
    pub(crate) admin_listen: SocketAddr,
}

#[derive(Args)]
pub(crate) struct StoreChoice {
    /// The Redis that all replicas share, as in redis://redis:6379
    #[arg(long, value_name = "URL", conflicts_with = "data_dir")]
    redis: Option<RedisUrl>,

    /// The embedded store's folder, for a single gateway [default on loopback: ./nameguard-data]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, value_parser = folder)]
    data_dir: Option<PathBuf>,
}

impl StoreChoice {
    pub(crate) fn place(&self) -> Place<'_> {
        self.named()
            .unwrap_or(Place::Embedded(Path::new(DEFAULT_DATA_DIR)))
    }

    fn named(&self) -> Option<Place<'_>> {
        let redis = self.redis.as_ref().map(Place::Redis);
        redis.or(self.data_dir.as_deref().map(Place::Embedded))
    }
}

/// The settings of a command that uses only the store.
#[derive(Args)]
pub(crate) struct StoreSettings {
    #[command(flatten)]
    pub(crate) store: StoreChoice,

    #[command(flatten)]
    file: SettingsFile,
}

const SOURCES: &str = "\
Each setting is also a variable and a key in the settings file: --admin-listen is \
NAMEGUARD_ADMIN_LISTEN and admin_listen. A flag beats a variable, and a variable beats the file.";

/// A command that has this flag also reads the environment.
#[derive(Args)]
#[command(after_help = SOURCES)]
pub(crate) struct SettingsFile {
    /// A TOML file of settings
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    config: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

fn level() -> impl TypedValueParser<Value = Level> {
    let warn = PossibleValue::new("warn").alias("warning");
    PossibleValuesParser::new(["error".into(), warn, "info".into(), "debug".into()])
        // Only the alias is not a name that `tracing` knows.
        .map(|name| name.parse().unwrap_or(Level::WARN))
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse()
        .map_err(|_| "expected an IP address and a port, as in 127.0.0.1:8700 or [::]:8700")
}

fn folder(text: &str) -> Result<PathBuf, &'static str> {
    match text {
        "" => Err("expected a folder"),
        // It would become a folder's name, password and all.
        _ if text.contains("://") => Err("expected a folder; a Redis URL goes in `redis`"),
        // Only a shell expands it, so this would make a folder called `~`.
        _ if text.starts_with('~') && !Path::new(text).exists() => {
            Err("write the home folder's path in place of ~")
        }
        _ => Ok(text.into()),
    }
}

fn workers(text: &str) -> Result<NonZeroUsize, String> {
    let count = text
        .parse()
        .ok()
        .filter(|count: &NonZeroUsize| count.get() <= MAX_WORKERS);
    count.ok_or_else(|| format!("expected a whole number from 1 to {MAX_WORKERS}"))
}

fn time(text: &str) -> Result<Duration, &'static str> {
    let time = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => text
            .parse::<SignedDuration>()
            .ok()
            .and_then(|time| time.try_into().ok()),
    };
    time.filter(|time| *time <= MAX_TIME)
        .ok_or("expected a time of at most 1h, as in 10s or 500ms")
}
