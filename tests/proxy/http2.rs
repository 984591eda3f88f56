//! Callers that speak HTTP/2 without TLS.

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http2::{SendRequest, handshake};
use hyper_util::rt::{TokioExecutor, TokioIo};
use testkit::{Reply, patiently};
use tokio::net::TcpStream;

use crate::ends::EVENT_STREAM;
use crate::rig::Rig;
use crate::wire::{Head, Wire};

struct Caller(SendRequest<Full<Bytes>>);

impl Caller {
    async fn dial(rig: &Rig) -> Self {
        let socket = TokioIo::new(TcpStream::connect(rig.gateway.addr).await.unwrap());
        let (sender, connection) = handshake(TokioExecutor::new(), socket).await.unwrap();
        tokio::spawn(connection);
        Self(sender)
    }

    /// Returns the answer to come, the API's end and the head as it arrived.
    async fn relay(
        &mut self,
        rig: &Rig,
        request: Request<Full<Bytes>>,
    ) -> (impl Future<Output = Response<Incoming>> + use<>, Wire, Head) {
        let answer = self.0.send_request(request);
        let mut api = rig.accept().await;
        let head = api.head().await;
        (
            async { patiently("an answer", answer).await.unwrap() },
            api,
            head,
        )
    }
}

fn get() -> Request<Full<Bytes>> {
    Request::get("http://agenta/api/x")
        .body(Full::default())
        .unwrap()
}

#[tokio::test]
async fn an_h2c_request_reaches_the_api_as_http_1_1() {
    let rig = Rig::start().await;
    let request = Request::post("http://agenta.example:8080/api/x?y=%2F")
        .header("cookie", "a=1")
        .header("cookie", "b=2")
        .body("hello".into());
    let mut caller = Caller::dial(&rig).await;
    let (answer, mut api, head) = caller.relay(&rig, request.unwrap()).await;
    assert_eq!(head.start, "POST /api/x?y=%2F HTTP/1.1");
    assert_eq!(head.all("host"), ["agenta.example:8080"]);
    assert_eq!(head.all("cookie"), ["a=1; b=2"]);
    assert_eq!(api.take(5).await, "hello");

    api.answer("world").await;
    assert_eq!(Reply::read(answer.await).await.unwrap().text(), "world");
}

#[tokio::test]
async fn the_gateways_own_answer_to_a_head_has_no_body() {
    let rig = Rig::start().await;
    let mut caller = Caller::dial(&rig).await;
    let head = Request::head("http://agenta/x").body(Full::default());
    let (answer, api, _) = caller.relay(&rig, head.unwrap()).await;
    drop(api);
    let reply = Reply::read(answer.await).await.unwrap();
    assert_eq!((reply.status, &*reply.text()), (502, ""));
}

#[tokio::test]
async fn a_cancelled_stream_closes_its_own_connection_to_the_api_and_no_other() {
    let rig = Rig::start().await;
    let mut caller = Caller::dial(&rig).await;
    let (cancelled, mut first, _) = caller.relay(&rig, get()).await;
    let (kept, mut second, head) = caller.relay(&rig, get()).await;
    assert_eq!(head.sorted_names(), ["host", "x-forwarded-for"]);
    drop(cancelled);
    assert_eq!(first.rest().await, "");
    second.answer("kept").await;
    assert_eq!(Reply::read(kept.await).await.unwrap().text(), "kept");
}

#[tokio::test]
async fn shutdown_finishes_a_request_that_shares_its_connection_with_an_event_stream() {
    let mut rig = Rig::start_with("http://127.0.0.1", &["--grace", "600s"], &[]).await;
    let mut caller = Caller::dial(&rig).await;
    let (events, mut stream, _) = caller.relay(&rig, get()).await;
    stream.send_head(EVENT_STREAM).await;
    let events = events.await;
    let (answer, mut api, _) = caller.relay(&rig, get()).await;

    rig.begin_shutdown().await;
    let large = "x".repeat(3_000_000);
    let read = async { Reply::read(answer.await).await.unwrap() };
    let ((), reply) = tokio::join!(api.answer(&large), read);
    assert!(reply.text() == large);
    patiently("the stream to end", events.into_body().collect())
        .await
        .unwrap();
    assert!(rig.gateway.exited().await.success());
}

#[tokio::test]
async fn a_subscriber_that_has_stopped_reading_does_not_hold_up_the_exit() {
    let mut rig = Rig::start_with("http://127.0.0.1", &["--grace", "600s"], &[]).await;
    let mut caller = Caller::dial(&rig).await;
    let (events, mut stream, _) = caller.relay(&rig, get()).await;
    stream.send_head(EVENT_STREAM).await;
    let _unread = events.await;
    stream.send_chunks_until_held_up().await;

    rig.gateway.terminate();
    assert!(rig.gateway.exited().await.success());
}

#[tokio::test]
async fn an_upload_that_the_api_does_not_read_leaves_room_for_another() {
    let rig = Rig::start().await;
    let mut caller = Caller::dial(&rig).await;
    let upload = |body: Bytes| Request::put("http://agenta/x").body(body.into()).unwrap();
    let (_answer, _stalled, _) = caller.relay(&rig, upload(vec![0; 64 << 20].into())).await;

    // More than the kernel's buffers hold, so the first upload has stalled before this one ends.
    let large = "x".repeat(32 << 20);
    let (_answer, mut api, _) = caller.relay(&rig, upload(large.clone().into())).await;
    assert!(api.take(large.len()).await == large);
}
