//! What reaches the other side of a message's head.

use crate::ends::problem;
use crate::rig::Rig;

#[tokio::test]
async fn the_target_and_host_arrive_unchanged() {
    let rig = Rig::start().await;
    for start in [
        "GET /api//a/../%2F%0a;x?b=1&b=%zz&+ HTTP/1.1",
        "PURGE /? HTTP/1.1",
        "OPTIONS * HTTP/1.1",
    ] {
        let (_, _, head) = rig.relay(&[start, "Host: Agenta.Example:80"]).await;
        assert_eq!(head.start, start);
        assert_eq!(head.all("host"), ["Agenta.Example:80"]);
    }
}

#[tokio::test]
async fn end_to_end_headers_keep_their_lines_and_order() {
    let rig = Rig::start().await;
    let request = [
        "GET / HTTP/1.1",
        "host: a",
        "cookie: b=2",
        "x-name: Zoë",
        "cookie: a=1",
    ];
    let (mut caller, mut api, head) = rig.relay(&request).await;
    assert_eq!(
        head.sorted_names(),
        ["cookie", "cookie", "host", "x-forwarded-for", "x-name"]
    );
    assert_eq!(head.all("cookie"), ["b=2", "a=1"]);
    assert_eq!(head.all("x-name"), ["Zoë"]);

    let date = "date: Thu, 01 Jan 2026 00:00:00 GMT";
    api.send_head(&[
        "HTTP/1.1 204 No Content",
        "set-cookie: b",
        date,
        "set-cookie: a",
    ])
    .await;
    let head = caller.head().await;
    assert_eq!(head.sorted_names(), ["date", "set-cookie", "set-cookie"]);
    assert_eq!(head.all("set-cookie"), ["b", "a"]);
    assert_eq!(head.all("date"), [&date[6..]]);
}

#[tokio::test]
async fn hop_by_hop_headers_go_in_both_directions_from_every_connection_line() {
    let hop = [
        "connection: keep-alive, X-One",
        "connection: ,x-two ,\tx-three",
        "x-one: 1",
        "x-two: 2",
        "x-three: 3",
        "keep-alive: timeout=5",
        "proxy-connection: keep-alive",
        "proxy-authorization: Basic eA==",
        "proxy-authenticate: Basic",
        "te: trailers",
        "upgrade: other",
        "x-kept: 4",
    ];
    let rig = Rig::start().await;
    let request = [&["GET / HTTP/1.1", "host: a"], &hop[..]].concat();
    let (mut caller, mut api, head) = rig.relay(&request).await;
    assert_eq!(head.sorted_names(), ["host", "x-forwarded-for", "x-kept"]);

    api.send_head(&[&["HTTP/1.1 204 No Content"], &hop[..]].concat())
        .await;
    assert_eq!(caller.head().await.sorted_names(), ["date", "x-kept"]);
}

#[tokio::test]
async fn the_callers_address_is_appended_to_x_forwarded_for() {
    let rig = Rig::start().await;
    for (sent, expected) in [
        (&[][..], "127.0.0.1"),
        (&["x-forwarded-for: a"], "a, 127.0.0.1"),
        (
            &["x-forwarded-for: a, b", "X-Forwarded-For: c"],
            "a, b, c, 127.0.0.1",
        ),
        (
            &["x-forwarded-for: a", "connection: x-forwarded-for"],
            "127.0.0.1",
        ),
    ] {
        let (_, _, head) = rig
            .relay(&[&["GET / HTTP/1.1", "host: a"], sent].concat())
            .await;
        assert_eq!(head.all("x-forwarded-for"), [expected]);
    }
}

#[tokio::test]
async fn a_body_keeps_one_framing_whatever_the_caller_declares() {
    let rig = Rig::start().await;
    let both = [
        "GET / HTTP/1.1",
        "host: a",
        "content-length: 1",
        "transfer-encoding: chunked",
    ];
    let (mut caller, mut api, head) = rig.relay(&both).await;
    assert_eq!(
        head.sorted_names(),
        ["host", "transfer-encoding", "x-forwarded-for"]
    );
    caller.send_chunk("body").await;
    assert_eq!(api.chunk().await, "body");

    let hidden = [
        "POST / HTTP/1.1",
        "host: a",
        "content-length: 4",
        "connection: content-length",
    ];
    let (_, _, head) = rig.relay(&hidden).await;
    assert_eq!(head.all("content-length"), ["4"]);
}

