//! Audits a project that the gateway has never seen, with default flags and an API that takes 5 ms
//! a call: `cargo bench --bench audit [-- --sessions N]`.
//!
//! People, agents and auto-titles have each named a third of its sessions. Memory is read from
//! Linux's `/proc`. It fails if a person who renames during an audit gets 429.

use std::process::Stdio;
use std::time::{Duration, Instant};

use clap::Parser;
use nix::time::{ClockId, clock_gettime};
use serde_json::Value;
use tempfile::TempDir;
use testkit::Caller;
use testkit::record::{self, Harness};
use testkit::redis::Redis;
use testkit::session::Session;
use testkit::standin::{Project, Role, Route, StandIn};
use tokio::process::Command;
use tokio::time::sleep;

const CALL_TIME: Duration = Duration::from_millis(5);
/// The EE edition's limit when self-hosted, and enough sessions to use it up twice.
const CALLS_A_MINUTE: u32 = 480;
const SESSIONS_UNDER_LIMIT: usize = 1_000;

#[derive(Parser)]
struct Options {
    /// A tenth as many are audited too, to show whether memory is flat.
    #[arg(long, default_value_t = 100_000)]
    sessions: usize,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let Options { sessions, .. } = Options::parse();
    println!(
        "| Store | Sessions | Run | Seconds | Pages | Other calls | Peak memory, MB | Stand-in busy |"
    );
    println!("|---|--:|---|--:|--:|--:|--:|--:|");
    for sessions in [sessions / 10, sessions] {
        with_no_limit(sessions).await;
    }
    under_a_limit(sessions.min(SESSIONS_UNDER_LIMIT)).await;
}

async fn with_no_limit(sessions: usize) {
    let api = project(sessions);
    let (server, _slow) = (api.serve(), api.take_time(CALL_TIME));
    let redis = Redis::start_with(&["--appendonly", "no"]).await;
    let (_folder, embedded) = embedded_store();
    let on_redis = format!("--redis={}", redis.url());
    for (store, flag) in [("Redis", on_redis), ("embedded", embedded)] {
        for run in ["first", "second"] {
            let (before, began, worked) = (calls(&api), Instant::now(), processor_time());
            let peak = audit(&server.url(), &flag, sessions).await;
            let (after, seconds) = (calls(&api), began.elapsed().as_secs_f64());
            let [pages, others] = [0, 1].map(|at| after[at] - before[at]);
            // The stand-in has this process's one thread, so near 100% it would be what is measured.
            let busy = 100.0 * (processor_time() - worked).as_secs_f64() / seconds;
            println!(
                "| {store} | {sessions} | {run} | {seconds:.1} | {pages} | {others} | {peak:.1} | {busy:.0}% |"
            );
        }
    }
}

async fn under_a_limit(sessions: usize) {
    let api = project(sessions);
    api.limit_rate(CALLS_A_MINUTE);
    let (server, _slow) = (api.serve(), api.take_time(CALL_TIME));
    let (_folder, store) = embedded_store();

    // The bucket is the organisation's, so a person in another project draws on it too.
    let s = Session::behind(api.clone(), &api, "busy");
    let (began, mut renames) = (Instant::now(), 0);
    let person = async {
        loop {
            let reply = s.try_rename(Caller::BROWSER.of(Project::B), "Mine").await;
            assert_eq!(reply.status, 200, "the audit used up a person's quota");
            renames += 1;
            sleep(Duration::from_secs(1)).await;
        }
    };
    let upstream = server.url();
    tokio::select! {
        _ = audit(&upstream, &store, sessions) => {}
        () = person => {}
    }
    let (seconds, calls) = (began.elapsed().as_secs(), calls(&api).iter().sum::<usize>());
    println!(
        "\nAt {CALLS_A_MINUTE} calls a minute, {sessions} sessions took {seconds} s and {calls} calls, \
         of which {} got 429. None of a person's {renames} renames meanwhile did.",
        api.throttled()
    );
}

/// An empty store, and the flag that names it.
fn embedded_store() -> (TempDir, String) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    drop(nameguard::store::Embedded::open(folder.path()).unwrap());
    let flag = format!("--data-dir={}", folder.path().display());
    (folder, flag)
}

/// How many pages the API has been asked for, and how many other calls it has had for an audit.
fn calls(api: &StandIn) -> [usize; 2] {
    let others = [Route::Read, Route::Transcript, Route::CurrentProject];
    [
        api.count(Route::List),
        others.map(|it| api.count(it)).iter().sum(),
    ]
}

fn processor_time() -> Duration {
    let time = clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID);
    time.unwrap().into()
}

fn project(sessions: usize) -> StandIn {
    let api = StandIn::legacy();
    api.stop_logging();
    for number in 0..sessions {
        let (session, message) = (format!("{number:036}"), format!("Plan launch {number}"));
        api.heartbeat(&session, &message);
        api.ingest(&session, [record::user_message(&message)]);
        match number % 3 {
            0 => api.write_around(&session, "Q3 plan"),
            1 => {
                api.write_around(&session, "Launch");
                api.ingest(&session, record::rename(Harness::Pi, "call", "Launch"));
            }
            _ => {}
        }
    }
    api
}

/// Checks the project's totals, and returns the most memory that the command had, in MB.
async fn audit(upstream: &str, store: &str, sessions: usize) -> f64 {
    let mut child = Command::new(env!("CARGO_BIN_EXE_nameguard"))
        .args(["audit", "--json", "--upstream", upstream, store])
        .env("AGENTA_API_KEY", Project::A.token(Role::Editor))
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let status = format!("/proc/{}/status", child.id().unwrap());
    let high_water_mark = || {
        let status = std::fs::read_to_string(&status).ok()?;
        let kib = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
        Some(kib.parse::<f64>().ok()? * 1024.0 / 1e6)
    };
    let mut peak = f64::NAN;
    while child.try_wait().unwrap().is_none() {
        peak = high_water_mark().unwrap_or(peak);
        sleep(Duration::from_millis(20)).await;
    }
    let output = child.wait_with_output().await.unwrap();
    assert!(output.status.success());
    let totals: Value = serde_json::from_slice(&output.stdout).unwrap();
    let named_by_people = sessions.div_ceil(3);
    assert_eq!(totals["person"], named_by_people, "{totals}");
    assert_eq!(totals["automatic"], sessions - named_by_people, "{totals}");
    peak
}
