//! Pass-through in set-ups other than the default, and a proxy at rest.

use std::fs;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use testkit::standin::StandIn;
use tokio::net::TcpListener;

use super::pass_through::download;
use crate::bench::{Bench, CALLERS};
use crate::load::{Callers, micros};
use crate::machine;
use crate::peer::Peer;
use crate::process::Running;
use crate::report::Report;

#[derive(Clone, Copy, PartialEq)]
enum SetUp {
    Default,
    TwoWorkers,
    H2c,
    Tls,
}

const SET_UPS: [(SetUp, &str); 4] = [
    (SetUp::Default, "One worker, HTTP/1.1"),
    (SetUp::TwoWorkers, "Two workers"),
    (SetUp::H2c, "h2c, all callers on one connection"),
    (SetUp::Tls, "An HTTPS upstream"),
];

pub(super) async fn cost(bench: &Bench, report: &mut Report) {
    let (https_url, certificate) = serve_https(bench.api.clone()).await;
    let measure = async |(set_up, _)| {
        let cores = if set_up == SetUp::TwoWorkers { 2 } else { 1 };
        let gateway = Running::start(cores, |dir, listen| {
            let mut command = Peer::Nameguard.command(bench, dir, listen);
            if set_up == SetUp::Tls {
                fs::write(dir.join("api.pem"), &certificate).unwrap();
                command
                    .env("NAMEGUARD_UPSTREAM", &https_url)
                    .env("SSL_CERT_FILE", "api.pem");
            }
            command
        });
        let gateway = gateway.await;
        let callers = match set_up {
            SetUp::H2c => Callers::http2(gateway.addr, CALLERS).await,
            _ => Callers::http1(gateway.addr, CALLERS).await,
        };
        let sample = bench.sample(&gateway, callers, &download(1)).await;
        [sample.proxy_cpu, sample.per_second]
    };
    let medians = bench.medians(SET_UPS, measure).await;
    let rows = SET_UPS.iter().zip(medians);
    let rows = rows.map(|((_, name), [cpu, rate])| format!("{name} | {cpu:.1} µs | {rate:.0}"));
    report.table(
        "set-ups",
        "Set-up | CPU per request | Requests per second",
        rows,
    );
}

/// Returns the URL and the certificate.
async fn serve_https(api: StandIn) -> (String, String) {
    let (certificate, tls) = testkit::tls::self_signed("127.0.0.1");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            stream.set_nodelay(true).unwrap();
            let (handshake, api) = (tls.accept(stream), TowerToHyperService::new(api.clone()));
            tokio::spawn(async {
                let stream = TokioIo::new(handshake.await.unwrap());
                http1::Builder::new().serve_connection(stream, api).await
            });
        }
    });
    (url, certificate)
}

pub(super) async fn start_up(bench: &Bench, report: &mut Report) {
    let measure = async |peer: Peer| {
        let proxy = peer.start(bench).await;
        tokio::time::sleep(Duration::from_millis(200)).await;
        [
            micros(proxy.start_up) / 1e3,
            machine::memory(proxy.pid(), "VmRSS") / 1024.0,
        ]
    };
    let medians = bench.medians(Peer::PROXIES, measure).await;
    let rows = Peer::PROXIES.into_iter().zip(medians);
    let rows =
        rows.map(|(peer, [time, idle])| format!("{} | {time:.0} ms | {idle:.1} MiB", peer.name()));
    report.table(
        "start-up",
        "Proxy | To the first answer | Idle memory",
        rows,
    );
}
