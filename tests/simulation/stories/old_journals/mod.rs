//! Journals that the binary of 0.2.0 wrote, in `enforce` mode, in `observe` mode and in each in turn.
//!
//! `0.2.0.jsonl.gz` has a line for each seeded history: its steps, the stored bytes, the row, the
//! transcript, and what a fresh 0.2.0 gateway then did with a stale rename. It was made with
//!
//! ```text
//! cargo run -p testkit --example journals -- nameguard-0.2.0 0.2.0.jsonl.gz
//! ```

use std::io::{BufRead, BufReader};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;
use testkit::Caller;
use testkit::standin::{Project, Row};

use super::rig::{A_LONG_WHILE, Rig, wait};
use crate::paused;

const STALE: &str = "A stale name";

#[derive(Deserialize)]
struct Recorded {
    session: String,
    project: u32,
    steps: Vec<String>,
    /// In Base64.
    stored: String,
    /// Its id and name, unless the session is deleted.
    row: Option<(String, Option<String>)>,
    transcript: Vec<Value>,
    /// By the store's clock.
    probed_at_ms: u64,
    #[serde(flatten)]
    then: Handling,
}

/// What became of the stale rename.
#[derive(Debug, Deserialize)]
struct Handling {
    status: u16,
    /// The names that the gateway sent of its own accord.
    put_back: Vec<String>,
    final_name: String,
}

impl Recorded {
    fn all() -> impl Iterator<Item = Self> {
        let lines = BufReader::new(GzDecoder::new(&include_bytes!("0.2.0.jsonl.gz")[..])).lines();
        lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap())
    }

    async fn replay(&self) -> Handling {
        let (rig, _) = Rig::start();
        let project = Project(self.project);
        let s = rig.gateway.session(&self.session).of(project);
        let now = SystemTime::UNIX_EPOCH + Duration::from_millis(self.probed_at_ms);
        *rig.store.memory.epoch.lock().unwrap() = now;
        let stored = (STANDARD.decode(&self.stored).unwrap().into(), None);
        rig.store.memory.data().insert(s.id.clone(), stored);
        if let Some((id, name)) = self.row.clone() {
            let row = Row::default();
            s.api.plant(&s.id, Row { id, name, ..row });
        }
        s.ingest(self.transcript.clone());

        let reply = s.try_rename(Caller::AGENT.of(project), STALE).await;
        wait(A_LONG_WHILE).await;
        let mut put_back = s.names_sent();
        put_back.retain(|name| name != STALE);
        Handling {
            status: reply.status,
            put_back,
            final_name: s.name(),
        }
    }
}

/// Each history, with what this release does in it.
static REPLAYED: LazyLock<Vec<(Recorded, Handling)>> = LazyLock::new(|| {
    let replay = |recorded: Recorded| {
        let now = paused(recorded.replay());
        (recorded, now)
    };
    Recorded::all().map(replay).collect()
});

/// Holds this release to what 0.2.0 did, in every history, and lists each in which it falls short.
fn assert_in_every_history(holds: impl Fn(&Recorded, &Handling) -> bool) {
    let failure = |(recorded, now): &(Recorded, Handling)| {
        let then = &recorded.then;
        let (session, steps) = (&recorded.session, recorded.steps.join("\n  "));
        (!holds(recorded, now))
            .then(|| format!("{session}\n  {steps}\n0.2.0: {then:?}\nnow: {now:?}"))
    };
    let failures: Vec<_> = REPLAYED.iter().filter_map(failure).collect();
    let count = failures.len();
    assert!(count == 0, "{}\n\n{count} histories", failures.join("\n\n"));
}

#[test]
fn no_name_is_put_back_that_0_2_0_would_not_have_put_back() {
    assert_in_every_history(|recorded, now| {
        now.put_back
            .iter()
            .all(|it| recorded.then.put_back.contains(it))
    });
}

#[test]
fn a_name_that_0_2_0_protected_is_still_protected() {
    // In these, 0.2.0 put back an agent's name that had replaced a person's. Only a guess
    // could say that the person wanted that name, so this release leaves the row as it is.
    let guesses =
        [14, 62, 178, 310, 375, 376, 394, 409, 423, 454, 478].map(|n| format!("history-{n}"));
    assert_in_every_history(|Recorded { session, then, .. }, now| match then.status {
        409 if guesses.contains(session) => now.status == 409 && now.put_back.is_empty(),
        409 => now.status == 409 && now.final_name == then.final_name,
        _ => [200, 409].contains(&now.status),
    });
}

#[test]
fn the_histories_end_in_renames_in_refusals_and_in_put_backs() {
    let count = |picks: fn(&Handling) -> bool| Recorded::all().filter(|it| picks(&it.then)).count();
    assert!(count(|then| then.status == 200) >= 50);
    assert!(count(|then| then.status == 409) >= 200);
    assert!(count(|then| !then.put_back.is_empty()) >= 20);
}
