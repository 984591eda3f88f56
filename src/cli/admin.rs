//! The admin port: liveness, readiness and metrics.

use std::convert::Infallible;
use std::future::ready;
use std::time::Duration;

use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::net::TcpListener;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::logs;

/// In seconds: from a refusal on loopback, past the lease's term, to a caller's 504.
const BUCKETS: &[f64] = &[
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0,
];

#[derive(Clone)]
pub(super) struct Admin {
    metrics: PrometheusHandle,
    draining: CancellationToken,
}

impl Admin {
    /// Starts recording this process's metrics. Call it before anything registers one.
    pub(super) fn install(draining: CancellationToken) -> anyhow::Result<Self> {
        let metrics = PrometheusBuilder::new()
            .set_buckets(BUCKETS)?
            .install_recorder()?;
        metrics::describe_counter!(logs::DROPPED, "Log lines that stderr did not take in time.");
        metrics::counter!(logs::DROPPED).increment(0);
        tokio::spawn(fold_samples(metrics.clone()));
        Ok(Self { metrics, draining })
    }

    pub(super) async fn serve(self, listener: TcpListener) {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of descriptors, most likely; trying again at once would spin.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let admin = self.clone();
            let service =
                service_fn(move |request| ready(Ok::<_, Infallible>(admin.answer(&request))));
            // The timer turns on hyper's limit on the time to send headers.
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .serve_connection(TokioIo::new(stream), service);
            tokio::spawn(connection);
        }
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
