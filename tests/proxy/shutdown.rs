//! SIGTERM.

use crate::ends::EVENT_STREAM;
use crate::rig::Rig;

/// With a grace time that no test would wait out.
async fn start() -> Rig {
    Rig::start_with(
        "http://127.0.0.1",
        &["--grace", "600s", "--workers", "2"],
        &[],
    )
    .await
}

#[tokio::test]
async fn streams_and_idle_connections_do_not_hold_up_the_exit() {
    let mut rig = start().await;
    let (mut listener, _stream) = rig.open_stream().await;
    let (mut socket, _socket_api) = rig.open_websocket().await;
    let _silent = rig.dial().await;
    let mut half_spoken = rig.dial().await;
    half_spoken.send("GET /api/x HT").await;
    let (mut idle, mut api) = rig.pending_get().await;
    api.answer("ok").await;
    idle.message().await;

    rig.gateway.terminate();
    assert!(rig.gateway.exited().await.success());
    assert_eq!(listener.chunk().await, "");
    assert_eq!(socket.rest().await, "");
    assert_eq!(idle.rest().await, "");
}

#[tokio::test]
async fn a_request_in_progress_finishes_and_streams_stay_open_until_it_has() {
    let mut rig = start().await;
    let (mut listener, mut stream) = rig.open_stream().await;
    let (mut caller, mut api) = rig.pending_get().await;

    rig.begin_shutdown().await;
    stream.send_chunk("still here").await;
    assert_eq!(listener.chunk().await, "still here");

    let large = "x".repeat(20_000_000);
    let ((), (head, body)) = tokio::join!(api.answer(&large), caller.message());
    assert_eq!(head.all("connection"), ["close"]);
    assert!(body == large);
    assert!(rig.gateway.exited().await.success());
}

#[tokio::test]
async fn the_events_that_answer_a_post_run_to_their_end() {
    let mut rig = start().await;
    let (mut caller, mut api, _) = rig.relay(&["POST /api/run HTTP/1.1", "host: a"]).await;
    api.send_head(EVENT_STREAM).await;
    caller.head().await;

    rig.begin_shutdown().await;
    for event in ["data: last\n\n", ""] {
        api.send_chunk(event).await;
        assert_eq!(caller.chunk().await, event);
    }
    assert!(rig.gateway.exited().await.success());
}

#[tokio::test]
async fn a_request_that_outlasts_the_grace_time_is_cut() {
    let mut rig = Rig::start_with("http://127.0.0.1", &["--grace", "1s"], &[]).await;
    let (mut caller, _api) = rig.pending_get().await;
    rig.gateway.terminate();
    assert!(rig.gateway.exited().await.success());
    assert_eq!(caller.rest().await, "");
    assert!(rig.gateway.log().contains("the grace time ran out"));
}

#[tokio::test]
async fn a_subscriber_that_has_stopped_reading_does_not_hold_up_the_exit() {
    let mut rig = start().await;
    let (_subscriber, mut stream) = rig.open_stream().await;
    stream.send_chunks_until_held_up().await;
    rig.gateway.terminate();
    assert!(rig.gateway.exited().await.success());
}
