//! `nameguard serve`: puts the gateway together and runs it until a signal.

use std::net::{SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::{io, thread};

use anyhow::Context;
use clap::ValueEnum;
use clap::builder::PossibleValue;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use super::admin::Admin;
use super::logs;
use super::server::{self, Server};
use super::settings::{LegacyAgent, Mode, Settings};
use crate::guard::{self, NameGuardLayer};

pub(super) async fn run(settings: Settings) -> anyhow::Result<ExitCode> {
    let log = logs::install(settings.log_format, settings.log_level)?;
    let outcome = serve(settings)
        .await
        .inspect_err(|cause| error!("{cause:#}"));
    log.flush();
    Ok(if outcome.is_ok() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

async fn serve(settings: Settings) -> anyhow::Result<()> {
    let upstream = settings.upstream()?.clone();
    let place = settings.place()?;
    let cores = || thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let workers = settings.workers.unwrap_or_else(cores);
    // Each stream holds two descriptors, and the usual soft limit is 1,024.
    if let Err(cause) = rlimit::increase_nofile_limit(u64::MAX) {
        warn!(%cause, "cannot raise the limit on open files");
    }

    let draining = CancellationToken::new();
    let stop = stop_signal(draining.clone())?;
    let admin = Admin::install(draining)?;
    let listener = bind(settings.listen, "--listen")?;
    let admin_listener = bind(settings.admin.admin_listen, "--admin-listen")?;
    guard::telemetry::describe();
    let layer = NameGuardLayer::builder(place.open().context("cannot open the store")?)
        .mode(match settings.mode {
            Mode::Enforce => crate::Mode::Enforce,
            Mode::Observe => crate::Mode::Observe,
        })
        .legacy_agent(match settings.legacy_agent {
            LegacyAgent::SecretPost => crate::LegacyAgent::SecretPost,
            LegacyAgent::AnyPost => crate::LegacyAgent::AnyPost,
            LegacyAgent::None => crate::LegacyAgent::None,
        })
        .build();

    info!(
        listen = %listener.local_addr()?,
        admin = %admin_listener.local_addr()?,
        %upstream,
        store = %place,
        mode = settings.mode.to_possible_value().as_ref().map(PossibleValue::get_name),
        workers,
        version = env!("CARGO_PKG_VERSION"),
        "listening"
    );
    tokio::spawn(admin.serve(tokio::net::TcpListener::from_std(admin_listener)?));
    Server {
        listener,
        upstream,
        layer,
        workers,
        grace: settings.grace,
    }
    .run(stop)
    .await?;
    info!("stopped");
    Ok(())
}

fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    let listener =
        server::bind(address).with_context(|| format!("cannot listen on {address} ({flag})"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Resolves at the first signal, having gone unready. The handlers are in place on return.
fn stop_signal(draining: CancellationToken) -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        let signal = tokio::select! {
            _ = terminate.recv() => "SIGTERM",
            _ = interrupt.recv() => "SIGINT",
        };
        draining.cancel();
        info!(signal, "draining");
    })
}
