//! What is measured.

mod export;
mod latency;
mod layer;
mod pass_through;
mod real_callers;
mod renames;
mod set_ups;
mod streams;
mod transcripts;

use clap::ValueEnum;

use crate::bench::Bench;
use crate::machine;
use crate::peer::Peer;
use crate::report::Report;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Part {
    /// The hardware and the versions
    Machine,
    /// CPU and calls for each kind of rename
    Renames,
    /// Calls and added time for what people really send, against a slower API
    RealCallers,
    /// Many writers on one session
    Contention,
    /// CPU for a small and a large answer
    PassThrough,
    /// Memory for each idle event stream
    Streams,
    /// Time added to a request on one connection
    Latency,
    /// A rename that needs the transcript
    Transcripts,
    /// Two workers, h2c and a TLS upstream
    SetUps,
    /// The layer alone, inside an axum app
    Layer,
    /// `nameguard export`
    Export,
    /// Start-up time and idle memory
    StartUp,
}

impl Part {
    pub(crate) async fn run(self, bench: &Bench, report: &mut Report) {
        match self {
            Self::Machine => describe_machine(bench, report).await,
            Self::Renames => renames::cost(bench, report).await,
            Self::RealCallers => real_callers::cost(bench, report).await,
            Self::Contention => renames::contention(bench, report).await,
            Self::PassThrough => pass_through::cost(bench, report).await,
            Self::Streams => streams::memory(bench, report).await,
            Self::Latency => latency::added(bench, report).await,
            Self::Transcripts => transcripts::cost(bench, report).await,
            Self::SetUps => set_ups::cost(bench, report).await,
            Self::Layer => layer::cost(bench, report).await,
            Self::Export => export::cost(bench, report).await,
            Self::StartUp => set_ups::start_up(bench, report).await,
        }
    }
}

async fn describe_machine(bench: &Bench, report: &mut Report) {
    let Bench {
        rounds,
        duration,
        redis,
        ..
    } = bench;
    let (machine, peers) = (
        machine::describe(),
        Peer::PROXIES.map(|peer| peer.version(bench)).join(", "),
    );
    let redis = redis.info("server", "redis_version").await;
    let text = format!(
        "Measured on {machine}, with {peers} and Redis {redis}.\n\
         A figure is the median of {rounds} rounds, and a round of steady load lasts {duration:?}."
    );
    report.text("machine", text);
}
