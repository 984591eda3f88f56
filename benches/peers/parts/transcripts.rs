//! An agent's rename over a name that only the transcript can account for.

use testkit::{Caller, record};

use super::renames::unique_id;
use crate::bench::Bench;
use crate::load::{Callers, Work, micros};
use crate::machine;
use crate::peer::Peer;
use crate::report::Report;

const LENGTHS: [usize; 3] = [10, 2_000, 20_000];
const RENAMES: usize = 10;

/// The last record, so the whole transcript has to be read to find that this name is a title.
const LAST_MESSAGE: &str = "And now the summary";

pub(super) async fn cost(bench: &Bench, report: &mut Report) {
    let sessions = LENGTHS.map(|length| session_with(bench, length));
    let measure = async |session: &String| {
        let gateway = Peer::Nameguard.start(bench).await;
        let (api, session) = (bench.api.clone(), session.clone());
        let request = Box::new(move |_, sent| {
            api.write_around(&session, LAST_MESSAGE);
            Caller::AGENT.rename(&session, &format!("Summary {sent}"))
        });
        let work = Work {
            request,
            status: 200,
            min_length: 100,
        };

        let before = machine::cpu_time(gateway.pid());
        let mut outcome = Callers::http1(gateway.addr, 1)
            .await
            .run_each(RENAMES, &work)
            .await;
        let cpu = outcome.per_request(micros(machine::cpu_time(gateway.pid()) - before));
        [
            outcome.percentile(50) / 1e3,
            cpu / 1e3,
            machine::memory(gateway.pid(), "VmHWM") / 1024.0,
        ]
    };
    let medians = bench.medians(sessions.each_ref(), measure).await;
    let rows = LENGTHS
        .into_iter()
        .zip(medians)
        .map(|(length, [latency, cpu, peak])| {
            format!("{length} | {latency:.2} ms | {cpu:.2} ms | {peak:.1} MiB")
        });
    report.table(
        "transcripts",
        "Records | Latency | Gateway CPU | Peak memory",
        rows,
    );
}

fn session_with(bench: &Bench, length: usize) -> String {
    let prose = "The \"Q3\" figures — naïve as they are — go in section 2.\n".repeat(4);
    let records = (1..length).map(|index| match index % 4 {
        1 => record::user_message(&format!("Step {index}: {prose}")),
        2 => record::tool_success(&format!("call-{index}")),
        _ => record::agent_message(&prose),
    });
    let session = unique_id();
    bench.api.ingest(
        &session,
        records.chain([record::user_message(LAST_MESSAGE)]),
    );
    session
}
