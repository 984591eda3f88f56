//! The listener and its workers.

use std::process::Command;

use crate::rig::Rig;

/// Each worker has its own pool, so a connection to the API shows which worker took a caller.
#[tokio::test]
async fn callers_are_spread_over_all_the_workers() {
    let rig = Rig::start_with("http://127.0.0.1", &["--workers", "4"], &[]).await;
    let mut open = Vec::new();
    for _ in 0..4 {
        let (mut caller, mut api) = rig.pending_get().await;
        api.answer("ok").await;
        caller.message().await;
        open.push((caller, api));
    }
    assert_eq!(open[0].1.rest().await, "");
}

#[tokio::test]
async fn a_second_gateway_on_the_same_port_is_an_error() {
    let rig = Rig::start().await;
    let (taken, data) = (rig.gateway.addr.to_string(), tempfile::tempdir().unwrap());
    let second = Command::new(env!("CARGO_BIN_EXE_nameguard"))
        .args(["serve", "--upstream", "http://127.0.0.1:1"])
        .args(["--listen", &taken, "--admin-listen", "127.0.0.1:0"])
        .arg("--data-dir")
        .arg(data.path())
        .output()
        .unwrap();
    let message = String::from_utf8(second.stderr).unwrap();
    assert!(!second.status.success());
    assert!(
        message.contains(&taken) && message.contains("in use"),
        "{message}"
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn out_of_file_descriptors_the_admin_port_answers_and_the_gateway_recovers() {
    let rig = Rig::start().await;
    let pid = rig.gateway.pid().cast_signed();
    rlimit::prlimit(pid, rlimit::Resource::NOFILE, Some((48, 48)), None).unwrap();
    let mut crowd = Vec::new();
    for _ in 0..48 {
        crowd.push(rig.dial().await);
    }
    rig.gateway.event("could not accept a connection").await;
    // More often than there are descriptors in reserve.
    for _ in 0..30 {
        let health = testkit::client::get(rig.gateway.admin, "/healthz").await;
        assert_eq!(health.status, 200);
    }
    drop(crowd);

    let (mut caller, mut api) = rig.pending_get().await;
    api.answer("ok").await;
    assert_eq!(caller.message().await.1, "ok");
}
