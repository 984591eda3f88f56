//! A session's first renames as legacy clients send them: unmarked, and each with a credential that
//! the gateway has not seen. The API's own time then outweighs the gateway's, so calls are the cost.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use testkit::standin::On;
use testkit::{Caller, record};

use super::renames::unique_id;
use crate::bench::Bench;
use crate::load::{Callers, Work};
use crate::peer::Peer;
use crate::report::Report;

const SESSIONS: usize = 50;
const API_TIME: Duration = Duration::from_millis(5);
/// The gateway's calls after an answer are counted until it has made none for this long.
const QUIET: Duration = Duration::from_secs(2);

const FIRST_MESSAGE: &str = "Help me plan the third quarter";

/// In the order in which each session gets them.
const STEPS: [(&str, Caller, &str); 4] = [
    (
        "A browser's first auto-title",
        Caller::LEGACY_BROWSER,
        FIRST_MESSAGE,
    ),
    (
        "An agent's rename",
        Caller::LEGACY_AGENT,
        "Planning the third quarter",
    ),
    (
        "A person's rename in a browser",
        Caller::LEGACY_BROWSER,
        "Q3 plan",
    ),
    (
        "Their second rename",
        Caller::LEGACY_BROWSER,
        "Q3 plan, final",
    ),
];

pub(super) async fn cost(bench: &Bench, report: &mut Report) {
    let gateway = Peer::Nameguard.start(bench).await;
    let mut through = Callers::http1(gateway.addr, 1).await;
    let mut direct = Callers::http1(bench.server.addr, 1).await;
    let sessions = [(); SESSIONS].map(|()| unique_id());
    for session in &sessions {
        let message = record::user_message(FIRST_MESSAGE);
        bench.api.ingest(session, [message]);
    }
    let calls = Calls::default();
    let counted = calls.clone();
    let _slow = bench.api.every(On::any(), move |held| {
        counted.add(held.call().session().unwrap_or_default());
        held.release_after(API_TIME);
    });

    let mut rows = Vec::new();
    for (what, caller, name) in STEPS {
        let (mut added, mut before_answer) = (Vec::new(), 0);
        for session in &sessions {
            let with = time(&mut through, caller, session.clone(), name).await;
            before_answer += calls.take(session);
            added.push(with - time(&mut direct, caller, unique_id(), name).await);
        }
        let mut afterwards = 0;
        loop {
            tokio::time::sleep(QUIET).await;
            match sessions.iter().map(|session| calls.take(session)).sum() {
                0 => break,
                more @ 1_usize.. => afterwards += more,
            }
        }
        for session in &sessions {
            assert_eq!(bench.api.name(session).as_deref(), Some(name));
        }
        let added = added.select_nth_unstable_by(SESSIONS / 2, f64::total_cmp).1;
        let [before_answer, afterwards] =
            [before_answer, afterwards].map(|count| count as f64 / SESSIONS as f64);
        rows.push(format!(
            "{what} | {before_answer:.2} | {afterwards:.2} | {added:.1} ms"
        ));
    }
    let header = "Request | API calls before the answer | API calls after it | Added to the median";
    report.table("real-callers", header, rows);
}

/// In milliseconds.
async fn time(over: &mut Callers, caller: Caller, session: String, name: &'static str) -> f64 {
    let caller = caller.refreshed(fastrand::u64(1..));
    let work = Work {
        request: Box::new(move |_, _| caller.rename(&session, name)),
        status: 200,
        min_length: 100,
    };
    over.run_each(1, &work).await.percentile(50) / 1e3
}

/// The API's calls, by session.
#[derive(Clone, Default)]
struct Calls(Arc<Mutex<HashMap<String, usize>>>);

impl Calls {
    fn add(&self, session: String) {
        *self.0.lock().unwrap().entry(session).or_default() += 1;
    }

    fn take(&self, session: &str) -> usize {
        self.0.lock().unwrap().remove(session).unwrap_or(0)
    }
}
