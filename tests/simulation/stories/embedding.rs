//! The layer inside someone else's application.

use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::State;
use axum::http::{Request, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use testkit::session::{IS_MANUAL, Session};
use testkit::standin::StandIn;
use testkit::{Caller, client};
use tower::{Layer, ServiceBuilder, ServiceExt, service_fn};
use tracing::{Instrument, info_span};

use super::log::Log;
use super::rig::Rig;
use crate::{FIRST_MESSAGE, SESSION};

/// An API with one session, whose routes each take only their own requests.
fn small_api() -> Router {
    type Name = Arc<Mutex<Value>>;
    async fn read(State(name): State<Name>) -> Json<Value> {
        Json(json!({"stream": {"id": "row", "project_id": "p", "name": *name.lock().unwrap()}}))
    }
    async fn write(State(name): State<Name>, Json(body): Json<Value>) -> Json<Value> {
        *name.lock().unwrap() = body["name"].clone();
        read(State(name)).await
    }
    Router::new()
        .route("/api/sessions/streams/", get(read))
        .route("/api/sessions/streams/header", post(write).put(write))
        .with_state(Name::default())
}

#[tokio::test(start_paused = true)]
async fn a_guard_laid_over_each_route_works_or_says_what_is_wrong() {
    let (rig, _) = Rig::start();
    let layer = || rig.gateway.layer.clone();
    for app in [small_api().layer(layer()), small_api().route_layer(layer())] {
        let s = Session::behind(app, &rig.api, SESSION);
        s.try_rename(Caller::BROWSER, "Mine").await;
        let reply = s.try_rename(Caller::AGENT, "Stale").await;
        let names_the_cause = reply.status >= 500 && reply.text().contains("Router::layer");
        assert!(
            names_the_cause || reply.code().as_deref() == Some(IS_MANUAL),
            "{reply:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_guard_around_the_whole_router_works() {
    let (rig, _) = Rig::start();
    let app = Router::new().fallback_service(rig.gateway.layer.layer(small_api()));
    let s = Session::behind(app, &rig.api, SESSION);
    assert_eq!(s.try_rename(Caller::AGENT, "The agent's").await.status, 200);
    assert_eq!(s.try_rename(Caller::BROWSER, "Mine").await.status, 200);
    assert_eq!(s.try_rename(Caller::AGENT, "Stale").await.pair().0, "Mine");
}

#[tokio::test(start_paused = true)]
async fn a_proxys_html_error_is_relayed_and_not_blamed_on_the_router() {
    let (rig, _) = Rig::start();
    let page = "<html><title>400 Request Header Or Cookie Too Large</title></html>";
    let nginx = Router::new().fallback(async move || (StatusCode::BAD_REQUEST, page));
    let s = Session::behind(rig.gateway.layer.layer(nginx), &rig.api, SESSION);
    let reply = s.try_rename(Caller::AGENT, "The agent's").await;
    assert_eq!((reply.status, &*reply.text()), (400, page));
}

fn routed(api: &StandIn) -> Router {
    let api = api.clone();
    Router::new().fallback(async move |request: Request<Body>| api.oneshot(request).await.unwrap())
}

#[tokio::test(start_paused = true)]
async fn the_route_is_guarded_under_any_prefix() {
    for prefix in ["/v1", "/agenta/v2", "/sessions"] {
        for guard_is_outermost in [true, false] {
            println!("{prefix} {guard_is_outermost}");
            let (rig, _) = Rig::start();
            let (guard, api) = (&rig.gateway.layer, routed(&rig.api));
            let app = if guard_is_outermost {
                Router::new().fallback_service(guard.layer(Router::new().nest_service(prefix, api)))
            } else {
                Router::new().nest_service(prefix, guard.layer(api))
            };
            let add_prefix = move |mut request: client::Request| {
                *request.uri_mut() = format!("{prefix}{}", request.uri()).parse().unwrap();
                request
            };
            let app = ServiceBuilder::new().map_request(add_prefix).service(app);
            let s = Session::behind(app, &rig.api, SESSION);
            rig.api.heartbeat(SESSION, FIRST_MESSAGE);
            s.user_says(FIRST_MESSAGE);
            s.rename(Caller::LEGACY_AGENT, "The agent's").await;
            s.rename(Caller::LEGACY_BROWSER, "Mine").await;
            s.keeps("Mine").await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_guarded_write_keeps_the_callers_span() {
    let log = Log::capture();
    let (rig, _) = Rig::start();
    let api = rig.api.clone();
    let traced = service_fn(move |request| {
        tracing::info!("a call");
        api.clone().oneshot(request)
    });
    let s = Session::behind(rig.gateway.layer.layer(traced), &rig.api, SESSION);
    let span = info_span!("the caller's");
    s.rename(Caller::AGENT, "The agent's")
        .instrument(span)
        .await;

    let events = [log.events("a call"), log.events("verdict")].concat();
    assert_eq!(events.len(), rig.api.calls().len() + 1);
    assert!(
        events.iter().all(|event| event["span"] == "the caller's"),
        "{events:?}"
    );
}
