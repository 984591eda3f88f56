//! The proxy as a tower service.

use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use http::{HeaderValue, Request, Response, StatusCode, Version};

use super::body::ResponseBody;
use super::connection::RequestBody;
use super::connector::{Connector, NoRoots};
use super::error::Error;
use super::headers;
use super::pool::Pool;
use super::upstream::Upstream;
use super::websocket::{self, Handshake};
use crate::hop_by_hop::strip_hop_by_hop;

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
        headers::normalize(request);
        *request.version_mut() = Version::HTTP_11;
        headers::reframe(request);

        let headers = request.headers_mut();
        headers::set_host(headers, self.pool.upstream());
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
            if headers::has_unknown_coding(response.headers()) {
                return Err(Error::UnknownCoding);
            }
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
