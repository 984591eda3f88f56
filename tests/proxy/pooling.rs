//! Connections to the API: when one is not used again, and failure.

use crate::ends::problem;
use crate::rig::Rig;

#[tokio::test]
async fn a_request_goes_on_a_fresh_connection_when_the_api_has_closed_the_pooled_one() {
    let rig = Rig::start().await;
    let (mut caller, mut api) = rig.pending_get().await;
    for _ in 0..3 {
        api.answer("ok").await;
        assert_eq!(caller.message().await.1, "ok");
        drop(api);
        // A close that crosses a request is another case. The admin port shares the worker's event
        // loop, so once it has answered, the close has been seen.
        rig.gateway.metrics().await;
        caller
            .send("POST /api/x HTTP/1.1\r\nhost: a\r\ncontent-length: 4\r\n\r\nonce")
            .await;
        api = rig.accept().await;
        assert_eq!(api.message().await.1, "once");
    }
}

#[tokio::test]
async fn an_abandoned_requests_connection_is_closed_and_its_answer_reaches_nobody() {
    let rig = Rig::start().await;
    for begun in ["", "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf"] {
        let (mut caller, mut api) = rig.pending_get().await;
        if !begun.is_empty() {
            api.send(begun).await;
            caller.head().await;
            caller.take(4).await;
        }
        caller.reset();
        assert_eq!(api.rest().await, "");
    }
    let (mut caller, mut api) = rig.pending_get().await;
    api.answer("mine").await;
    assert_eq!(caller.message().await.1, "mine");
}

#[tokio::test]
async fn a_connection_with_half_a_request_on_it_is_not_reused() {
    let rig = Rig::start().await;
    let upload = ["PUT /api/x HTTP/1.1", "host: a", "content-length: 9"];
    let (mut caller, mut api, _) = rig.relay(&upload).await;
    api.answer("early").await;
    assert_eq!(caller.message().await.1, "early");

    rig.pending_get().await;
    assert_eq!(api.rest().await, "");
}

#[tokio::test]
async fn bytes_past_the_end_of_an_answer_never_become_the_next_answer() {
    let rig = Rig::start().await;
    let (mut caller, mut api) = rig.pending_get().await;
    api.send("HTTP/1.1 200 OK\r\ncontent-length: 1\r\n\r\na".repeat(2))
        .await;
    caller.message().await;

    caller.get("/next").await;
    let mut fresh = rig.accept().await;
    fresh.head().await;
    fresh.answer("b").await;
    assert_eq!(caller.message().await.1, "b");
}

#[tokio::test]
async fn an_unreachable_api_is_a_retryable_502_until_it_is_back() {
    let mut rig = Rig::start_with("http://localhost", &[], &[]).await;
    let address = rig.api.local_addr().unwrap();
    // Bound and not listening, the port refuses connections and no other test can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    rig.ends.api = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    socket.bind(address).unwrap();

    let mut caller = rig.dial().await;
    caller.get("/api/x").await;
    let detail = problem(&mut caller, 502).await;
    assert_eq!(
        (&detail["code"], &detail["retryable"]),
        (&"api_unreachable".into(), &true.into())
    );

    rig.ends.api = socket.listen(1).unwrap();
    caller.get("/api/x").await;
    assert_eq!(rig.accept().await.head().await.start, "GET /api/x HTTP/1.1");
}

#[tokio::test]
async fn an_answer_that_is_not_http_is_a_502() {
    let rig = Rig::start().await;
    let (mut caller, mut api) = rig.pending_get().await;
    api.send("-ERR unknown command\r\n").await;
    assert_eq!(problem(&mut caller, 502).await["code"], "api_failed");
}
