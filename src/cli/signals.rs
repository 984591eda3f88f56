//! The signals that a running gateway acts on.

use std::io;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

/// Goes unready at the first signal, and resolves `delay` later or at a second signal.
/// The handlers are in place on return.
pub(super) fn stop(
    unready: CancellationToken,
    delay: Duration,
) -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut next_signal = async move || {
        tokio::select! {
            _ = terminate.recv() => "SIGTERM",
            _ = interrupt.recv() => "SIGINT",
        }
    };
    Ok(async move {
        let signal = next_signal().await;
        unready.cancel();
        info!(signal, "draining");
        let _ = timeout(delay, next_signal()).await;
    })
}

/// Supervisors and logrotate send SIGHUP to ask for a reload, and expect the process to stay.
pub(super) fn ignore_hangups() -> io::Result<()> {
    let mut hangups = signal(SignalKind::hangup())?;
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            warn!("ignored SIGHUP; restart the gateway to change its settings");
        }
    });
    Ok(())
}
