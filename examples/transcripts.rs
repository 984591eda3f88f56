//! Holds the guard to transcripts that were recorded from the real runner, one a line.
//!
//! ```text
//! cargo run --example transcripts -- transcripts.jsonl
//! ```
//!
//! Each line has a session's `records`, the `name` in its row, and who that was `chosen_by`. An agent
//! then renames the session, and must be refused exactly when a person chose the name.

use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use nameguard::NameGuardLayer;
use nameguard::store::Embedded;
use serde::Deserialize;
use serde_json::Value;
use testkit::Caller;
use testkit::session::Session;
use testkit::standin::StandIn;
use tower::Layer;

#[derive(Deserialize)]
struct Case {
    case: String,
    harness: String,
    name: String,
    chosen_by: Chooser,
    records: Vec<Value>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Chooser {
    Person,
    Automatic,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let path = env::args().nth(1).context("usage: transcripts FILE")?;
    let lines = fs::read_to_string(&path).with_context(|| path.clone())?;
    let data_dir = tempfile::tempdir()?;
    let guard = NameGuardLayer::new(Arc::new(Embedded::open(data_dir.path())?));
    let api = StandIn::legacy();

    let (mut passed, mut failed) = (0, 0);
    for (line, number) in lines.lines().zip(1..) {
        let case: Case = serde_json::from_str(line).with_context(|| format!("line {number}"))?;
        let session = Session::behind(guard.layer(api.clone()), &api, number);
        session.ingest(case.records);
        api.write_around(&session.id, &case.name);

        let reply = session
            .try_rename(Caller::LEGACY_AGENT, "Another name")
            .await;
        let expected = if case.chosen_by == Chooser::Person {
            409
        } else {
            200
        };
        if reply.status == expected {
            passed += 1;
        } else {
            println!("FAILED: {} ({}): {reply:?}", case.case, case.harness);
            failed += 1;
        }
    }
    guard.drain().await;
    println!("transcripts: {passed} passed, {failed} failed");
    ensure!(
        failed == 0 && passed > 0,
        "the guard misjudged a name, or the file is empty"
    );
    Ok(())
}
