//! The admin port: liveness, readiness and metrics.

use std::convert::Infallible;
use std::future::{poll_fn, ready};
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use metrics_exporter_prometheus::PrometheusHandle;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::listener::ACCEPT_PAUSE;
use crate::store::Store;

pub(crate) struct Admin {
    pub(crate) metrics: PrometheusHandle,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) draining: CancellationToken,
}

impl Admin {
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
            "/healthz" => match self.store.damage() {
                Some(damage) => plain(StatusCode::SERVICE_UNAVAILABLE, format!("{damage}\n")),
                None => plain(StatusCode::OK, "ok\n"),
            },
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

fn plain(status: StatusCode, body: impl Into<String>) -> Response<String> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    // Prometheus takes this for its text format, and any other client for plain text.
    let text = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
    response.headers_mut().insert(CONTENT_TYPE, text);
    response
}
