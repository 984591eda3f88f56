use std::io::Write;

use http::Request;
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;

use super::ends::EVENT_STREAM;
use super::rig::{Rig, pass_seconds};
use super::wire::Wire;

#[tokio::test]
async fn a_connection_that_the_kernel_has_established_is_served() {
    let mut rig = Rig::start().await;
    // Nothing here yields, so the server learns of the shutdown first.
    let mut waiting = std::net::TcpStream::connect(rig.front).unwrap();
    waiting
        .write_all(b"GET / HTTP/1.1\r\nhost: a\r\n\r\n")
        .unwrap();
    waiting.set_nonblocking(true).unwrap();
    rig.shutdown.cancel();
    let mut caller = Wire::new(TcpStream::from_std(waiting).unwrap());

    let mut api = rig.accept().await;
    api.head().await;
    api.answer("ok").await;
    assert_eq!(caller.message().await.1, "ok");
    rig.stopped().await;
}

#[tokio::test]
async fn a_request_that_is_on_its_way_is_answered_as_its_connections_last() {
    let mut rig = Rig::start().await;
    let fresh = rig.dial().await;
    let (used, _pooled) = rig.after_one_request().await;
    pass_seconds(5.0).await;
    rig.shutdown.cancel();
    pass_seconds(0.5).await;

    let mut requests = Vec::new();
    for mut caller in [fresh, used] {
        caller.get("/late").await;
        requests.push((caller, rig.accept().await));
    }
    pass_seconds(5.0).await;
    for (mut caller, mut api) in requests {
        api.head().await;
        api.answer("ok").await;
        assert_eq!(caller.message().await.0.all("connection"), ["close"]);
        assert_eq!(caller.rest().await, "");
    }
    rig.stopped().await;
}

#[tokio::test]
async fn an_h2c_request_on_its_way_is_answered_though_its_connection_once_had_events() {
    let mut rig = Rig::start().await;
    let handshake = http2::handshake(TokioExecutor::new(), TokioIo::new(rig.dial().await.0));
    let (mut caller, connection) = handshake.await.unwrap();
    tokio::spawn(connection);
    let get = || Request::get("http://agenta/x").body(String::new()).unwrap();
    let events = caller.send_request(get());
    let mut stream = rig.accept().await;
    stream.head().await;
    stream.send_head(EVENT_STREAM).await;
    drop(events.await.unwrap());
    assert_eq!(stream.rest().await, "");

    rig.shutdown.cancel();
    let answer = caller.send_request(get());
    let mut api = rig.accept().await;
    api.head().await;
    pass_seconds(3.0).await;
    api.answer("ok").await;
    assert_eq!(answer.await.unwrap().status(), 200);
    drop(caller);
    rig.stopped().await;
}

#[tokio::test]
async fn connections_with_no_whole_request_hold_it_up_for_one_second() {
    let rig = Rig::start().await;
    let _silent = rig.dial().await;
    let mut half_spoken = rig.dial().await;
    half_spoken.send("GET /api/x HT").await;
    let _stream = rig.open_stream().await;
    let _idle = rig.after_one_request().await;
    rig.shutdown.cancel();
    pass_seconds(1.2).await;
    assert!(rig.server.is_finished());
}
