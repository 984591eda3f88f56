use tokio::net::TcpListener;

use super::ends::problem;
use super::rig::{Rig, pass_seconds};

#[tokio::test]
async fn a_connection_is_reused_after_every_kind_of_answer() {
    let rig = Rig::start().await;
    let (mut caller, mut api) = rig.pending_get().await;
    for (framing, body) in [
        ("content-length: 2", "ok"),
        ("content-length: 0", ""),
        ("transfer-encoding: chunked", "2\r\nok\r\n0\r\n\r\n"),
    ] {
        api.send(format!("HTTP/1.1 200 OK\r\n{framing}\r\n\r\n{body}"))
            .await;
        caller.head().await;
        assert_eq!(caller.take(body.len()).await, body);
        caller.get("/next").await;
        assert_eq!(api.head().await.start, "GET /next HTTP/1.1");
    }
}

#[tokio::test]
async fn an_idle_connection_is_closed_before_the_api_would_close_it() {
    let rig = Rig::start().await;
    let (_caller, mut api) = rig.after_one_request().await;
    pass_seconds(1.5).await;
    assert!(api.is_closed());
}

/// Each new connection looks the name up again.
#[tokio::test]
async fn traffic_that_never_pauses_still_gets_a_new_connection_within_a_minute() {
    let rig = Rig::start().await;
    let (mut caller, mut api) = rig.after_one_request().await;
    for _ in 0..120 {
        pass_seconds(0.5).await;
        if api.is_closed() {
            caller.get("/moved").await;
            assert_eq!(rig.accept().await.head().await.start, "GET /moved HTTP/1.1");
            return;
        }
        caller.get("/next").await;
        api.head().await;
        api.answer("ok").await;
        caller.message().await;
    }
    panic!("one connection served for a whole minute");
}

#[tokio::test]
async fn a_read_that_crosses_a_close_is_sent_again_as_it_was() {
    let rig = Rig::start().await;
    for (method, is_reset) in [("GET", false), ("GET", true), ("HEAD", false)] {
        let (mut caller, mut used) = rig.after_one_request().await;
        let start = format!("{method} /api/x?y HTTP/1.1");
        caller.send_head(&[&start, "host: a", "cookie: b"]).await;
        let first = used.head().await;
        if is_reset {
            used.reset()
        } else {
            drop(used)
        }

        let mut fresh = rig.accept().await;
        assert_eq!(fresh.head().await, first);
        fresh
            .send_head(&["HTTP/1.1 204 No Content", "connection: close"])
            .await;
        assert_eq!(caller.head().await.status(), 204);
    }
}

#[tokio::test]
async fn the_guards_own_read_is_sent_again_too() {
    let rig = Rig::start().await;
    let (mut caller, mut used) = rig.after_one_request().await;
    caller.send_rename("automatic").await;
    let read = used.head().await;
    assert!(read.start.starts_with("GET /api/sessions/streams/?"));
    drop(used);
    assert_eq!(rig.accept().await.head().await, read);
}

#[tokio::test]
async fn a_read_is_sent_twice_at_most() {
    let rig = Rig::start().await;
    let (mut caller, mut used) = rig.after_one_request().await;
    caller.get("/api/x").await;
    used.head().await;
    drop(used);
    rig.accept().await.head().await;
    assert_eq!(problem(&mut caller, 502).await["code"], "api_failed");
    assert!(!rig.has_new_connection());
}

#[tokio::test]
async fn a_read_that_cannot_be_sent_again_is_not_said_to_be_unsent() {
    let mut rig = Rig::start().await;
    let (mut caller, mut used) = rig.after_one_request().await;
    caller.get("/api/x").await;
    used.head().await;
    rig.ends.api = TcpListener::bind("127.0.0.1:0").await.unwrap();
    drop(used);
    assert_eq!(problem(&mut caller, 502).await["code"], "api_failed");
}

#[tokio::test]
async fn a_write_a_body_or_a_request_that_was_answered_is_never_sent_again() {
    let rig = Rig::start().await;
    for (method, body, answer) in [
        ("POST", "", ""),
        ("PUT", "", ""),
        ("DELETE", "", ""),
        ("GET", "body", ""),
        ("GET", "", "not HTTP\r\n"),
    ] {
        let (mut caller, mut used) = rig.after_one_request().await;
        let length = body.len();
        caller
            .send(format!(
                "{method} / HTTP/1.1\r\nhost: a\r\ncontent-length: {length}\r\n\r\n{body}"
            ))
            .await;
        used.message().await;
        used.send(answer).await;
        drop(used);
        assert_eq!(problem(&mut caller, 502).await["code"], "api_failed");
        assert!(!rig.has_new_connection(), "{method}");
    }
}
