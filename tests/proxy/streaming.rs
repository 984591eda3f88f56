//! Bodies and tunnels.

use std::io::ErrorKind::ConnectionReset;

use testkit::patiently;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::ends::{EVENT_STREAM, problem};
use crate::rig::Rig;

#[tokio::test]
async fn each_event_is_passed_on_before_the_next_is_sent() {
    let rig = Rig::start().await;
    let (mut caller, mut api) = rig.open_stream().await;
    for event in ["data: 1\n\n", ": ping\n\n", "data: 2\n\n", ""] {
        api.send_chunk(event).await;
        assert_eq!(caller.chunk().await, event);
    }
}

#[tokio::test]
async fn a_flood_of_events_arrives_whole_and_in_order() {
    let rig = Rig::start().await;
    let (mut caller, mut api) = rig.pending_get().await;
    let events: Vec<_> = (0..3000)
        .map(|n| format!("data: {}\n\n", n.to_string().repeat(n)))
        .collect();
    let send = async {
        api.send_head(EVENT_STREAM).await;
        for event in events.iter().map(String::as_str).chain([""]) {
            api.send_chunk(event).await;
        }
    };
    let (mut received, expected) = (String::new(), events.concat());
    let receive = async {
        assert_eq!(caller.head().await.all("connection"), ["close"]);
        while received.len() < expected.len() {
            received += &caller.chunk().await;
        }
    };
    tokio::join!(send, receive);
    assert!(received == expected);
    assert_eq!(caller.rest().await, "0\r\n\r\n");
}

#[tokio::test]
async fn an_http_1_0_caller_gets_its_events_without_chunks() {
    let rig = Rig::start().await;
    let (mut caller, mut api, _) = rig.relay(&["GET /api/x HTTP/1.0"]).await;
    api.send_head(EVENT_STREAM).await;
    caller.head().await;
    api.send_chunk("data: 1\n\n").await;
    assert_eq!(caller.take(9).await, "data: 1\n\n");
}

#[tokio::test]
async fn pipelined_requests_are_answered_in_order_up_to_an_event_stream() {
    let rig = Rig::start().await;
    let mut caller = rig.dial().await;
    for target in ["/first", "/events", "/never"] {
        caller.get(target).await;
    }
    let mut api = rig.accept().await;
    api.head().await;
    let large = "x".repeat(10_000_000);
    let ((), (_, body)) = tokio::join!(api.answer(&large), caller.message());
    assert!(body == large);

    let mut api = rig.reused_or_new(api).await;
    assert_eq!(api.head().await.start, "GET /events HTTP/1.1");
    api.send_head(EVENT_STREAM).await;
    api.send_chunk("").await;
    caller.head().await;
    assert_eq!(caller.rest().await, "0\r\n\r\n");
    assert_eq!(api.rest().await, "");
}

#[tokio::test]
async fn both_bodies_can_flow_at_once() {
    let rig = Rig::start().await;
    let chunked = "transfer-encoding: chunked";
    let (mut caller, mut api, _) = rig
        .relay(&["POST /api/x HTTP/1.1", "host: a", chunked])
        .await;
    api.send_head(&["HTTP/1.1 200 OK", chunked]).await;
    caller.head().await;
    for data in ["one", "two", ""] {
        caller.send_chunk(data).await;
        assert_eq!(api.chunk().await, data);
        api.send_chunk(data).await;
        assert_eq!(caller.chunk().await, data);
    }
}

#[tokio::test]
async fn a_body_that_breaks_off_is_never_made_to_look_whole() {
    let rig = Rig::start().await;
    let (mut caller, mut api) = rig.open_stream().await;
    api.send_chunk("half").await;
    assert_eq!(caller.chunk().await, "half");
    drop(api);
    assert_eq!(caller.rest().await, "");

    let upload = [
        "POST /api/x HTTP/1.1",
        "host: a",
        "transfer-encoding: chunked",
    ];
    let (mut caller, mut api, _) = rig.relay(&upload).await;
    caller.send_chunk("half").await;
    assert_eq!(api.chunk().await, "half");
    drop(caller);
    assert_eq!(api.rest().await, "");
}

#[tokio::test]
async fn what_came_before_a_break_is_passed_on() {
    let rig = Rig::start().await;
    let (mut caller, mut api) = rig.pending_get().await;
    let head = EVENT_STREAM.join("\r\n");
    api.send(format!("{head}\r\n\r\n4\r\nlast\r\nbroken\r\n"))
        .await;
    assert_eq!(caller.head().await.status(), 200);
    assert_eq!(caller.chunk().await, "last");
    assert_eq!(caller.rest().await, "");
}

