//! The admin port: liveness, readiness and metrics.

use std::convert::Infallible;
use std::future::{poll_fn, ready};
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::listener::ACCEPT_PAUSE;

/// In seconds: from a refusal on loopback, past a lock's term, to a caller's 504.
const BUCKETS: &[f64] = &[
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0,
];

pub(crate) struct Admin {
    metrics: PrometheusHandle,
    draining: CancellationToken,
}

impl Admin {
    /// Starts recording this process's metrics. Call it before anything registers one.
    pub(crate) fn install(draining: CancellationToken) -> anyhow::Result<Self> {
        let metrics = PrometheusBuilder::new()
            .set_buckets(BUCKETS)?
            .install_recorder()?;
        tokio::spawn(fold_samples(metrics.clone()));
        Ok(Self { metrics, draining })
    }

    pub(crate) async fn serve(self, listener: TcpListener) {
        let mut port = Port {
            listener,
            spares: Vec::new(),
        };
        // All in this task, so that a connection's descriptor is a spare again as soon as it is free.
        let mut connections = FuturesUnordered::new();
        loop {
            port.restock();
            tokio::select! {
                stream = port.accept() => connections.push(self.serve_one(stream)),
                Some(_) = connections.next() => {}
            }
        }
    }

    async fn serve_one(&self, stream: TcpStream) -> hyper::Result<()> {
        let service = service_fn(|request| ready(Ok::<_, Infallible>(self.answer(&request))));
        // The timer turns on hyper's limit on the time to send headers.
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).keep_alive(false);
        http.serve_connection(TokioIo::new(stream), service).await
    }

    fn answer<B>(&self, request: &Request<B>) -> Response<String> {
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            let mut response = plain(StatusCode::METHOD_NOT_ALLOWED, "use GET\n");
            response
                .headers_mut()
                .insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
            return response;
        }
        match request.uri().path() {
            "/healthz" => plain(StatusCode::OK, "ok\n"),
            // Never the store's health: its outage would take every replica out of service.
            "/readyz" if self.draining.is_cancelled() => {
                plain(StatusCode::SERVICE_UNAVAILABLE, "draining\n")
            }
            "/readyz" => plain(StatusCode::OK, "ready\n"),
            "/metrics" => plain(StatusCode::OK, self.metrics.render()),
            _ => plain(
                StatusCode::NOT_FOUND,
                "this is nameguard's admin port: /healthz, /readyz and /metrics\n",
            ),
        }
    }
}

/// A listener that holds descriptors in reserve, so that it accepts when the process has no others.
struct Port {
    listener: TcpListener,
    spares: Vec<OwnedFd>,
}

impl Port {
    const SPARES: usize = 8;

    fn restock(&mut self) {
        while self.spares.len() < Self::SPARES
            && let Ok(spare) = self.listener.as_fd().try_clone_to_owned()
        {
            self.spares.push(spare);
        }
    }

    async fn accept(&mut self) -> TcpStream {
        loop {
            match poll_fn(|cx| self.poll_accept(cx)).await {
                Ok((stream, _)) => return stream,
                Err(_) => sleep(ACCEPT_PAUSE).await,
            }
        }
    }

    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        let mut accepted = self.listener.poll_accept(cx);
        if let Poll::Ready(Err(_)) = accepted {
            self.spares.pop();
            accepted = self.listener.poll_accept(cx);
            self.restock();
        }
        accepted
    }
}

/// The exporter keeps each histogram sample until it is scraped or told to fold them.
async fn fold_samples(metrics: PrometheusHandle) {
    loop {
        sleep(Duration::from_secs(1)).await;
        metrics.run_upkeep();
    }
}

fn plain(status: StatusCode, body: impl Into<String>) -> Response<String> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    // Prometheus takes this for its text format, and any other client for plain text.
    let text = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
    response.headers_mut().insert(CONTENT_TYPE, text);
    response
}
