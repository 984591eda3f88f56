//! The layer around an API of your own, with its journals in Redis so that replicas share them.
//!
//! ```text
//! cargo run --example redis -- redis://127.0.0.1:6379 127.0.0.1:8700
//! ```

use std::env;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use nameguard::NameGuardLayer;
use nameguard::store::Redis;
use testkit::standin::StandIn;
use tokio::net::TcpListener;
use tower::{Layer, ServiceExt};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let argument = |place| {
        env::args()
            .nth(place)
            .context("usage: redis REDIS_URL ADDRESS")
    };
    let store = Redis::new(argument(1)?.parse()?)?;
    let guard = NameGuardLayer::new(Arc::new(store));

    // Your router goes here. The guard wraps all of it, as it also reads sessions through it.
    let stand_in = StandIn::legacy();
    let api = Router::new().fallback(async move |request: axum::extract::Request| {
        (stand_in.oneshot(request).await).map_err(|_| axum::http::StatusCode::BAD_REQUEST)
    });
    let app = Router::new().fallback_service(guard.layer(api));

    let listener = TcpListener::bind(argument(2)?).await?;
    axum::serve(listener, app)
        .with_graceful_shutdown(async { drop(tokio::signal::ctrl_c().await) })
        .await?;
    guard.drain().await;
    Ok(())
}
