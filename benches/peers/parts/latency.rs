//! The time that a proxy adds to a request on an otherwise idle connection.

use super::pass_through::download;
use super::renames::{Rename, unique_id};
use crate::bench::Bench;
use crate::load::{Callers, Work};
use crate::peer::Peer;
use crate::report::Report;

const REQUESTS: usize = 1000;

pub(super) async fn added(bench: &Bench, report: &mut Report) {
    let direct = async |work: Work| {
        let mut caller = Callers::http1(bench.server.addr, 1).await;
        median(&mut caller, &work).await
    };
    let row = |what, (peer, [added]): (Peer, [f64; 1])| {
        format!("{what}, {} | {added:.0} µs", peer.name())
    };
    let mut rows = Vec::new();

    let measure = async |peer: Peer| {
        let proxy = peer.start(bench).await;
        let mut caller = Callers::http1(proxy.addr, 1).await;
        [median(&mut caller, &download(1)).await - direct(download(1)).await]
    };
    let medians = bench.medians(Peer::PROXIES, measure).await;
    let results = Peer::PROXIES.into_iter().zip(medians);
    rows.extend(results.map(|result| row("Pass-through", result)));

    for rename in Rename::ALL {
        let measure = async |peer: Peer| {
            let proxy = peer.start(bench).await;
            let mut caller = Callers::http1(proxy.addr, 1).await;
            let work = rename.prepare(&mut caller).await;
            [median(&mut caller, &work).await - direct(Rename::Person.work(unique_id())).await]
        };
        let medians = bench.medians(Peer::GUARDS, measure).await;
        let results = Peer::GUARDS.into_iter().zip(medians);
        rows.extend(results.map(|result| row(rename.name(), result)));
    }
    report.table("latency", "Request and proxy | Added to the median", rows);
}

async fn median(caller: &mut Callers, work: &Work) -> f64 {
    caller.run_each(REQUESTS, work).await.percentile(50)
}
