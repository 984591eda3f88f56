//! Audits a project that the gateway has never seen, twice: `cargo bench --bench audit`.
//!
//! People, agents and auto-titles have each named a third of its sessions. Memory is read from
//! Linux's `/proc`.

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;
use testkit::record::{self, Harness};
use testkit::redis::Redis;
use testkit::standin::{Project, Role, Route, StandIn};
use tokio::process::Command;
use tokio::time::sleep;

const SIZES: [usize; 2] = [10_000, 100_000];

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("| Store | Sessions | Run | Seconds | Pages | Other calls | Peak memory, MB |");
    println!("|---|--:|---|--:|--:|--:|--:|");
    for sessions in SIZES {
        let api = project(sessions);
        let server = api.serve();
        let redis = Redis::start_with(&["--appendonly", "no"]).await;
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        drop(nameguard::store::Embedded::open(folder.path()).unwrap());
        for (store, flag) in [
            ("Redis", format!("--redis={}", redis.url())),
            (
                "embedded",
                format!("--data-dir={}", folder.path().display()),
            ),
        ] {
            for run in ["first", "second"] {
                let count =
                    || [Route::List, Route::Read, Route::Transcript].map(|it| api.count(it));
                let (before, began) = (count(), Instant::now());
                let (totals, peak) = audit(&server.url(), &flag).await;
                let (after, seconds) = (count(), began.elapsed().as_secs_f64());
                let [pages, reads, transcripts] = std::array::from_fn(|at| after[at] - before[at]);
                assert_eq!(totals["person"], sessions.div_ceil(3), "{totals}");
                assert_eq!(
                    totals["automatic"],
                    sessions - sessions.div_ceil(3),
                    "{totals}"
                );
                let calls = reads + transcripts;
                println!(
                    "| {store} | {sessions} | {run} | {seconds:.1} | {pages} | {calls} | {peak:.1} |"
                );
            }
        }
    }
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

/// Returns the project's totals, and the most memory that the command had, in MB.
async fn audit(upstream: &str, store: &str) -> (Value, f64) {
    let mut child = Command::new(env!("CARGO_BIN_EXE_nameguard"))
        .args([
            "audit",
            "--json",
            "--rate=1000000",
            "--upstream",
            upstream,
            store,
        ])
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
    (serde_json::from_slice(&output.stdout).unwrap(), peak)
}
