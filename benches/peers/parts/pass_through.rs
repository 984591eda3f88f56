//! Requests that the guard leaves alone, and the time that any request gains.

use http::Method;
use testkit::Caller;

use super::renames::Rename;
use crate::bench::{Bench, CALLERS};
use crate::chart::Panel;
use crate::load::{Callers, Work};
use crate::peer::Peer;
use crate::report::Report;

/// A GET with an answer of `size` KiB.
pub(super) fn download(size: usize) -> Work {
    let (min_length, status) = (size << 10, 200);
    let request = Caller::PYTHON.request(Method::GET, &format!("/api/bytes/{min_length}"), "");
    Work {
        request: Box::new(move |_, _| request.clone()),
        status,
        min_length,
    }
}

pub(super) async fn cost(bench: &Bench, report: &mut Report) {
    let mut rows = Vec::new();
    for size in [1, 256] {
        let work = download(size);
        let measure = async |peer: Peer| {
            let proxy = peer.start(bench).await;
            let sample = bench
                .sample(&proxy, Callers::http1(proxy.addr, CALLERS).await, &work)
                .await;
            [sample.proxy_cpu, sample.per_second, sample.redis_calls]
        };
        let medians = bench.medians(Peer::PROXIES, measure).await;
        for (peer, [cpu, rate, redis_calls]) in Peer::PROXIES.into_iter().zip(medians) {
            assert_eq!(redis_calls, 0.0);
            let (name, ratio) = (peer.name(), cpu / medians[0][0]);
            rows.push(format!(
                "{size} KiB, {name} | {cpu:.1} µs | {ratio:.2}× | {rate:.0}"
            ));
        }
        let title = format!("Pass-through, {size} KiB: CPU per request");
        report.panel(Panel::new(
            title,
            "µs",
            Peer::PROXIES,
            medians.map(|[cpu, ..]| cpu),
        ));
    }
    let header = "Answer and proxy | CPU per request | Against nameguard | Requests per second";
    report.table("pass-through", header, rows);
}

pub(super) async fn added_latency(bench: &Bench, report: &mut Report) {
    let mut rows = Vec::new();
    let download = async |peer: Peer| {
        let proxy = peer.start(bench).await;
        let through = bench
            .sample(&proxy, Callers::http1(proxy.addr, 1).await, &download(1))
            .await;
        [through.p50 - direct(bench, &download(1)).await]
    };
    let medians = bench.medians(Peer::PROXIES, download).await;
    for (peer, [added]) in Peer::PROXIES.into_iter().zip(medians) {
        rows.push(format!("Pass-through, {} | {added:.0} µs", peer.name()));
    }

    for rename in Rename::ALL {
        let measure = async |peer: Peer| {
            let through = rename.sample(bench, peer, 1).await;
            [through.p50 - direct(bench, &Rename::Person.work("direct".into())).await]
        };
        for (peer, [added]) in Peer::GUARDS
            .into_iter()
            .zip(bench.medians(Peer::GUARDS, measure).await)
        {
            rows.push(format!(
                "{}, {} | {added:.0} µs",
                rename.name(),
                peer.name()
            ));
        }
    }
    report.table("latency", "Request and proxy | Added to the median", rows);
}

/// The median latency with no proxy at all.
async fn direct(bench: &Bench, work: &Work) -> f64 {
    let mut caller = Callers::http1(bench.server.addr, 1).await;
    caller.run_each(2000, work).await.percentile(50)
}
