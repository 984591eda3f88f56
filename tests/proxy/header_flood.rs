//! Unfinished renames whose bulk is in their headers, which HTTP/2's windows do not cover.

use futures_util::future::join_all;
use testkit::patiently;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::rig::Rig;

const CONNECTIONS: usize = 25;
const STREAMS: u32 = 199;

// RFC 9113, 6. The frames are written by hand, as a library would spend the test on compression.
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const CONTINUATION: u8 = 9;
const END_HEADERS: u8 = 4;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// A header with no index and no compression (RFC 7541, 6.2.2). Each part is under 127 bytes.
fn field(name: &str, value: &str) -> Vec<u8> {
    let [name, value] = [name, value].map(|text| [&[text.len() as u8], text.as_bytes()].concat());
    [vec![0], name, value].concat()
}

/// Returns once the gateway has read it all.
async fn flood(rig: &Rig) -> TcpStream {
    let head = [
        field(":method", "PUT"),
        field(":scheme", "http"),
        field(":authority", "agenta"),
        field(":path", "/api/sessions/streams/header?session_id=s1"),
    ];
    // A value of 15,103 bytes: 127, then 0 and 117 in base 128 (RFC 7541, 5.1).
    let padding = [&b"\0\x01x\x7f\x80\x75"[..], &[b'x'; 15_103]].concat();

    let mut socket = TcpStream::connect(rig.front).await.unwrap();
    let preface = [
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec(),
        frame(SETTINGS, 0, 0, &[]),
    ];
    socket.write_all(&preface.concat()).await.unwrap();
    for stream in (1..2 * STREAMS).step_by(2) {
        let more = |flags| frame(CONTINUATION, flags, stream, &padding);
        let first = frame(HEADERS, 0, stream, &head.concat());
        let request = [first, more(0), more(0), more(0), more(END_HEADERS)];
        socket.write_all(&request.concat()).await.unwrap();
    }
    socket
        .write_all(&frame(PING, 0, 0, b"all read"))
        .await
        .unwrap();
    let mut heard = Vec::new();
    while !heard.windows(8).any(|bytes| bytes == b"all read") {
        assert_ne!(socket.read_buf(&mut heard).await.unwrap(), 0);
    }
    socket
}

#[tokio::test]
async fn it_is_turned_away_as_it_arrives_in_either_mode() {
    for mode in ["enforce", "observe"] {
        // The guard sheds a request on one worker for the sake of one on the other.
        let settings = ["--workers", "2", "--mode", mode];
        let rig = Rig::start_with("http://127.0.0.1", &settings, &[]).await;
        let floods = join_all((0..CONNECTIONS).map(|_| flood(&rig)));
        let _open = patiently("the flood to be read", floods).await;

        let shed = [("code", "overloaded")];
        assert!(rig.gateway.metric("nameguard_verdicts_total", &shed).await > 0.0);
        let peak = rig.gateway.peak_rss();
        assert!(peak < 150_000_000, "{mode}: it took {peak} bytes");
    }
}
