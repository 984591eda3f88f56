//! Keeps a stale automatic rename from replacing the name that a person gave an Agenta session.
//!
//! [`NameGuardLayer`] wraps any HTTP service that serves or proxies Agenta's API. It judges the
//! writes that set a session's name, and lets everything else straight through. The `nameguard`
//! binary is this layer around a [`proxy::Proxy`].
//!
//! ```
//! use std::sync::{Arc, Mutex};
//!
//! use axum::extract::State;
//! use axum::http::Request;
//! use axum::routing::{get, post};
//! use axum::{Json, Router};
//! use nameguard::NameGuardLayer;
//! use nameguard::store::Embedded;
//! use serde_json::{Value, json};
//! use tower::{Layer, ServiceExt};
//!
//! // An API with one session, which takes any name from anyone.
//! type Name = Arc<Mutex<Value>>;
//!
//! async fn read(State(name): State<Name>) -> Json<Value> {
//!     Json(json!({"stream": {"id": "row", "project_id": "project", "name": *name.lock().unwrap()}}))
//! }
//!
//! async fn write(State(name): State<Name>, Json(body): Json<Value>) -> Json<Value> {
//!     *name.lock().unwrap() = body["name"].clone();
//!     read(State(name)).await
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), tower::BoxError> {
//! # let data_dir = tempfile::tempdir()?;
//! let api = Router::new()
//!     .route("/sessions/streams/", get(read))
//!     .route("/sessions/streams/header", post(write).put(write))
//!     .with_state(Name::default());
//!
//! let guard = NameGuardLayer::new(Arc::new(Embedded::open(data_dir.path())?));
//! let app = Router::new().fallback_service(guard.layer(api));
//!
//! let rename = |source: &str, name: &str| {
//!     Request::post(format!("/sessions/streams/header?session_id=s1&name_source={source}"))
//!         .header("content-type", "application/json")
//!         .body(json!({"name": name}).to_string())
//! };
//! assert_eq!(app.clone().oneshot(rename("manual", "Q3 plan")?).await?.status(), 200);
//! assert_eq!(app.clone().oneshot(rename("automatic", "Chat about plans")?).await?.status(), 409);
//!
//! guard.drain().await;
//! # Ok(())
//! # }
//! ```

// The model shares a store with the simulation, which knows this crate by its name.
#[cfg(all(test, feature = "cli"))]
extern crate self as nameguard;

// Each module imports only from those above it.
mod naming;

mod agenta;

pub mod store;

mod hop_by_hop;

#[cfg(feature = "proxy")]
pub mod proxy;

mod guard;

#[cfg(feature = "cli")]
mod server;

#[cfg(feature = "cli")]
mod cli;

pub use agenta::LegacyAgent;
/// The binary's entry point.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main;
pub use guard::telemetry::describe as describe_metrics;
pub use guard::{Body, Builder, Mode, NameGuard, NameGuardLayer};
