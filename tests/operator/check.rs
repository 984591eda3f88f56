use axum::Router;
use axum::body::to_bytes;
use axum::extract::Request;
use axum::routing::{get, put};
use http_body_util::Full;
use testkit::redis::{Cluster, PASSWORD, Redis, USER};
use testkit::standin::StandIn;
use testkit::{Caller, Gateway, client};
use tokio::net::TcpListener;

use crate::support::{BINARY, Ran, Stack, nameguard, run};

/// Checks a store, with nothing wrong elsewhere.
async fn check_store(flag: &str, store: &str) -> Ran {
    let api = StandIn::legacy().serve();
    run(&mut nameguard(&[
        "check",
        "--upstream",
        &api.url(),
        flag,
        store,
    ]))
    .await
}

/// Returns its URL.
async fn serve(app: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

#[tokio::test]
async fn a_sound_set_up_passes_and_is_left_as_it_was() {
    let redis = Redis::start().await;
    let stack = Stack::on_redis(redis.url()).await;
    let (api, gateway) = (stack.server.url(), stack.gateway.url());
    let ran = stack
        .run(&["check", "--upstream", &api, "--public-url", &gateway])
        .await;
    ran.exits(0).says("cross a nameguard").omits("warn");
    assert_eq!(redis.query::<u64>(&["DBSIZE"]).await, 0);
    assert_eq!(stack.api.row("nameguard-check").map(|row| row.id), None);
}

#[tokio::test]
async fn the_mode_is_the_live_gateways_and_not_the_commands() {
    let api = StandIn::legacy().serve();
    let folder = tempfile::tempdir().unwrap();
    let (upstream, data) = (api.url(), folder.path().to_str().unwrap());
    let settings = |mode| ["--upstream", &upstream, "--data-dir", data, "--mode", mode];
    for (live, own) in [("observe", "enforce"), ("enforce", "observe")] {
        let gateway = Gateway::start(BINARY, settings(live)).await;
        let mut check = nameguard(&["check", "--public-url", &gateway.url()]);
        let ran = run(check.args(settings(own))).await.exits(0);
        let (said, unsaid) = match live {
            "observe" => ("whose mode is observe", "set to enforce"),
            _ => ("that enforces", "observe"),
        };
        ran.says(said).omits(unsaid);
    }
}

#[tokio::test]
async fn its_probe_is_no_verdict_in_either_mode() {
    for stack in [Stack::observing().await, Stack::embedded().await] {
        let public = stack.gateway.url();
        let ran = stack.run(&["check", "--public-url", &public]).await;
        ran.exits(0).says("cross a nameguard");

        // The log keeps its order, so a line for the probe would come before this rename's.
        stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
        assert_eq!(stack.gateway.event("verdict").await["session"], "s1");
        let verdicts = stack.gateway.metric("nameguard_verdicts_total", &[]);
        assert_eq!(verdicts.await, 1.0);
    }
}

#[tokio::test]
async fn a_public_url_may_have_a_path() {
    let stack = Stack::embedded().await;
    let gateway = stack.gateway.addr;
    let front = async move |request: Request| {
        let (head, body) = request.into_parts();
        let body = Full::new(to_bytes(body, usize::MAX).await.unwrap());
        let reply = client::send(gateway, Request::from_parts(head, body)).await;
        (reply.headers, reply.body)
    };
    let app = Router::new().route("/agenta/api/sessions/streams/header", put(front));
    let site = serve(app).await;

    for path in ["/agenta", "/agenta/", "/agenta/api/"] {
        let public = format!("{site}{path}");
        let ran = stack.run(&["check", "--public-url", &public]).await;
        ran.exits(0)
            .says(&format!("{site}/agenta cross a nameguard that enforces"));
    }
    let ran = stack.run(&["check", "--public-url", &site]).await;
    ran.exits(1).says("404");
}

#[tokio::test]
async fn a_route_round_the_gateway_fails() {
    let stack = Stack::embedded().await;
    let api = stack.server.url();
    let ran = stack
        .run(&[
            "check",
            "--upstream",
            &api,
            "--public-url",
            &format!("{api}/api"),
        ])
        .await;
    ran.exits(1)
        .says("takes writes")
        .says("reach the API unguarded");
}

#[tokio::test]
async fn an_upstream_that_is_not_the_api_fails() {
    let stack = Stack::embedded().await;
    let app = Router::new().route("/api/health", get(async || r#"{"status":"ok"}"#));
    let other = serve(app).await;

    for (upstream, cause) in [
        (other.as_str(), "is not Agenta's API"),
        (&stack.gateway.url(), "leads to a nameguard"),
        ("http://127.0.0.1:1", "Connection refused"),
    ] {
        stack
            .run(&["check", "--upstream", upstream])
            .await
            .exits(1)
            .says(cause);
    }
}

#[tokio::test]
async fn every_fault_in_the_settings_is_listed() {
    let ran = run(&mut nameguard(&[
        "check",
        "--listen=0.0.0.0:8701",
        "--mode=observe",
    ]))
    .await;
    ran.exits(1)
        .says("no upstream")
        .says("no store")
        .says("share port 8701")
        .says("mode is observe");
}

#[tokio::test]
async fn a_forgetful_redis_is_named_and_does_not_fail() {
    let redis =
        Redis::start_with(&["--appendonly", "no", "--maxmemory-policy", "volatile-lru"]).await;
    check_store("--redis", &redis.url())
        .await
        .exits(0)
        .says("no persistence")
        .says("volatile-lru");
}

#[tokio::test]
async fn a_redis_that_takes_no_writes_fails() {
    let redis = Redis::start().await;
    redis.set_full(true).await;
    check_store("--redis", &redis.url())
        .await
        .exits(1)
        .says("takes no writes")
        .says("maxmemory");
    redis.set_full(false).await;
    redis.set_read_only(true).await;
    check_store("--redis", &redis.url())
        .await
        .exits(1)
        .says("is a replica");
    redis.freeze();
    check_store("--redis", &redis.url())
        .await
        .exits(1)
        .says("cannot use");
}

#[tokio::test]
async fn a_password_is_never_printed_whether_right_or_wrong() {
    let redis = Redis::start_secured().await;
    check_store("--redis", &redis.url())
        .await
        .exits(0)
        .omits(PASSWORD);
    let wrong = redis.url().replace(PASSWORD, "hunter2");
    check_store("--redis", &wrong)
        .await
        .exits(1)
        .says("password")
        .omits("hunter2");
}

#[tokio::test]
async fn each_primary_of_a_cluster_is_examined() {
    let cluster = Cluster::start().await;
    let [odd, _] = &cluster.shards[1];
    odd.run(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"])
        .await;
    let warning = format!("{} has the eviction policy allkeys-lru", odd.port());
    check_store("--redis", &cluster.url())
        .await
        .exits(0)
        .says(&warning);
    check_store("--redis", &odd.url())
        .await
        .exits(1)
        .says("redis+cluster://");
}

#[tokio::test]
async fn a_data_dir_is_tried_and_not_created() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_str().unwrap();
    check_store("--data-dir", &format!("{path}/new/store"))
        .await
        .exits(0)
        .says("no store yet");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    std::fs::write(folder.path().join("file"), "").unwrap();
    check_store("--data-dir", &format!("{path}/file/store"))
        .await
        .exits(1)
        .says("Not a directory");
}

#[tokio::test]
async fn settings_that_the_acl_hides_are_a_warning() {
    let redis = Redis::start_secured().await;
    let ran = check_store("--redis", &redis.url()).await.exits(0);
    ran.says("does not let this user see whether it has persistence");
    redis.run(&["ACL", "SETUSER", USER, "+info"]).await;
    let ran = check_store("--redis", &redis.url()).await.exits(0);
    ran.says("keeps an append-only file").says("evicts nothing");
}

#[tokio::test]
async fn a_certificate_that_is_turned_down_is_named_with_its_remedy() {
    let redis = Redis::start_self_signed(true).await;
    let ran = check_store("--redis", &redis.url()).await.exits(1);
    ran.says("ca.pem")
        .says("CA:FALSE")
        .omits("CaUsedAsEndEntity");
}
