//! One caller's connection: HTTP/1.1 or h2c.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, LazyLock};

use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::net::TcpStream;

use super::lifecycle::Lifecycle;
use super::refusals;
use super::service::{Gateway, Stack};
use super::socket::Socket;
use super::watchdog::{Action, IDLE_TIMEOUT, Watchdog};
use crate::proxy::MAX_HEADERS;

/// It covers the request's first line too.
const MAX_HEAD_BYTES: usize = 64 * 1024;

/// What an HTTP/2 caller may send ahead of the gateway's reading. A request's share is smaller than
/// the connection's, so that one stalled upload leaves room for a rename beside it.
const CONNECTION_WINDOW: u32 = 1024 * 1024;
const STREAM_WINDOW: u32 = CONNECTION_WINDOW / 8;

static HTTP: LazyLock<Builder<TokioExecutor>> = LazyLock::new(|| {
    let mut http = Builder::new(TokioExecutor::new());
    // The watchdog does both jobs. hyper's limit on slow headers counts idle time too and gives no
    // answer, and hyper takes every half-close for a hang-up.
    http.http1()
        .header_read_timeout(None)
        .half_close(true)
        .max_headers(MAX_HEADERS)
        .max_buf_size(MAX_HEAD_BYTES);
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(IDLE_TIMEOUT)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .initial_stream_window_size(STREAM_WINDOW)
        .max_header_list_size(MAX_HEAD_BYTES as u32);
    http
});

/// Serves `stream` in a task on the current runtime.
pub(super) fn spawn(stream: TcpStream, stack: Stack, lifecycle: Arc<Lifecycle>) {
    let awaited = lifecycle.connections.token();
    tokio::spawn(async move {
        let socket = Socket::new(stream);
        let last_words = serve(&socket, stack, &lifecycle).await?;
        drop(awaited);
        socket.close(&last_words).await.ok()
    });
}

/// Returns what is left to send, or `None` if the caller is to be cut off.
async fn serve(socket: &Socket, stack: Stack, lifecycle: &Arc<Lifecycle>) -> Option<Vec<u8>> {
    let gateway = Gateway::new(stack, socket.clone(), lifecycle.clone());
    let io = TokioIo::new(socket.clone());
    let mut connection = pin!(HTTP.serve_connection_with_upgrades(io, gateway));
    let mut watchdog = Watchdog::new(socket, lifecycle);
    loop {
        let action = tokio::select! {
            // The watchdog looks at what hyper has just done.
            biased;
            outcome = &mut connection => {
                if let Err(error) = outcome {
                    tracing::debug!(%error, "a caller's connection ended");
                }
                return Some(Vec::new());
            }
            action = poll_fn(|cx| watchdog.poll(cx)) => action,
        };
        match action {
            Action::Dismiss => connection.as_mut().graceful_shutdown(),
            Action::RefuseSlowHead => return Some(refusals::slow_head()),
            Action::Cut => return None,
        }
    }
}