#[tokio::test]
async fn a_head_request_gets_the_length_and_no_body() {
    let rig = Rig::start().await;
    let (mut caller, mut api, _) = rig.relay(&["HEAD /api/x HTTP/1.1", "host: a"]).await;
    api.send_head(&["HTTP/1.1 200 OK", "content-length: 1234"])
        .await;
    assert_eq!(caller.head().await.all("content-length"), ["1234"]);

    caller.send_head(&["HEAD /api/x HTTP/1.1", "host: a"]).await;
    let mut api = rig.reused_or_new(api).await;
    api.head().await;
    api.send_head(&["HTTP/1.1 200 OK", "transfer-encoding: chunked"])
        .await;
    assert_eq!(caller.head().await.sorted_names(), ["date"]);
}

#[tokio::test]
async fn an_http_1_0_caller_needs_no_host_and_gets_no_chunks() {
    let rig = Rig::start().await;
    let (mut caller, mut api, head) = rig.relay(&["GET /api/x HTTP/1.0"]).await;
    assert_eq!(head.start, "GET /api/x HTTP/1.1");
    assert_eq!(
        head.all("host"),
        [rig.api.local_addr().unwrap().to_string()]
    );

    api.send_head(&["HTTP/1.1 200 OK", "transfer-encoding: chunked"])
        .await;
    api.send_chunk("plain").await;
    api.send_chunk("").await;
    assert_eq!(caller.head().await.start, "HTTP/1.0 200 OK");
    assert_eq!(caller.rest().await, "plain");
}

#[tokio::test]
async fn an_http_1_0_answer_does_not_close_the_callers_connection() {
    let rig = Rig::start().await;
    let (mut caller, mut api) = rig.pending_get().await;
    api.send("HTTP/1.0 200 OK\r\n\r\nplain").await;
    drop(api);
    assert_eq!(caller.head().await.start, "HTTP/1.1 200 OK");
    assert_eq!([caller.chunk().await, caller.chunk().await], ["plain", ""]);

    caller.get("/next").await;
    assert_eq!(rig.accept().await.head().await.start, "GET /next HTTP/1.1");
}

#[tokio::test]
async fn an_absolute_target_becomes_a_path_and_replaces_the_host() {
    let rig = Rig::start().await;
    for (target, path, host) in [
        ("http://agenta:81/api/x?y", "/api/x?y", "agenta:81"),
        ("http://me@[::1]?y", "/?y", "[::1]"),
        ("http://agenta", "/", "agenta"),
    ] {
        let start = format!("GET {target} HTTP/1.1");
        let (_, _, head) = rig.relay(&[&start, "host: other"]).await;
        assert_eq!(head.start, format!("GET {path} HTTP/1.1"));
        assert_eq!(head.all("host"), [host]);
    }
}

#[tokio::test]
async fn a_thousand_headers_pass_in_both_directions() {
    let rig = Rig::start().await;
    let many = ["x-many: 1"; 999];
    let request = [&["GET / HTTP/1.1", "host: a"], &many[..]].concat();
    let (mut caller, mut api, head) = rig.relay(&request).await;
    assert_eq!(head.all("x-many").len(), many.len());

    api.send_head(&[&["HTTP/1.1 200 OK", "content-length: 0"], &many[..]].concat())
        .await;
    assert_eq!(caller.head().await.all("x-many").len(), many.len());
}

#[tokio::test]
async fn an_answer_in_another_transfer_coding_is_never_passed_off_as_plain() {
    let rig = Rig::start().await;
    for coding in [
        "transfer-encoding: gzip, chunked",
        "transfer-encoding: gzip",
    ] {
        let (mut caller, mut api) = rig.pending_get().await;
        api.send_head(&["HTTP/1.1 200 OK", coding]).await;
        assert_eq!(problem(&mut caller, 502).await["code"], "api_failed");
    }
}
