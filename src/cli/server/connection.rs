//! One caller's connection: HTTP/1.1 or h2c, under its time limits.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep};

use super::activity::{Activity, Phase, Sequel};
use super::service::{Gateway, Stack};
use super::socket::Socket;
use super::worker::Lifecycle;
use crate::proxy::tcp;

/// From a request's first byte to the end of its headers.
pub(super) const HEAD_TIMEOUT: Duration = Duration::from_secs(10);

/// Longer than Traefik (90 s) and nginx (60 s) keep an idle connection, so that they close first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

/// The request line and the headers together.
const MAX_HEAD_BYTES: u32 = 64 * 1024;

static HTTP: LazyLock<Builder<TokioExecutor>> = LazyLock::new(|| {
    let mut http = Builder::new(TokioExecutor::new());
    // hyper's own limit on slow headers counts idle time too, and closes without an answer.
    http.http1()
        .header_read_timeout(None)
        .max_buf_size(MAX_HEAD_BYTES as usize);
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(IDLE_TIMEOUT)
        .max_header_list_size(MAX_HEAD_BYTES);
    http
});

/// Serves `stream` in a task on the current runtime.
pub(super) fn spawn(stream: TcpStream, stack: Stack, lifecycle: Arc<Lifecycle>) {
    lifecycle
        .connections
        .clone()
        .spawn(serve(stream, stack, lifecycle));
}

async fn serve(stream: TcpStream, stack: Stack, lifecycle: Arc<Lifecycle>) {
    if tcp::tune(&stream).is_err() {
        return;
    }
    let activity = Arc::new(Activity::default());
    let socket = TokioIo::new(Socket::new(stream, activity.clone()));
    let gateway = Gateway::new(stack, activity.clone(), lifecycle.clone());
    let mut connection = pin!(HTTP.serve_connection_with_upgrades(socket, gateway));
    let mut draining = pin!(lifecycle.draining.cancelled().fuse());
    let mut closing = pin!(lifecycle.closing.cancelled());
    let mut timer = pin!(sleep(IDLE_TIMEOUT));
    let mut timed_phase = activity.phase();

    poll_fn(|cx| {
        loop {
            if let Poll::Ready(outcome) = connection.as_mut().poll(cx) {
                if let Err(error) = outcome {
                    tracing::debug!(%error, "a caller's connection ended");
                }
                return Poll::Ready(());
            }
            if draining.as_mut().poll(cx).is_ready() {
                connection.as_mut().graceful_shutdown();
                continue;
            }

            let phase = activity.phase();
            let limit = match phase {
                Phase::Serving => return Poll::Pending,
                Phase::ReadingHead(_) if closing.as_mut().poll(cx).is_ready() => {
                    return Poll::Ready(());
                }
                Phase::ReadingHead(_) => HEAD_TIMEOUT,
                Phase::Idle(_) => IDLE_TIMEOUT,
            };
            if std::mem::replace(&mut timed_phase, phase) != phase {
                timer.as_mut().reset(Instant::now() + limit);
            }
            std::task::ready!(timer.as_mut().poll(cx));
            if let Phase::ReadingHead(_) = phase {
                activity.end_with(Sequel::TooSlow);
                return Poll::Ready(());
            }
            connection.as_mut().graceful_shutdown();
            timer.as_mut().reset(Instant::now() + limit);
        }
    })
    .await;
}
