//! Renames through three gateways and a real Redis while all of them, and the API, keep failing.
//!
//! `cargo bench --bench chaos [-- --seed N --renames N --rate N --explain]`. It fails if a promise is broken
//! or memory grows. The seed fixes the faults and the load, but not how the processes interleave.

mod faults;
mod report;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use testkit::chaos::Run;
use testkit::redis::Redis;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::faults::Faults;

const API_FAULT_RATE: f64 = 0.03;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Stop once the gateways have answered this many.
    #[arg(long, default_value_t = 100_000)]
    renames: u32,
    /// Renames a second.
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// Print the history of each session that met a limit.
    #[arg(long)]
    explain: bool,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Options {
        seed,
        renames,
        rate,
        explain,
        ..
    } = Options::parse();
    rlimit::increase_nofile_limit(65_536).expect("a limit on open files");
    let planned = Duration::from_secs(renames.into()) / rate;
    println!("Seed {seed}: {renames} renames at {rate} a second, about {planned:.0?}.");

    let (run, api) = Run::start(seed, API_FAULT_RATE);
    let redis = Redis::start().await;
    let binary = env!("CARGO_BIN_EXE_nameguard");
    let mut gateways = run.start_gateways(binary, &api, &redis.url()).await;

    let stop = CancellationToken::new();
    let enough = async {
        let answered = async {
            while run.answered() < renames.into() {
                sleep(Duration::from_millis(100)).await;
            }
        };
        timeout(2 * planned + testkit::PATIENCE, answered)
            .await
            .expect("gateways that answer");
        stop.cancel();
    };
    let faults = Faults::new(&run, seed, &stop);
    let ((), memory, ()) = tokio::join!(
        run.load(rate, enough),
        faults.on_gateways(&mut gateways),
        faults.on_redis(&redis)
    );

    let report = run.take_report();
    if explain {
        println!("{}", report.limits.join("\n"));
    }
    report::print(&report, &faults.counts());
    let is_flat = report::memory_is_flat(&memory);
    if report.violations.is_empty() && is_flat {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
