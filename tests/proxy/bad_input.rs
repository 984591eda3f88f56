//! Requests that never reach the API whole.

use crate::ends::problem;
use crate::rig::Rig;

#[tokio::test]
async fn a_malformed_or_oversize_head_is_refused_and_not_forwarded() {
    let rig = Rig::start().await;
    let huge = format!("cookie: {}", "x".repeat(200_000));
    for (headers, status) in [
        (&["no colon"][..], 400),
        (&["content-length: 1", "content-length: 2"], 400),
        (&["transfer-encoding: gzip"], 400),
        (&[huge.as_str()], 431),
        (&["x-many: 1"; 1000], 431),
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
async fn an_answers_head_of_128_kib_passes_and_one_far_larger_does_not() {
    let rig = Rig::start().await;
    for (length, status) in [(130_000, 204), (300_000, 502)] {
        let (mut caller, mut api, _) = rig.relay(&["GET / HTTP/1.1", "host: a"]).await;
        let long = format!("x-long: {}", "x".repeat(length));
        api.send_head(&["HTTP/1.1 204 No Content", "connection: close", &long])
            .await;
        assert_eq!(caller.head().await.status(), status, "{length}");
    }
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

#[tokio::test]
async fn a_head_that_the_api_might_read_differently_is_refused_on_any_route() {
    let rig = Rig::start().await;
    let chunked = "transfer-encoding: chunked";
    for target in ["/api/x", "/api/sessions/streams/header?session_id=s1"] {
        for (headers, status, named) in [
            (&[][..], 400, "Host"),
            (&["host: a", "host: a"], 400, "Host"),
            (&["host: a, b"], 400, "Host"),
            (&["host: a/api/y?"], 400, "Host"),
            (
                &["host: a", "transfer-encoding: gzip, chunked"],
                501,
                "chunked",
            ),
            (
                &["host: a", "transfer-encoding: gzip", chunked],
                501,
                "chunked",
            ),
            (&["host: a", chunked, chunked], 501, "chunked"),
        ] {
            let mut caller = rig.dial().await;
            let start = format!("POST {target} HTTP/1.1");
            caller.send_head(&[&[&*start], headers].concat()).await;
            let detail = problem(&mut caller, status).await;
            assert!(detail["message"].to_string().contains(named), "{detail}");
        }
    }
    assert!(!rig.has_new_connection());
}

#[tokio::test]
async fn a_target_needs_these_characters_percent_encoded() {
    let rig = Rig::start().await;
    for target in ["/<", "/>", "/`", "/?<", "/?>", "/?\""] {
        let mut caller = rig.dial().await;
        caller.get(target).await;
        assert_eq!(caller.head().await.status(), 400, "{target}");
    }
    assert!(!rig.has_new_connection());
}
