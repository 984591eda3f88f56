use http::Request;
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::AsyncWriteExt;

use super::ends::problem;
use super::rig::{Rig, pass_seconds};

#[tokio::test]
async fn slow_headers_get_a_408_however_steadily_they_drip() {
    let rig = Rig::start().await;
    let (mut reused, _api) = rig.after_one_request().await;
    let (mut fresh, mut in_time) = (rig.dial().await, rig.dial().await);
    for caller in [&mut reused, &mut fresh, &mut in_time] {
        caller.send("GET /api/x HTTP/1.1\r\nhost: ").await;
    }
    for _ in 0..9 {
        pass_seconds(1.0).await;
        fresh.send("a").await;
    }
    in_time.send("in-time\r\n\r\n").await;
    assert_eq!(rig.accept().await.head().await.all("host"), ["in-time"]);

    pass_seconds(2.0).await;
    for caller in [&mut reused, &mut fresh] {
        caller.send("\r\n\r\n").await;
        assert_eq!(problem(caller, 408).await["code"], "headers_incomplete");
        assert_eq!(caller.rest().await, "");
    }
}

#[tokio::test]
async fn the_limit_on_slow_headers_touches_nothing_else() {
    let rig = Rig::start().await;
    let (mut listener, mut stream) = rig.open_stream().await;
    let (mut waiting, mut slow_api) = rig.pending_get().await;
    let upload = ["PUT /api/x HTTP/1.1", "host: a", "content-length: 4"];
    let (mut uploader, mut upload_api, _) = rig.relay(&upload).await;
    uploader.send("sl").await;
    let (mut socket, mut socket_api) = rig.open_websocket().await;
    socket.send("a").await;
    let (mut idle, _api) = rig.after_one_request().await;

    pass_seconds(100.0).await;

    idle.get("/again").await;
    assert_eq!(rig.accept().await.head().await.start, "GET /again HTTP/1.1");
    stream.send_chunk("late").await;
    assert_eq!(listener.chunk().await, "late");
    slow_api.answer("late").await;
    assert_eq!(waiting.message().await.1, "late");
    uploader.send("ow").await;
    assert_eq!(upload_api.take(4).await, "slow");
    socket.send("b").await;
    assert_eq!(socket_api.take(2).await, "ab");
}

#[tokio::test]
async fn an_upload_that_was_answered_early_may_go_on_for_thirty_seconds() {
    let rig = Rig::start().await;
    let upload = ["PUT /api/x HTTP/1.1", "host: a", "content-length: 1000"];
    let (mut caller, mut api, _) = rig.relay(&upload).await;
    api.answer("no").await;
    assert_eq!(caller.message().await.1, "no");
    drop(api);
    caller.0.get_ref().set_nodelay(true).unwrap();
    let mut seconds = 0;
    while seconds < 60 && caller.0.write_all(b"a").await.is_ok() {
        pass_seconds(1.0).await;
        seconds += 1;
    }
    assert!((30..35).contains(&seconds), "{seconds}");
}

#[tokio::test]
async fn an_idle_h2c_connection_is_not_taken_for_slow_headers() {
    let rig = Rig::start().await;
    let socket = TokioIo::new(rig.dial().await.0);
    let handshake = http2::handshake(TokioExecutor::new(), socket);
    let (mut caller, connection) = handshake.await.unwrap();
    tokio::spawn(connection);
    pass_seconds(100.0).await;

    let request = Request::get("http://agenta/api/x").body(String::new());
    let _answer = caller.send_request(request.unwrap());
    assert_eq!(rig.accept().await.head().await.start, "GET /api/x HTTP/1.1");
}

#[tokio::test]
async fn a_connection_with_no_request_is_closed_after_two_minutes() {
    let rig = Rig::start().await;
    let mut unused = rig.dial().await;
    let (mut used, _api) = rig.after_one_request().await;
    pass_seconds(119.0).await;
    assert!(unused.is_silent() && used.is_silent());
    pass_seconds(2.0).await;
    assert!(unused.is_closed() && used.is_closed());
}

#[tokio::test]
async fn an_upstream_that_never_finishes_the_handshake_is_given_up_on() {
    let rig = Rig::start_with("https").await;
    let mut caller = rig.dial().await;
    caller.get("/api/x").await;
    let _silent = rig.accept().await;
    pass_seconds(4.5).await;
    assert!(caller.is_silent());
    pass_seconds(1.0).await;
    assert!(!caller.is_silent());
    assert_eq!(problem(&mut caller, 502).await["code"], "api_unreachable");
}
