use axum::Router;
use axum::routing::get;
use http::StatusCode;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use testkit::standin::{On, StandIn};
use testkit::{Caller, Gateway, client};
use tokio::net::TcpListener;

use crate::support::{BINARY, Ran, Stack, nameguard, run};

async fn healthcheck(gateway: &Gateway) -> Ran {
    // As in the image, where the port is bound on every interface.
    let address = format!("0.0.0.0:{}", gateway.admin.port());
    run(nameguard(&["healthcheck"]).env("NAMEGUARD_ADMIN_LISTEN", address)).await
}

#[tokio::test]
async fn it_is_ready_without_the_api_or_the_store_and_logs_that_both_failed() {
    let absent = [
        "--upstream=http://127.0.0.1:1",
        "--redis=redis://127.0.0.1:1",
    ];
    let gateway = Gateway::start(BINARY, absent).await;
    for part in ["store", "API"] {
        let message = format!("the {part} failed its first call");
        let event = gateway.event(&message).await;
        assert!(event["cause"].to_string().contains("refused"), "{event}");
    }
    assert_eq!(
        gateway
            .send(Caller::AGENT.rename("s1", "Chat"))
            .await
            .status,
        502
    );
    for path in ["/healthz", "/readyz"] {
        assert_eq!(client::get(gateway.admin, path).await.status, 200);
    }
    healthcheck(&gateway).await.exits(0);
}

#[tokio::test]
async fn a_draining_gateway_is_alive_and_not_ready() {
    let api = StandIn::legacy();
    let (server, folder) = (api.serve(), tempfile::tempdir().unwrap());
    let data_dir = folder.path().to_str().unwrap();
    let args = [
        "--upstream",
        &server.url(),
        "--data-dir",
        data_dir,
        "--grace",
        "1m",
    ];
    let mut gateway = Gateway::start(BINARY, args).await;

    let hold = api.hold(On::rename("Q3 plan"));
    let rename = tokio::spawn(client::send(
        gateway.addr,
        Caller::BROWSER.rename("s1", "Q3 plan"),
    ));
    let held = hold.arrived().await;
    gateway.terminate();
    gateway.event("draining").await;

    assert_eq!(client::get(gateway.admin, "/healthz").await.status, 200);
    assert_eq!(client::get(gateway.admin, "/readyz").await.status, 503);
    healthcheck(&gateway).await.exits(1).says("not ready");

    held.release();
    assert_eq!(rename.await.unwrap().status, 200);
    assert!(gateway.exited().await.success());
    healthcheck(&gateway).await.exits(1).says("no answer");
}

#[tokio::test]
async fn it_serves_unready_through_the_shutdown_delay_which_a_second_signal_ends() {
    let (api, folder) = (StandIn::legacy().serve(), tempfile::tempdir().unwrap());
    let args = [
        format!("--upstream={}", api.url()),
        format!("--data-dir={}", folder.path().display()),
        "--shutdown-delay=1h".into(),
    ];
    let mut gateway = Gateway::start(BINARY, args).await;
    gateway.terminate();
    gateway.event("draining").await;

    assert_eq!(client::get(gateway.admin, "/readyz").await.status, 503);
    let rename = gateway.send(Caller::BROWSER.rename("s1", "Q3 plan")).await;
    assert_eq!(rename.verdict(), Some("applied"));

    gateway.terminate();
    assert!(gateway.exited().await.success());
}

#[tokio::test]
async fn sighup_is_logged_and_changes_nothing() {
    let stack = Stack::embedded().await;
    let gateway = &stack.gateway;
    kill(Pid::from_raw(gateway.pid().cast_signed()), Signal::SIGHUP).unwrap();
    gateway
        .event("ignored SIGHUP; restart the gateway to change its settings")
        .await;
    assert_eq!(client::get(gateway.admin, "/readyz").await.status, 200);
}

#[tokio::test]
async fn a_metric_gives_the_version_and_the_mode() {
    let absent = [
        "--upstream=http://127.0.0.1:1",
        "--redis=redis://127.0.0.1:1",
        "--mode=observe",
    ];
    let gateway = Gateway::start(BINARY, absent).await;
    let labels = [("version", env!("CARGO_PKG_VERSION")), ("mode", "observe")];
    assert_eq!(gateway.metric("nameguard_build_info", &labels).await, 1.0);
}

#[tokio::test]
async fn healthcheck_fails_for_a_gateway_that_is_ready_with_a_dead_store() {
    let damaged = (StatusCode::SERVICE_UNAVAILABLE, "the store is damaged\n");
    let admin = Router::new()
        .route("/readyz", get("ready\n"))
        .route("/healthz", get(damaged));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(axum::serve(listener, admin).into_future());
    let ran = run(&mut nameguard(&["healthcheck", "--admin-listen", &address])).await;
    ran.exits(1).says("the store is damaged");
}

#[tokio::test]
async fn each_port_serves_only_its_own_paths() {
    let stack = Stack::embedded().await;
    for path in ["/healthz", "/readyz", "/metrics"] {
        let direct = client::get(stack.server.addr, path).await;
        let through = client::get(stack.gateway.addr, path).await;
        assert_eq!((through.status, through.body), (direct.status, direct.body));
    }
    assert_eq!(
        client::get(stack.gateway.admin, "/api/health").await.status,
        404
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn it_raises_its_limit_on_open_files() {
    use std::fs;

    use tokio::process::Command;

    use crate::support::{FREE_PORTS, Serving};

    let folder = tempfile::tempdir().unwrap();
    let mut shell = Command::new("sh");
    shell
        .args([
            "-c",
            r#"ulimit -Sn 256 && exec "$@""#,
            "sh",
            BINARY,
            "serve",
        ])
        .args(FREE_PORTS);
    let mut gateway = Serving::start(
        shell
            .arg("--upstream=http://127.0.0.1:1")
            .current_dir(&folder),
    );
    assert!(gateway.line().await.contains("listening"));

    let limits =
        fs::read_to_string(format!("/proc/{}/limits", gateway.child.id().unwrap())).unwrap();
    let line = limits
        .lines()
        .find_map(|line| line.strip_prefix("Max open files"))
        .unwrap();
    let soft: u64 = line.split_whitespace().next().unwrap().parse().unwrap();
    assert!(soft > 256, "{line}");
}
