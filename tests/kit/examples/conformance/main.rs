//! Holds the stand-in to exchanges that were captured from the real API, one a line.
//!
//! ```text
//! cargo run -p testkit --example conformance -- captures.jsonl
//! ```

mod capture;
mod essence;
mod stage;

use std::process::ExitCode;
use std::{env, fs};

use capture::Capture;
use essence::Essence;
use stage::Stage;

/// Exchanges that are not replayed, by the start of their label.
const LEFT_OUT: [(&str, &str); 4] = [
    ("a name/body 10k", "the file cuts its bodies short"),
    (
        "b path %2Fapi",
        "not a request target, so no server routes it",
    ),
    ("d streams/query", "the gateway never calls this route"),
    (
        "f row hard-deleted under",
        "a race in the database; tests ask for its 500 as a fault",
    ),
];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, tower::BoxError> {
    let path = env::args().nth(1).ok_or("usage: conformance CAPTURES")?;
    let lines = fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
    let mut stage = Stage::new();
    let (mut real, mut ours) = (Essence::default(), Essence::default());
    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    for line in lines.lines() {
        let capture: Capture = serde_json::from_str(line)?;
        let label = &capture.label;
        if let Some((_, why)) = LEFT_OUT.iter().find(|(start, _)| label.starts_with(start)) {
            println!("left out: {label}: {why}");
            skipped += 1;
            continue;
        }
        let expected = real.of(&capture.reply()?);
        let actual = ours.of(&stage.replay(&capture).await?);
        if expected == actual {
            passed += 1;
        } else {
            println!("FAILED: {label}\n  the API:      {expected}\n  the stand-in: {actual}");
            failed += 1;
        }
    }
    println!("conformance: {passed} passed, {failed} failed, {skipped} skipped");
    Ok(ExitCode::from(u8::from(failed > 0 || passed == 0)))
}
