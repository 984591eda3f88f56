//! Both ends of a gateway: its callers, and a bare listener in the API's place.

use std::net::SocketAddr;

use futures_util::FutureExt;
use serde_json::Value;
use testkit::patiently;
use tokio::io::AsyncBufReadExt;
use tokio::net::{TcpListener, TcpStream};

use super::wire::{Head, Wire};

pub(crate) struct Ends {
    pub(crate) front: SocketAddr,
    pub(crate) api: TcpListener,
}

impl Ends {
    pub(crate) async fn dial(&self) -> Wire {
        Wire::new(TcpStream::connect(self.front).await.unwrap())
    }

    pub(crate) async fn accept(&self) -> Wire {
        let (stream, _) = patiently("the gateway to connect", self.api.accept())
            .await
            .unwrap();
        Wire::new(stream)
    }

    /// The connection that the next request comes on: `used`, unless it sat idle for too long.
    pub(crate) async fn reused_or_new(&self, mut used: Wire) -> Wire {
        let next = patiently("a request or a close", used.0.fill_buf()).await;
        if next.unwrap().is_empty() {
            self.accept().await
        } else {
            used
        }
    }

    pub(crate) fn has_new_connection(&self) -> bool {
        self.api.accept().now_or_never().is_some()
    }

    /// Sends a head, and returns the caller's end, the API's end and the head as it arrived.
    pub(crate) async fn relay(&self, lines: &[&str]) -> (Wire, Wire, Head) {
        let mut caller = self.dial().await;
        caller.send_head(lines).await;
        let mut api = self.accept().await;
        let head = api.head().await;
        (caller, api, head)
    }

    /// A GET that has reached the API and has no answer yet.
    pub(crate) async fn pending_get(&self) -> (Wire, Wire) {
        let (caller, api, _) = self.relay(&["GET /api/x HTTP/1.1", "host: agenta"]).await;
        (caller, api)
    }

    /// An event stream whose head has reached the caller.
    pub(crate) async fn open_stream(&self) -> (Wire, Wire) {
        let (mut caller, mut api) = self.pending_get().await;
        api.send_head(EVENT_STREAM).await;
        assert_eq!(caller.head().await.status(), 200);
        (caller, api)
    }

    /// A WebSocket that both sides have agreed to.
    pub(crate) async fn open_websocket(&self) -> (Wire, Wire) {
        let upgrade = ["connection: keep-alive, Upgrade", "upgrade: WebSocket"];
        let request = [
            "GET /api/ws HTTP/1.1",
            "host: agenta",
            "sec-websocket-key: k",
        ];
        let (mut caller, mut api, asked) = self.relay(&[&request[..], &upgrade].concat()).await;
        let response = [
            "HTTP/1.1 101 Switching Protocols",
            "sec-websocket-accept: a",
        ];
        api.send_head(&[response, upgrade].concat()).await;
        let agreed = caller.head().await;
        assert_eq!(asked.all("sec-websocket-key"), ["k"]);
        assert_eq!(
            (agreed.status(), agreed.all("sec-websocket-accept")),
            (101, vec!["a"])
        );
        for head in [asked, agreed] {
            assert_eq!(head.all("connection"), ["upgrade"]);
            assert_eq!(head.all("upgrade"), ["websocket"]);
        }
        (caller, api)
    }
}

pub(crate) const EVENT_STREAM: &[&str] = &[
    "HTTP/1.1 200 OK",
    "content-type: text/event-stream; charset=utf-8",
    "transfer-encoding: chunked",
];

/// Reads an answer that must be one of the gateway's own errors, and returns its `detail`.
pub(crate) async fn problem(caller: &mut Wire, status: u16) -> Value {
    let (head, body) = caller.message().await;
    assert_eq!(head.status(), status, "{body}");
    assert_eq!(head.all("content-type"), ["application/json"]);
    let detail = serde_json::from_str::<Value>(&body).unwrap()["detail"].take();
    for key in ["code", "message", "next_step"] {
        assert!(detail[key].is_string(), "no {key} in {body}");
    }
    assert_eq!(
        detail["retryable"] == true,
        !head.all("retry-after").is_empty()
    );
    detail
}
