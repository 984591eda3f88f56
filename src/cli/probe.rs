//! One small request with no credential, for `check` and `healthcheck`.

use std::time::Duration;

use anyhow::{Context, anyhow};
use bytes::{Bytes, BytesMut};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use tokio::time::timeout;
use tower::ServiceExt;

use crate::proxy::{Proxy, Upstream};

pub(super) const PATIENCE: Duration = Duration::from_secs(4);
/// Enough for any answer of Agenta's or the gateway's; the rest of a longer one is left unread.
const BODY_LIMIT: usize = 16 * 1024;

pub(super) async fn send(
    to: &Upstream,
    request: Request<Full<Bytes>>,
) -> anyhow::Result<Response<Bytes>> {
    let exchange = async {
        let (head, mut rest) = Proxy::new(to.clone())?.oneshot(request).await?.into_parts();
        let mut body = BytesMut::new();
        while body.len() < BODY_LIMIT
            && let Some(frame) = rest.frame().await
        {
            body.extend(frame?.into_data());
        }
        anyhow::Ok(Response::from_parts(head, body.freeze()))
    };
    let silence = || Err(anyhow!("timed out after {PATIENCE:?}"));
    let answer = timeout(PATIENCE, exchange)
        .await
        .unwrap_or_else(|_| silence());
    // The outer layers speak of "the upstream", which this may not be.
    answer
        .map_err(|error| anyhow!("{}", error.root_cause()))
        .with_context(|| format!("no answer from {to}"))
}

pub(super) async fn get(from: &Upstream, path: &str) -> anyhow::Result<Response<Bytes>> {
    send(from, Request::get(path).body(Full::default())?).await
}
