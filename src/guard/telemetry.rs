//! The guard's metrics, which go to whatever recorder the `metrics` crate has been given.

use std::time::Duration;

use metrics::{
    Counter, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram,
};

use crate::agenta::REFUSAL_CODES;

type Label = &'static str;

const VERDICTS: &str = "nameguard_verdicts_total";
const WRITE_SECONDS: &str = "nameguard_write_duration_seconds";
const LOCK_WAIT_SECONDS: &str = "nameguard_lease_wait_seconds";

pub(super) const TAKEOVERS: &str = "nameguard_lease_takeovers_total";
pub(super) const UNANSWERED: &str = "nameguard_doubts_total";
pub(super) const PUT_BACKS: &str = "nameguard_undos_total";
pub(super) const PUT_BACK_FAILURES: &str = "nameguard_undo_failures_total";
pub(super) const BYPASSED: &str = "nameguard_unseen_changes_total";
pub(super) const NO_TRANSCRIPT: &str = "nameguard_unreadable_transcripts_total";
pub(super) const STORE_ERRORS: &str = "nameguard_store_errors_total";
pub(super) const DROPPED: &str = "nameguard_dropped_repairs_total";

pub(super) const OUTAGE_QUEUE: &str = "nameguard_outage_queue";
pub(super) const WATCHERS: &str = "nameguard_watchers";

/// Every `reason` that a refusal can have.
pub(super) const REFUSAL_REASONS: [&str; 5] = [
    "not-asked",
    "agenta-refused",
    "named-by-person",
    "replaced",
    "unproven",
];

/// Gives the metrics their help text and starts them at zero. Call it once the recorder is set.
pub fn describe() {
    describe_counter!(
        VERDICTS,
        "Header writes by verdict, source, code and the reason for a refusal."
    );
    describe_histogram!(
        WRITE_SECONDS,
        "Time from a rename's body to its verdict, the API's time included."
    );
    describe_histogram!(
        LOCK_WAIT_SECONDS,
        "Waits for a session's lock that another write held."
    );
    let _ = (histogram!(WRITE_SECONDS), histogram!(LOCK_WAIT_SECONDS));
    start_verdicts();
    for (name, help) in [
        (
            TAKEOVERS,
            "Locks taken from a holder that had not released them.",
        ),
        (
            UNANSWERED,
            "Writes that were left without an answer, and may land at any time.",
        ),
        (PUT_BACKS, "Names put back after a write landed late."),
        (
            PUT_BACK_FAILURES,
            "Attempts to put a name back that the API did not confirm.",
        ),
        (
            BYPASSED,
            "Names changed by a write that bypassed the gateway.",
        ),
        (
            NO_TRANSCRIPT,
            "Names that stayed unproven because the transcript gave no verdict.",
        ),
        (STORE_ERRORS, "Calls to the store that failed or timed out."),
        (
            DROPPED,
            "Sessions that could not be watched for lack of room.",
        ),
    ] {
        describe_counter!(name, help);
        counter!(name).increment(0);
    }
    for (name, help) in [
        (
            OUTAGE_QUEUE,
            "Sessions with a write that is waiting to be recorded.",
        ),
        (
            WATCHERS,
            "Sessions that are being watched for a late write.",
        ),
    ] {
        describe_gauge!(name, help);
        gauge!(name).increment(0);
    }
}

/// A series that first appears at 1 has no increase, so each process's first refusal would be lost.
fn start_verdicts() {
    const WRITERS: &[&str] = &["person", "automatic", "unproven"];
    const ANYONE: &[&str] = &["person", "automatic", "unproven", "none"];
    let unjudged = ["invalid_request", "body_too_large", "body_incomplete"];
    let api = ["api_failed", "api_timeout", "api_unreachable"];
    let gateway = [
        "store_unavailable",
        "session_busy",
        "transcript_unavailable",
        "misconfigured",
    ];
    let series: [(&[&str], &[&str], &[&str]); _] = [
        (&["applied", "unrecorded"], WRITERS, &["none"]),
        (&["forwarded", "unknown"], ANYONE, &["none"]),
        (&["rejected", "would-refuse"], &["none"], &unjudged),
        (&["unknown"], ANYONE, &api[..2]),
        (&["unknown"], &["automatic"], &["transcript_unavailable"]),
        (&["unavailable"], ANYONE, &api),
        (&["unavailable", "unknown"], ANYONE, &["overloaded"]),
        (&["unavailable"], WRITERS, &gateway),
    ];
    for (verdicts, sources, codes) in series {
        start(verdicts, sources, codes, &["none"]);
    }
    start(
        &["refused", "would-refuse"],
        &["automatic"],
        &REFUSAL_CODES,
        &REFUSAL_REASONS,
    );
}

/// Starts a series for each combination of these labels.
fn start(verdicts: &[Label], sources: &[Label], codes: &[Label], reasons: &[Label]) {
    for verdict in verdicts {
        for source in sources {
            for code in codes {
                for reason in reasons {
                    verdicts_of([verdict, source, code, reason]).increment(0);
                }
            }
        }
    }
}

pub(super) fn count(name: &'static str) {
    counter!(name).increment(1);
}

pub(super) fn verdicts_of([verdict, source, code, reason]: [Label; 4]) -> Counter {
    counter!(VERDICTS, "verdict" => verdict, "source" => source, "code" => code, "reason" => reason)
}

pub(super) fn write_took(time: Duration) {
    histogram!(WRITE_SECONDS).record(time);
}

pub(super) fn lock_took(time: Duration) {
    histogram!(LOCK_WAIT_SECONDS).record(time);
}

/// Holds a gauge one higher for as long as it lives.
pub(super) struct Raised(metrics::Gauge);

impl Raised {
    pub(super) fn new(name: &'static str) -> Self {
        let gauge = gauge!(name);
        gauge.increment(1);
        Self(gauge)
    }
}

impl Drop for Raised {
    fn drop(&mut self) {
        self.0.decrement(1);
    }
}
