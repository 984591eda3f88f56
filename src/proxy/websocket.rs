//! WebSocket upgrades.
//!
//! No other protocol is offered to the upstream. After an upgrade to h2c, say, a caller could send
//! requests through the tunnel that no layer above the proxy sees.

use http::header::{CONNECTION, UPGRADE};
use http::{HeaderMap, HeaderValue, Request, Response};
use hyper::body::Incoming;
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio::io::{self, AsyncWriteExt};

use super::connection::{Connection, RequestBody};
use crate::hop_by_hop::tokens;

/// The caller's side of an upgrade that the upstream has yet to accept.
pub(super) struct Handshake(OnUpgrade);

impl Handshake {
    pub(super) fn take_from<B>(request: &mut Request<B>) -> Option<Self> {
        let caller = request.extensions_mut().remove::<OnUpgrade>()?;
        let lists = |name, token: &[u8]| {
            tokens(request.headers(), name).any(|item| item.eq_ignore_ascii_case(token))
        };
        (lists(CONNECTION, b"upgrade") && lists(UPGRADE, b"websocket")).then_some(Self(caller))
    }

    /// Joins the two sockets once the caller has been sent `response`, the upstream's 101.
    pub(super) fn complete<B: RequestBody>(
        self,
        response: &mut Response<Incoming>,
        connection: Connection<B>,
    ) {
        announce(response.headers_mut());
        let upstream = hyper::upgrade::on(response);
        tokio::spawn(async move {
            if let (Ok(caller), Ok(upstream), ()) =
                tokio::join!(self.0, upstream, connection.finish())
            {
                // Either peer may hang up, and dropping both sockets tells the other.
                let _ = tunnel(caller, upstream).await;
            }
        });
    }
}

/// Lasts as long as the upstream has more to say: a write to one that has hung up never returns.
async fn tunnel(caller: Upgraded, upstream: Upgraded) -> io::Result<u64> {
    let (mut from_caller, mut to_caller) = io::split(TokioIo::new(caller));
    let (mut from_upstream, mut to_upstream) = io::split(TokioIo::new(upstream));
    let upward = async {
        io::copy(&mut from_caller, &mut to_upstream).await?;
        to_upstream.shutdown().await
    };
    tokio::select! {
        Err(error) = upward => Err(error),
        copied = io::copy(&mut from_upstream, &mut to_caller) => copied,
    }
}

/// Puts back the two hop-by-hop headers that carry the upgrade.
pub(super) fn announce(headers: &mut HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
}
