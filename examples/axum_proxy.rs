//! The guarded proxy inside an axum application, beside routes of your own.
//!
//! ```text
//! cargo run --example axum_proxy -- http://127.0.0.1:8000 ./nameguard-data 127.0.0.1:8700
//! ```

use std::env;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::error_handling::HandleError;
use axum::http::StatusCode;
use axum::routing::get;
use nameguard::NameGuardLayer;
use nameguard::proxy::{self, Proxy};
use nameguard::store::Embedded;
use tokio::net::TcpListener;
use tower::Layer;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let argument = |place| {
        env::args()
            .nth(place)
            .context("usage: axum_proxy API_URL DATA_DIR ADDRESS")
    };
    let proxy = Proxy::new(argument(1)?.parse()?)?;
    let guard = NameGuardLayer::new(Arc::new(Embedded::open(argument(2)?.as_ref())?));

    // Handle errors outside the guard: it needs to know whether a failed write was sent.
    let bad_gateway = async |error: proxy::Error| (StatusCode::BAD_GATEWAY, error.to_string());
    let app = Router::new()
        .route("/hello", get(async || "Hello\n"))
        .fallback_service(HandleError::new(guard.layer(proxy), bad_gateway));

    let listener = TcpListener::bind(argument(3)?).await?;
    axum::serve(listener, app)
        .with_graceful_shutdown(async { drop(tokio::signal::ctrl_c().await) })
        .await?;
    guard.drain().await;
    Ok(())
}
