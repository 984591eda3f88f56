//! Requests that the guard leaves alone.

use http::Method;
use testkit::Caller;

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
            [
                sample.proxy_cpu,
                sample.per_second,
                sample.redis_reads + sample.redis_writes,
            ]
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
