//! `NameGuardLayer` around an axum app, called in process: no socket but Redis's.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::Request;
use http_body_util::BodyExt;
use nameguard::NameGuardLayer;
use nameguard::store::Redis;
use tower::{Layer, ServiceExt};

use super::pass_through::download;
use super::renames::{Rename, unique_id};
use crate::bench::Bench;
use crate::load::{Work, micros};
use crate::report::Report;

pub(super) async fn cost(bench: &Bench, report: &mut Report) {
    let api = bench.api.clone();
    let bare =
        Router::new().fallback(async move |request: Request| api.oneshot(request).await.unwrap());
    let store = Redis::new(bench.redis.url().parse().unwrap()).unwrap();
    let guarded = NameGuardLayer::new(Arc::new(store)).layer(bare.clone());
    // Both are nested, so that the layer is the only difference.
    let apps = [
        Router::new().fallback_service(bare),
        Router::new().fallback_service(guarded),
    ];

    let mut rows = Vec::new();
    for rename in [None, Some(Rename::Person), Some(Rename::Agent)] {
        let measure = async |app: &Router| match rename {
            None => [time_each(app, &download(1), 200_000).await],
            Some(rename) => [time_each(app, &rename.work(unique_id()), 5_000).await],
        };
        let [[without], [with]] = bench.medians(apps.each_ref(), measure).await;
        let name = rename.map_or("Another route", Rename::name);
        rows.push(format!("{name} | {without:.2} µs | {with:.2} µs"));
    }
    report.table("layer", "Request | Without the layer | With it", rows);
}

async fn time_each(app: &Router, work: &Work, count: usize) -> f64 {
    let began = Instant::now();
    for sent in 0..count {
        let Ok(response) = app.clone().oneshot((work.request)(0, sent)).await;
        assert_eq!(response.status(), work.status);
        response.into_body().collect().await.unwrap();
    }
    micros(began.elapsed()) / count as f64
}
