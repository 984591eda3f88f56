//! Collects this process's metrics.

use std::time::Duration;

use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusHandle};
use tokio::time::sleep;

/// In seconds: from a refusal on loopback, past a lock's term, to a caller's 504.
const BUCKETS: &[f64] = &[
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0,
];

/// Call it before anything registers a metric.
pub(crate) fn record_metrics() -> Result<PrometheusHandle, BuildError> {
    let metrics = PrometheusBuilder::new()
        .set_buckets(BUCKETS)?
        .install_recorder()?;
    tokio::spawn(fold_samples(metrics.clone()));
    Ok(metrics)
}

/// The exporter keeps each histogram sample until it is scraped or told to fold them.
async fn fold_samples(metrics: PrometheusHandle) {
    loop {
        sleep(Duration::from_secs(1)).await;
        metrics.run_upkeep();
    }
}
