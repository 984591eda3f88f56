//! A plain reverse proxy as a tower service.
//!
//! Bodies stream both ways with no cap on size or duration. A request that may have reached the
//! upstream is never sent again, and [`Error::is_not_sent`] tells the caller which case it is in.

mod body;
mod connection;
mod connector;
mod error;
mod headers;
mod pool;
pub(crate) mod tcp;
mod upstream;
mod websocket;

use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::HOST;
use http::{HeaderValue, Request, Response, StatusCode, Version};
use http_body::Body;
use tower::BoxError;

pub use self::body::ResponseBody;
use self::connector::Connector;
pub use self::connector::NoRoots;
pub use self::error::Error;
pub(crate) use self::headers::{strip_hop_by_hop, translate_http2};
use self::pool::Pool;
pub use self::upstream::{InvalidUpstream, Upstream};
use self::websocket::Handshake;

/// A body that the proxy can send upstream.
pub trait RequestBody: Body<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static {}

impl<B: Body<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static> RequestBody for B {}

/// Forwards each request to one upstream over HTTP/1.1. Clones share a pool of connections.
pub struct Proxy<B: RequestBody> {
    pool: Arc<Pool<B>>,
    client: Option<HeaderValue>,
}

impl<B: RequestBody> Proxy<B> {
    /// Makes a proxy with an empty pool. Nothing connects before the first request.
    pub fn new(upstream: Upstream) -> Result<Self, NoRoots> {
        let pool = Arc::new(Pool::new(Connector::new(upstream)?));
        Ok(Self { pool, client: None })
    }

    /// A clone that appends `address` to each request's `X-Forwarded-For`.
    pub fn for_client(&self, address: IpAddr) -> Self {
        Self {
            pool: self.pool.clone(),
            client: HeaderValue::try_from(address.to_canonical().to_string()).ok(),
        }
    }

    /// Rewrites what belongs to the caller's hop, and keeps the rest as it came.
    fn prepare(&self, request: &mut Request<B>) -> Option<Handshake> {
        let handshake = Handshake::take_from(request);
        translate_http2(request);
        *request.version_mut() = Version::HTTP_11;
        headers::reframe(request);

        let headers = request.headers_mut();
        headers
            .entry(HOST)
            .or_insert_with(|| self.pool.upstream().host_header());
        if let Some(client) = &self.client {
            headers::append_forwarded_for(headers, client);
        }
        if handshake.is_some() {
            websocket::announce(headers);
        }
        handshake
    }
}

impl<B: RequestBody> Clone for Proxy<B> {
    fn clone(&self) -> Self {
        Self {
            pool: self.pool.clone(),
            client: self.client.clone(),
        }
    }
}

impl<B: RequestBody> tower::Service<Request<B>> for Proxy<B> {
    type Response = Response<ResponseBody<B>>;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Self::Response, Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        let handshake = self.prepare(&mut request);
        let pool = self.pool.clone();
        Box::pin(async move {
            let (mut response, connection) = pool.send(request).await?;
            *response.version_mut() = Version::HTTP_11;
            strip_hop_by_hop(response.headers_mut());
            if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                let handshake = handshake.ok_or(Error::UnaskedUpgrade)?;
                handshake.complete(&mut response, connection);
                return Ok(response.map(ResponseBody::detached));
            }
            Ok(response.map(|body| ResponseBody::new(body, connection, pool)))
        })
    }
}
