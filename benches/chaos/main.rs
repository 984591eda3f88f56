//! Renames through three gateways and a real Redis while all of them, and the API, keep failing.
//!
//! `cargo bench --bench chaos [-- --seed N --renames N --rate N --explain]`. It fails if a promise is broken
//! or memory grows. The seed fixes the faults and the load, but not how the processes interleave.
//!
//! Then one caller or project tries to use up what the others need. `--only storm` and `--only crowds`
//! run one half.

mod crowds;
mod faults;
mod report;

use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, ValueEnum};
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
    #[arg(long)]
    only: Option<Half>,
    /// How many times their usual size the crowds are.
    #[arg(long, default_value = "1,10", value_delimiter = ',')]
    scales: Vec<usize>,
    /// Another build of the gateway, such as an earlier release.
    #[arg(long, default_value = env!("CARGO_BIN_EXE_nameguard"))]
    binary: String,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Half {
    Storm,
    Crowds,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let options = Options::parse();
    rlimit::increase_nofile_limit(65_536).expect("a limit on open files");
    let mut holds = true;
    if options.only != Some(Half::Crowds) {
        holds &= storm(&options).await;
    }
    if options.only != Some(Half::Storm) {
        holds &= crowds::run(&options.binary, &options.scales).await;
    }
    ExitCode::from(u8::from(!holds))
}

/// Whether the promises held, in flat memory.
async fn storm(options: &Options) -> bool {
    let (seed, renames, rate) = (options.seed, options.renames, options.rate);
    let planned = Duration::from_secs(renames.into()) / rate;
    println!("Seed {seed}: {renames} renames at {rate} a second, about {planned:.0?}.");

    let (run, api) = Run::start(seed, API_FAULT_RATE);
    let redis = Redis::start().await;
    let mut gateways = run
        .start_gateways(&options.binary, &api, &redis.url())
        .await;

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
    if options.explain {
        println!("{}", report.limits.join("\n"));
    }
    report::print(&report, &faults.counts());
    let is_flat = report::memory_is_flat(&memory);
    report.violations.is_empty() && is_flat
}
