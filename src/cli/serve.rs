//! `nameguard serve`: puts the gateway together and runs it until a signal.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use super::logs::Log;
use super::settings::Settings;
use super::{probe, signals};
use crate::guard::{self, NameGuardLayer};
use crate::proxy::Upstream;
use crate::server::{self, Admin, Server};
use crate::store::Store;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// It reports its own errors, in the log's format.
pub(super) async fn run(settings: Settings) -> ExitCode {
    let log = Log::install(settings.log_format, settings.log_level);
    let Err(cause) = serve(settings, &log).await else {
        return ExitCode::SUCCESS;
    };
    error!("{cause:#}");
    ExitCode::FAILURE
}

async fn serve(settings: Settings, log: &Log) -> anyhow::Result<()> {
    let upstream = settings.upstream()?.clone();
    let place = settings.place()?;
    let cores = || thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let workers = settings.workers.unwrap_or_else(cores);
    // Each stream holds two descriptors, and the usual soft limit is 1,024.
    if let Err(cause) = rlimit::increase_nofile_limit(u64::MAX) {
        warn!(%cause, "cannot raise the limit on open files");
    }

    let draining = CancellationToken::new();
    let stop = signals::stop(draining.clone(), settings.shutdown_delay)?;
    signals::ignore_hangups()?;
    let metrics = server::record_metrics()?;
    let listener = bind(settings.listen, "--listen")?;
    let admin_listener = bind(settings.admin.admin_listen, "--admin-listen")?;
    guard::telemetry::describe();
    log.count_dropped_lines();
    publish_build(settings.mode.as_str());
    let store = place.open().context("cannot open the store")?;
    let layer = NameGuardLayer::builder(store.clone())
        .mode(settings.mode)
        .legacy_agent(settings.legacy_agent)
        .build();

    info!(
        listen = %listener.local_addr()?,
        admin = %admin_listener.local_addr()?,
        %upstream,
        store = %place,
        mode = settings.mode.as_str(),
        workers,
        version = VERSION,
        "listening"
    );
    tokio::spawn(try_store(store.clone()));
    tokio::spawn(try_api(upstream.clone()));
    let admin = Admin {
        metrics,
        store,
        draining,
    };
    tokio::spawn(admin.serve(admin_listener));
    Server {
        upstream,
        layer,
        workers,
        grace: settings.grace,
    }
    .run(listener, stop)
    .await?;
    info!("stopped");
    Ok(())
}

fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    server::bind(address).with_context(|| format!("cannot listen on {address} ({flag})"))
}

fn publish_build(mode: &'static str) {
    const NAME: &str = "nameguard_build_info";
    metrics::describe_gauge!(NAME, "Always 1; the labels give the version and the mode.");
    metrics::gauge!(NAME, "version" => VERSION, "mode" => mode).set(1);
}

/// Shows a wrong password or a closed network now, and not at the first rename.
async fn try_store(store: Arc<dyn Store>) {
    let cause = match timeout(probe::PATIENCE, store.load("nameguard-check")).await {
        Ok(Ok(_)) => return,
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("timed out after {:?}", probe::PATIENCE),
    };
    warn!(cause, "the store failed its first call");
}

async fn try_api(upstream: Upstream) {
    let cause = match probe::get(&upstream, "/api/health").await {
        Ok(answer) if answer.status().is_success() => return,
        Ok(answer) => format!("{upstream} answers /api/health with {}", answer.status()),
        Err(error) => format!("{error:#}"),
    };
    warn!(cause, "the API failed its first call");
}
