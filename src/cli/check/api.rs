//! Is the upstream Agenta, and does the public route cross a gateway?

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Request, Response, StatusCode};
use serde_json::Value;

use super::address::Address;
use super::finding::Finding;
use crate::cli::probe;
use crate::proxy::Upstream;

pub(super) const ENFORCE: &str = "Set the mode to enforce once the verdicts look right.";
const AT_THE_API: &str = "Point --upstream at the API's own port, as in http://api:8000.";

pub(super) async fn upstream(upstream: &Upstream) -> Finding {
    examine_upstream(upstream).await.unwrap_or_else(|error| {
        let remedy = "Start the API, or correct the scheme, host and port in --upstream.";
        Finding::failure(error).remedy(remedy)
    })
}

async fn examine_upstream(upstream: &Upstream) -> anyhow::Result<Finding> {
    let write = knock(&upstream.clone().into()).await?;
    if crossed_a_gateway(&write) {
        let fact =
            format!("{upstream} leads to a nameguard, so a rename would never reach the API");
        return Ok(Finding::failure(fact).remedy(AT_THE_API));
    }
    let health = probe::get(upstream, "/api/health").await?;
    let (write_status, health_status) = (write.status(), health.status());
    Ok(
        if is_turned_away_by_agenta(&write) && json(&health)["status"] == "ok" {
            Finding::ok(format!("{upstream} answers as Agenta does"))
        } else if health_status.is_server_error() {
            let fact = format!("{upstream} answers /api/health with {health_status}");
            Finding::failure(fact)
                .remedy("See why the API, or the proxy in front of it, is failing.")
        } else {
            Finding::failure(format!(
                "{upstream} is not Agenta's API: it answers /api/health with {health_status}, \
             and a rename that has no credential with {write_status}"
            ))
            .remedy(AT_THE_API)
        },
    )
}

pub(super) async fn route(public: &Address) -> Finding {
    let remedy = "Give --public-url the address that browsers use, as this machine can reach it.";
    match knock(public).await {
        Ok(answer) if crossed_a_gateway(&answer) => live_mode(public, &answer),
        Ok(_) if rewrites_paths(public).await => Finding::failure(format!(
            "renames sent to {public} lose their path on the gateway's route, and so fail"
        ))
        .remedy("Remove rewrite-target, or any other rewrite, from the gateway's Ingress."),
        Ok(answer) if is_turned_away_by_agenta(&answer) => Finding::failure(format!(
            "renames sent to {public} reach the API unguarded"
        ))
        .remedy("Route /api/sessions/streams/header to the gateway, and see that it is running."),
        Ok(answer) => {
            let status = answer.status();
            let fact = format!(
                "{public} answers a rename with {status}, from neither a nameguard nor the API"
            );
            let is_down = status.is_server_error();
            Finding::failure(fact).remedy(if is_down {
                "See that the route's backend is running."
            } else {
                remedy
            })
        }
        Err(error) => Finding::failure(error).remedy(remedy),
    }
}

fn live_mode(public: &Address, answer: &Response<Bytes>) -> Finding {
    let fact = format!("renames sent to {public} cross a nameguard");
    match answer.headers().get("nameguard-mode") {
        Some(mode) if mode == "enforce" => Finding::ok(format!("{fact} that enforces")),
        Some(_) => Finding::warning(format!("{fact} whose mode is observe, so none is refused"))
            .remedy(ENFORCE),
        None => Finding::ok(format!("{fact} that is too old to tell its mode")),
    }
}

/// The API answers 401 on any path, so the knock cannot show that its path was lost on the way.
/// The health route can: its second spelling takes the gateway's route, and its first does not.
async fn rewrites_paths(public: &Address) -> bool {
    let status = async |route| {
        probe::get(&public.origin, &public.path(route))
            .await
            .map(|it| it.status().as_u16())
    };
    let statuses = tokio::join!(status("/health"), status("/api/health"));
    matches!(statuses, (Ok(200), Ok(401 | 404)))
}

/// A header write that can change nothing: it has no credential, and its body is not JSON.
async fn knock(door: &Address) -> anyhow::Result<Response<Bytes>> {
    let write = Request::put(door.path("/sessions/streams/header?session_id=nameguard-check"))
        .header(CONTENT_TYPE, "application/json")
        // Keeps it out of the gateway's log and metrics, where it would pass for a refused rename.
        .header("nameguard-check", "1")
        .body("nameguard check".into())?;
    probe::send(&door.origin, write).await
}

fn crossed_a_gateway(answer: &Response<Bytes>) -> bool {
    answer.headers().contains_key("nameguard")
}

fn is_turned_away_by_agenta(answer: &Response<Bytes>) -> bool {
    answer.status() == StatusCode::UNAUTHORIZED && json(answer).get("detail").is_some()
}

fn json(answer: &Response<Bytes>) -> Value {
    serde_json::from_slice(answer.body()).unwrap_or_default()
}
