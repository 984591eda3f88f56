//! One end of a connection, byte by byte.

use std::time::Duration;

use futures_util::FutureExt;
use testkit::patiently;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

/// A write that takes this long counts as held up. A slow machine makes that early, never wrong.
pub(crate) const HELD_UP: Duration = Duration::from_millis(300);

pub(crate) struct Wire<S = TcpStream>(pub(crate) BufReader<S>);

impl<S: AsyncRead + AsyncWrite + Unpin> Wire<S> {
    pub(crate) fn new(stream: S) -> Self {
        Self(BufReader::new(stream))
    }

    pub(crate) async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        patiently("room to write", self.0.write_all(bytes.as_ref()))
            .await
            .unwrap();
        self.0.flush().await.unwrap();
    }

    /// Sends these lines, and the empty one that ends a head.
    pub(crate) async fn send_head(&mut self, lines: &[&str]) {
        self.send(lines.join("\r\n") + "\r\n\r\n").await;
    }

    pub(crate) async fn get(&mut self, target: &str) {
        self.send_head(&[&format!("GET {target} HTTP/1.1"), "host: agenta"])
            .await;
    }

    pub(crate) async fn send_rename(&mut self, source: &str) {
        let target = format!("/api/sessions/streams/header?session_id=s1&name_source={source}");
        let headers = "host: a\r\nauthorization: ApiKey k\r\ncontent-type: application/json";
        let body = r#"{"name":"Q3 plan"}"#;
        let length = body.len();
        self.send(format!(
            "POST {target} HTTP/1.1\r\n{headers}\r\ncontent-length: {length}\r\n\r\n{body}"
        ))
        .await;
    }

    pub(crate) async fn answer(&mut self, body: &str) {
        let length = body.len();
        self.send(format!(
            "HTTP/1.1 200 OK\r\ncontent-length: {length}\r\n\r\n{body}"
        ))
        .await;
    }

    pub(crate) async fn send_chunk(&mut self, data: &str) {
        self.send(format!("{:x}\r\n{data}\r\n", data.len())).await;
    }

    /// Fills every buffer on the way to a reader that has stopped.
    pub(crate) async fn send_chunks_until_held_up(&mut self) {
        let data = "x".repeat(100_000);
        while timeout(HELD_UP, self.send_chunk(&data)).await.is_ok() {}
    }

    pub(crate) async fn head(&mut self) -> Head {
        let start = self.line().await;
        let mut headers = Vec::new();
        while let Some((name, value)) = self.line().await.split_once(": ") {
            headers.push((name.to_lowercase(), value.to_owned()));
        }
        Head { start, headers }
    }

    /// A message whose head gives its length.
    pub(crate) async fn message(&mut self) -> (Head, String) {
        let head = self.head().await;
        let body = self
            .take(head.all("content-length")[0].parse().unwrap())
            .await;
        (head, body)
    }

    /// The next chunk's data, which is empty at the end of the body.
    pub(crate) async fn chunk(&mut self) -> String {
        let length = usize::from_str_radix(&self.line().await, 16).unwrap();
        let data = self.take(length).await;
        assert_eq!(self.line().await, "");
        data
    }

    pub(crate) async fn take(&mut self, length: usize) -> String {
        let mut bytes = vec![0; length];
        patiently("a body", self.0.read_exact(&mut bytes))
            .await
            .unwrap();
        String::from_utf8(bytes).unwrap()
    }

    /// Everything until the other end closes.
    pub(crate) async fn rest(&mut self) -> String {
        let mut rest = String::new();
        patiently("the connection to close", self.0.read_to_string(&mut rest))
            .await
            .unwrap();
        rest
    }

    async fn line(&mut self) -> String {
        let mut line = String::new();
        patiently("a line", self.0.read_line(&mut line))
            .await
            .unwrap();
        line.strip_suffix("\r\n").expect("a whole line").to_owned()
    }
}

impl Wire {
    /// Says that nothing more will be sent, and stays to read.
    pub(crate) async fn half_close(&mut self) {
        self.0.shutdown().await.unwrap();
    }

    /// Whether neither a byte nor a close has arrived.
    pub(crate) fn is_silent(&mut self) -> bool {
        self.0.fill_buf().now_or_never().is_none()
    }

    /// Whether a close has arrived, with nothing before it.
    pub(crate) fn is_closed(&mut self) -> bool {
        matches!(self.0.fill_buf().now_or_never(), Some(Ok([])))
    }

    pub(crate) fn reset(self) {
        self.0.get_ref().set_zero_linger().unwrap();
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Head {
    pub(crate) start: String,
    headers: Vec<(String, String)>,
}

impl Head {
    pub(crate) fn status(&self) -> u16 {
        self.start.split(' ').nth(1).unwrap().parse().unwrap()
    }

    /// The value of each line with this name.
    pub(crate) fn all(&self, name: &str) -> Vec<&str> {
        let named = self.headers.iter().filter(|header| header.0 == name);
        named.map(|header| header.1.as_str()).collect()
    }

    pub(crate) fn sorted_names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self
            .headers
            .iter()
            .map(|header| header.0.as_str())
            .collect();
        names.sort_unstable();
        names
    }
}
