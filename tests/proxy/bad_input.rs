//! Requests that never reach the API whole.

use std::time::Duration;

use crate::rig::{Rig, problem};

#[tokio::test]
async fn slow_headers_get_a_408_however_steadily_they_drip() {
    let rig = Rig::start().await;
    let (mut reused, mut api) = rig.pending_get().await;
    api.answer("ok").await;
    reused.message().await;
    let mut fresh = rig.dial().await;

    for caller in [&mut reused, &mut fresh] {
        caller.send("GET /api/x HTTP/1.1\r\nx-slow: ").await;
    }
    // Past the limit, so the answer must be waiting by the end.
    for _ in 0..24 {
        tokio::time::sleep(Duration::from_millis(500)).await;
        fresh.send("a").await;
    }
    fresh.send("\r\n\r\n").await;

    for caller in [&mut reused, &mut fresh] {
        assert_eq!(problem(caller, 408).await["code"], "headers_incomplete");
        assert_eq!(caller.rest().await, "");
    }
    assert!(!rig.has_new_connection());
}

#[tokio::test]
async fn a_malformed_or_oversize_head_is_refused_and_not_forwarded() {
    let rig = Rig::start().await;
    let huge = format!("cookie: {}", "x".repeat(200_000));
    for (headers, status) in [
        (&["no colon"][..], 400),
        (&["content-length: 1", "content-length: 2"], 400),
        (&["transfer-encoding: gzip"], 400),
        (&[huge.as_str()], 431),
        (&["x-many: 1"; 101], 431),
    ] {
        let mut caller = rig.dial().await;
        caller
            .send_head(&[&["POST /api/x HTTP/1.1", "host: a"], headers].concat())
            .await;
        assert_eq!(caller.head().await.status(), status, "{:.40}", headers[0]);
    }
    assert!(!rig.has_new_connection());
}

#[tokio::test]
async fn a_head_just_under_the_limit_passes() {
    let rig = Rig::start().await;
    let cookie = "x".repeat(65_000);
    let (_, _, head) = rig
        .relay(&["GET / HTTP/1.1", "host: a", &format!("cookie: {cookie}")])
        .await;
    assert_eq!(head.all("cookie"), [cookie]);
}

#[tokio::test]
async fn a_malformed_chunk_is_the_callers_fault() {
    let rig = Rig::start().await;
    let upload = [
        "POST /api/x HTTP/1.1",
        "host: a",
        "transfer-encoding: chunked",
    ];
    let (mut caller, mut api, _) = rig.relay(&upload).await;
    caller.send("not a size\r\n").await;
    assert_eq!(problem(&mut caller, 400).await["retryable"], false);
    assert_eq!(api.rest().await, "");
}
