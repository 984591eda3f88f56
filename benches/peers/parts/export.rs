//! `nameguard export`, over names that people gave through the gateway.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use super::renames::{Rename, unique_id};
use crate::bench::{Bench, CALLERS};
use crate::load::Callers;
use crate::machine;
use crate::peer::Peer;
use crate::report::Report;

pub(super) async fn cost(bench: &Bench, report: &mut Report) {
    let gateway = Peer::Nameguard.start(bench).await;
    let mut rows = Vec::new();
    for each in [250, 2500] {
        bench.redis.flush().await;
        let (prefix, sessions) = (unique_id(), each * CALLERS);
        let work = Rename::Person.work_on(move |caller, sent| format!("{prefix}-{caller}-{sent}"));
        Callers::http1(gateway.addr, CALLERS)
            .await
            .run_each(each, &work)
            .await;

        let [[seconds, peak]] = bench
            .medians([()], async |()| export(bench, sessions))
            .await;
        let rate = sessions as f64 / seconds;
        rows.push(format!(
            "{sessions} | {seconds:.2} s | {rate:.0} | {peak:.1} MiB"
        ));
    }
    bench.redis.flush().await;
    report.table(
        "export",
        "Names | Time | Names per second | Peak memory",
        rows,
    );
}

/// Returns the seconds taken and the peak memory in MiB.
fn export(bench: &Bench, sessions: usize) -> [f64; 2] {
    let mut command = Command::new(&bench.binary);
    command.args(["export", "--redis", &bench.redis.url()]);
    command.stdout(Stdio::piped()).stderr(Stdio::null());
    let began = Instant::now();
    let mut child = machine::on_proxy_cores(1, || command.spawn()).unwrap();

    let mut lines = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    // With more than a pipe's worth of names to come, the process is still there to look at.
    let most = lines.by_ref().take(sessions - 4000).count();
    let peak = machine::memory(child.id(), "VmHWM") / 1024.0;
    assert!(most + lines.count() >= sessions, "names are missing");
    assert!(child.wait().unwrap().success());
    [began.elapsed().as_secs_f64(), peak]
}
