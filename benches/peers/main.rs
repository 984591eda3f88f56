//! Runs nameguard beside nginx, nginx with Lua, HAProxy and Traefik. `docs/performance.md` has the
//! method and the figures.

mod bench;
mod chart;
mod load;
mod machine;
mod parts;
mod peer;
mod process;
mod report;

use std::path::{self, PathBuf};
use std::time::Duration;

use clap::{Parser, ValueEnum};

use crate::bench::Bench;
use crate::parts::Part;
use crate::report::Report;

#[derive(Parser)]
struct Options {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// How many times each figure is measured
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How long each measurement lasts
    #[arg(long, default_value_t = 1)]
    seconds: u64,
    /// Measure another build of nameguard
    #[arg(long, default_value = env!("CARGO_BIN_EXE_nameguard"), hide_default_value = true)]
    binary: PathBuf,
    /// Put the tables into docs/performance.md and, after a full run, redraw its chart
    #[arg(long)]
    update_docs: bool,
    /// Passed by `cargo bench`, and not by `cargo test`
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let options = Options::parse();
    if !options.bench {
        return;
    }
    let is_full_run = options.parts.is_empty();
    let parts = if is_full_run {
        Part::value_variants()
    } else {
        &options.parts
    };

    let mut report = Report::default();
    let binary = path::absolute(&options.binary).unwrap();
    let bench = Bench::start(binary, options.rounds, Duration::from_secs(options.seconds)).await;
    for part in parts {
        part.run(&bench, &mut report).await;
    }
    if options.update_docs {
        report.update_page();
        if is_full_run {
            report.update_chart();
        }
    }
}