#[tokio::test]
async fn on_http_1_0_only_a_whole_answer_ends_with_a_clean_close() {
    let rig = Rig::start().await;
    for (end, expected) in [("0\r\n\r\n", Ok(4)), ("", Err(ConnectionReset))] {
        let (mut caller, mut api, _) = rig.relay(&["GET /api/x HTTP/1.0"]).await;
        api.send_head(EVENT_STREAM).await;
        caller.head().await;
        api.send(format!("4\r\nhalf\r\n{end}")).await;
        drop(api);
        let read = patiently("the end", caller.0.read_to_end(&mut Vec::new())).await;
        assert_eq!(read.map_err(|error| error.kind()), expected);
    }
}

#[tokio::test]
async fn a_caller_that_expects_100_continue_gets_it_once() {
    let rig = Rig::start().await;
    let request = [
        "PUT /api/x HTTP/1.1",
        "host: a",
        "expect: 100-continue",
        "content-length: 4",
    ];
    let (mut caller, mut api, _) = rig.relay(&request).await;
    api.send_head(&["HTTP/1.1 100 Continue"]).await;
    assert_eq!(caller.head().await.status(), 100);
    caller.send("body").await;
    assert_eq!(api.take(4).await, "body");
    api.answer("done").await;
    assert_eq!(caller.message().await.1, "done");
}

/// Like most HTTP clients, this caller reads only when it has written everything.
#[tokio::test]
async fn an_early_answer_reaches_a_caller_that_is_still_sending() {
    const UPLOAD: usize = 15 << 20;
    let rig = Rig::start().await;
    let (length, body) = (format!("content-length: {UPLOAD}"), vec![b'x'; UPLOAD]);
    // The API's reset races with the gateway's next write, so try it often.
    for _ in 0..30 {
        let (mut caller, mut api, _) = rig
            .relay(&["PUT /api/x HTTP/1.1", "host: a", &length])
            .await;
        let refuse = async move {
            api.take(100_000).await;
            api.send("HTTP/1.1 401 Unauthorized\r\ncontent-length: 2\r\n\r\nno")
                .await;
        };
        tokio::join!(caller.send(&body), refuse);
        let (head, text) = caller.message().await;
        assert_eq!((head.status(), text.as_str()), (401, "no"));
    }
}

#[tokio::test]
async fn a_websocket_carries_bytes_both_ways_until_one_side_closes() {
    let rig = Rig::start().await;
    let (mut caller, mut api) = rig.open_websocket().await;
    api.send("from the API").await;
    assert_eq!(caller.take(12).await, "from the API");
    caller.send("from the caller").await;
    drop(caller);
    assert_eq!(api.rest().await, "from the caller");
}

#[tokio::test]
async fn a_websocket_that_the_api_has_closed_is_not_kept_for_a_caller_that_talks_on() {
    let rig = Rig::start().await;
    let (mut caller, api) = rig.open_websocket().await;
    drop(api);
    assert_eq!(caller.rest().await, "");
    let is_reset = async || caller.0.write_all(b"anyone there?").await.is_err();
    testkit::eventually("the gateway to let go", is_reset).await;
}

#[tokio::test]
async fn a_refused_websocket_is_an_ordinary_answer() {
    let rig = Rig::start().await;
    let request = [
        "GET /api/ws HTTP/1.1",
        "host: a",
        "connection: upgrade",
        "upgrade: websocket",
    ];
    let (mut caller, mut api, _) = rig.relay(&request).await;
    api.send_head(&["HTTP/1.1 403 Forbidden", "content-length: 0"])
        .await;
    assert_eq!(caller.head().await.status(), 403);

    caller.get("/next").await;
    let head = rig.reused_or_new(api).await.head().await;
    assert_eq!(head.all("x-forwarded-for"), ["127.0.0.1"]);
}

/// Requests inside an h2c tunnel would reach the API unjudged.
#[tokio::test]
async fn no_other_protocol_gets_a_tunnel() {
    let rig = Rig::start().await;
    let upgrade = ["connection: upgrade", "upgrade: h2c"];
    let (mut caller, mut api, head) = rig
        .relay(&[["GET / HTTP/1.1", "host: a"], upgrade].concat())
        .await;
    assert_eq!(head.sorted_names(), ["host", "x-forwarded-for"]);
    api.send_head(&[&["HTTP/1.1 101 Switching Protocols"], &upgrade[..]].concat())
        .await;
    problem(&mut caller, 502).await;
}
