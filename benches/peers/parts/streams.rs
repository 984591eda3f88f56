//! Event streams that sit idle, as a browser's do for hours.

use std::net::SocketAddr;
use std::time::Duration;

use http::Method;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use testkit::{Caller, client, patiently};

use crate::bench::Bench;
use crate::chart::Panel;
use crate::machine;
use crate::peer::Peer;
use crate::report::Report;

const STREAMS: usize = 5000;

pub(super) async fn memory(bench: &Bench, report: &mut Report) {
    let measure = async |peer: Peer| {
        let proxy = peer.start(bench).await;
        let before = machine::memory(proxy.pid(), "VmRSS");
        let mut streams = Vec::new();
        for _ in 0..STREAMS {
            streams.push(patiently("an event", subscribe(proxy.addr)).await);
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
        (machine::memory(proxy.pid(), "VmRSS") - before) / streams.len() as f64
    };
    // One round is enough, as memory does not move with the machine's noise.
    let mut sizes = [0.0; Peer::PROXIES.len()];
    for (size, peer) in sizes.iter_mut().zip(Peer::PROXIES) {
        *size = measure(peer).await;
    }
    let rows = Peer::PROXIES
        .into_iter()
        .zip(sizes)
        .map(|(peer, each)| format!("{} | {each:.1} KiB | {:.2}×", peer.name(), each / sizes[0]));
    report.table(
        "streams",
        "Proxy | Memory per stream | Against nameguard",
        rows,
    );
    report.panel(Panel::new(
        "An idle event stream: memory",
        "KiB",
        Peer::PROXIES,
        sizes,
    ));
}

/// Returns once the first event is in.
async fn subscribe(to: SocketAddr) -> Incoming {
    let request = Caller::BROWSER.request(Method::GET, "/api/sessions/watch", "");
    let (head, mut events) = client::open(to, request).await.unwrap().into_parts();
    assert_eq!(head.status, 200);
    events.frame().await.expect("an open stream").unwrap();
    events
}
