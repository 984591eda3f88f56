use std::collections::BTreeSet;

use testkit::Caller;
use testkit::standin::On;
use tokio::process::Command;

use crate::support::{Stack, feed, run};

fn promtool(args: &[&str]) -> Command {
    let mut command = Command::new("promtool");
    command.args(args).current_dir(env!("CARGO_MANIFEST_DIR"));
    command
}

fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|character: char| !character.is_ascii_lowercase() && character != '_');
    let names = words.filter(|word| word.starts_with("nameguard_"));
    let family = |name| {
        ["_bucket", "_sum", "_count"]
            .into_iter()
            .fold(name, str::trim_end_matches)
    };
    names.map(family).collect()
}

#[tokio::test]
async fn the_alerts_are_valid_and_fire_when_they_should() {
    // It names the alerts' file, which is checked with it.
    run(&mut promtool(&[
        "check",
        "config",
        "config/prometheus/scrape.yml",
    ]))
    .await
    .exits(0);
    run(&mut promtool(&[
        "test",
        "rules",
        "tests/operator/alerts.test.yml",
    ]))
    .await
    .exits(0);
}

#[tokio::test]
async fn the_metrics_are_valid_and_are_those_of_the_manual_and_the_alerts() {
    let stack = Stack::embedded().await;
    // One write waits for another's lock, which every metric needs to have appeared.
    let hold = stack.api.hold(On::rename("Q3 plan"));
    let person = tokio::spawn(testkit::client::send(
        stack.gateway.addr,
        Caller::BROWSER.rename("parked", "Q3 plan"),
    ));
    let held = hold.arrived().await;
    stack.rename(Caller::BROWSER, "parked", "Q4 plan").await;
    held.release();
    person.await.unwrap();

    let metrics = stack.gateway.metrics().await;
    feed(&mut promtool(&["check", "metrics"]), &metrics)
        .await
        .exits(0);
    assert!(
        metrics.contains("nameguard_write_duration_seconds_bucket{le=\"0.001\"}"),
        "{metrics}"
    );
    assert!(
        !metrics.contains("parked") && !metrics.contains("plan"),
        "{metrics}"
    );

    let served = metric_names(&metrics);
    assert_eq!(served, metric_names(include_str!("../../docs/metrics.md")));
    assert!(served.is_superset(&metric_names(include_str!(
        "../../config/prometheus/alerts.yml"
    ))));
}
