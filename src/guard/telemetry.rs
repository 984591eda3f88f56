//! The guard's metrics, which go to whatever recorder the `metrics` crate has been given.

use std::time::Duration;

use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};

const VERDICTS: &str = "nameguard_verdicts_total";
const WRITE_SECONDS: &str = "nameguard_write_duration_seconds";
const LEASE_WAIT_SECONDS: &str = "nameguard_lease_wait_seconds";

pub(super) const TAKEOVERS: &str = "nameguard_lease_takeovers_total";
pub(super) const DOUBTS: &str = "nameguard_doubts_total";
pub(super) const UNDOS: &str = "nameguard_undos_total";
pub(super) const UNDO_FAILURES: &str = "nameguard_undo_failures_total";
pub(super) const UNSEEN: &str = "nameguard_unseen_changes_total";
pub(super) const NO_TRANSCRIPT: &str = "nameguard_unreadable_transcripts_total";
pub(super) const STORE_ERRORS: &str = "nameguard_store_errors_total";
pub(super) const DROPPED: &str = "nameguard_dropped_repairs_total";

pub(super) const OUTAGE_QUEUE: &str = "nameguard_outage_queue";
pub(super) const WATCHERS: &str = "nameguard_watchers";

/// Gives the metrics their help text and starts them at zero. Call it once the recorder is set.
pub fn describe() {
    describe_counter!(VERDICTS, "Header writes by verdict, source and code.");
    describe_histogram!(
        WRITE_SECONDS,
        "Time from a rename's body to its verdict, the API's time included."
    );
    describe_histogram!(
        LEASE_WAIT_SECONDS,
        "Waits for a session's lease that another write held."
    );
    for (name, help) in [
        (
            TAKEOVERS,
            "Leases taken from a holder that had not released them.",
        ),
        (
            DOUBTS,
            "Writes that were left without an answer or a commit, and may land at any time.",
        ),
        (UNDOS, "Names put back after a write landed late."),
        (
            UNDO_FAILURES,
            "Attempts to put a name back that the API did not confirm.",
        ),
        (
            UNSEEN,
            "Recorded names replaced by a write that the gateway never saw: the sign of a bypass.",
        ),
        (
            NO_TRANSCRIPT,
            "Names that stayed unproven because no user message could be read.",
        ),
        (STORE_ERRORS, "Calls to the store that failed or timed out."),
        (DROPPED, "Repairs given up because the queue was full."),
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
            "Sessions that are being watched or repaired in the background.",
        ),
    ] {
        describe_gauge!(name, help);
        gauge!(name).increment(0);
    }
}

pub(super) fn count(name: &'static str) {
    counter!(name).increment(1);
}

pub(super) fn verdict(verdict: &'static str, source: &'static str, code: &'static str) {
    counter!(VERDICTS, "verdict" => verdict, "source" => source, "code" => code).increment(1);
}

pub(super) fn write_took(time: Duration) {
    histogram!(WRITE_SECONDS).record(time);
}

pub(super) fn lease_took(time: Duration) {
    histogram!(LEASE_WAIT_SECONDS).record(time);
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
