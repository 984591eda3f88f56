//! A small HTTP/1.1 client: one connection for each request, closed when its future is dropped.

use std::fmt;
use std::io::Read;
use std::net::SocketAddr;

use bytes::Bytes;
use flate2::read::GzDecoder;
use http::header::{CONTENT_ENCODING, HOST};
use http::{HeaderMap, HeaderValue, Response};
use http_body::Body;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;
use tower::BoxError;

use crate::patiently;

/// A request with its whole body.
pub type Request = http::Request<Full<Bytes>>;

/// Sends the request and reads the whole answer. Panics if there is none.
pub async fn send(to: SocketAddr, request: Request) -> Reply {
    let what = format!("an answer to {} {}", request.method(), request.uri());
    patiently(&what, try_send(to, request))
        .await
        .unwrap_or_else(|error| panic!("expected {what}: {error}"))
}

/// Sends the request and reads the whole answer, for as long as it takes.
pub async fn try_send(to: SocketAddr, request: Request) -> Result<Reply, BoxError> {
    Reply::read(open(to, request).await?).await
}

/// Fetches a path with no credential.
pub async fn get(from: SocketAddr, path: &str) -> Reply {
    let request = http::Request::get(path).body(Full::default());
    send(from, request.expect("a valid path")).await
}

/// Sends the request and returns as soon as the answer's head is in.
pub async fn open<B>(
    to: SocketAddr,
    mut request: http::Request<B>,
) -> Result<Response<Incoming>, BoxError>
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    let host = HeaderValue::try_from(to.to_string())?;
    request.headers_mut().entry(HOST).or_insert(host);
    let socket = TcpStream::connect(to).await?;
    socket.set_nodelay(true)?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?)
}

/// A whole answer, unzipped.
#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub async fn read<B>(response: Response<B>) -> Result<Self, BoxError>
    where
        B: Body<Error: Into<BoxError>>,
    {
        let (head, body) = response.into_parts();
        let mut body = body.collect().await.map_err(Into::into)?.to_bytes();
        if head.headers.contains_key(CONTENT_ENCODING) {
            let mut plain = Vec::new();
            GzDecoder::new(&body[..]).read_to_end(&mut plain)?;
            body = plain.into();
        }
        Ok(Self {
            status: head.status.as_u16(),
            headers: head.headers,
            body,
        })
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The gateway's `nameguard` header.
    pub fn verdict(&self) -> Option<&str> {
        self.header("nameguard")
    }

    /// The name of the row in the answer.
    pub fn name(&self) -> Option<String> {
        self.json()["stream"]["name"].as_str().map(str::to_owned)
    }

    /// The code in an error's envelope.
    pub fn code(&self) -> Option<String> {
        self.json()["detail"]["code"].as_str().map(str::to_owned)
    }

    /// Whether the answer tells the model that a person chose the name.
    pub fn credits_a_person(&self) -> bool {
        self.text().contains("a person named it")
    }

    /// The marker in a refusal. Panics if there is none.
    #[track_caller]
    pub fn marker(&self) -> String {
        match self.json()["detail"]["details"]["replace_marker"].as_str() {
            Some(marker) => marker.to_owned(),
            None => panic!("expected a refusal with a marker, got {self:?}"),
        }
    }

    /// The name and revision in a refusal. Panics on any other answer.
    #[track_caller]
    pub fn pair(&self) -> (String, u64) {
        let details = &self.json()["detail"]["details"];
        let name = details["current_name"].as_str().map(str::to_owned);
        match name.zip(details["name_revision"].as_u64()) {
            Some(pair) => pair,
            None => panic!("expected a refusal, got {self:?}"),
        }
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = self.verdict().unwrap_or("no verdict");
        write!(f, "{} ({verdict}) {:.600}", self.status, self.text())
    }
}
