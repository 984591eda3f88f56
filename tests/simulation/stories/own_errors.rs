//! The gateway's own errors, as Agenta's clients read them.

use std::convert::Infallible;
use std::sync::atomic::Ordering::SeqCst;

use bytes::Bytes;
use futures_util::stream;
use http::header::{CONTENT_TYPE, ORIGIN};
use http::{HeaderValue, Method};
use http_body::Frame;
use http_body_util::StreamBody;
use serde_json::json;
use testkit::client::Request;
use testkit::standin::{Held, On};
use testkit::{Caller, Reply};
use tower::{Layer, ServiceExt};

use super::rig::Rig;
use crate::SESSION;

/// The API allows the first, and not the second.
const ORIGINS: [&str; 2] = ["http://localhost:3000", "https://app.example.com"];
const PATH: &str = "/api/sessions/streams/header";
const PAGE: Caller = Caller::BROWSER;

fn invalid_requests(caller: Caller) -> Vec<Request> {
    let target = format!("{PATH}?session_id={SESSION}");
    let mut untyped = caller.rename(SESSION, "Mine");
    untyped.headers_mut().remove(CONTENT_TYPE);
    vec![
        caller.rename(SESSION, "   "),
        caller.rename(SESSION, "\u{1c}\n"),
        caller.rename(SESSION, "a\0b"),
        caller.edit(SESSION, json!({"name": 7})),
        caller.edit(SESSION, json!({"description": []})),
        caller.edit(SESSION, json!({"name": "X", "replacing_revision": "one"})),
        caller.edit(SESSION, json!(["Mine"])),
        caller.marked("robot").rename(SESSION, "Mine"),
        caller.request(Method::PUT, &target, "{\"name\":"),
        caller.request(Method::PUT, PATH, "{\"name\":\"Mine\"}"),
        untyped,
    ]
}

#[tokio::test(start_paused = true)]
async fn a_422_has_the_list_that_the_python_client_parses() {
    let (_rig, s) = Rig::start();
    for request in invalid_requests(Caller::PYTHON) {
        println!("{request:?}");
        let reply = s.send(request).await;
        assert_eq!((reply.status, reply.verdict()), (422, Some("rejected")));
        let errors = reply.json()["detail"].as_array().cloned();
        let errors = errors.unwrap_or_else(|| panic!("expected a list: {reply:?}"));
        assert!(!errors.is_empty());
        for error in errors {
            let place = error["loc"].as_array().expect("a list in `loc`");
            assert!(place.iter().all(|it| it.is_string() || it.is_u64()));
            assert!(error["type"].is_string() && error["msg"].is_string());
        }
    }
}

fn from<B>(origin: Option<&'static str>, mut request: http::Request<B>) -> http::Request<B> {
    let origin = origin.map(|origin| (ORIGIN, HeaderValue::from_static(origin)));
    request.headers_mut().extend(origin);
    request
}

/// `provoke` gives the answer to a page of that origin, or to a caller that is no page.
async fn any_page_can_read(status: u16, provoke: impl AsyncFn(Option<&'static str>) -> Reply) {
    for origin in ORIGINS.map(Some).into_iter().chain([None]) {
        let reply = provoke(origin).await;
        assert_eq!(reply.status, status, "{reply:?}");
        let all = |name| Vec::from_iter(reply.headers.get_all(name));
        let origins = all("access-control-allow-origin");
        assert_eq!(origins, Vec::from_iter(origin), "{reply:?}");
        if origin.is_some() {
            assert_eq!(all("access-control-allow-credentials"), ["true"]);
            let vary = format!("{:?}", all("vary")).to_lowercase();
            assert!(vary.contains("origin"), "{vary}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn any_page_can_read_why_its_request_was_rejected() {
    let (_rig, s) = Rig::start();
    let long = "n".repeat(40_000);
    let mut rejected = vec![
        (400, PAGE.rename("not.an.id", "Mine")),
        (413, PAGE.rename(SESSION, &long.repeat(2))),
        (414, PAGE.rename(&format!("s1&padding={long}"), "Mine")),
    ];
    rejected.extend(invalid_requests(PAGE).into_iter().map(|it| (422, it)));
    for (status, request) in rejected {
        any_page_can_read(status, async |origin| {
            s.send(from(origin, request.clone())).await
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn any_page_can_read_that_its_body_took_too_long() {
    any_page_can_read(408, async |origin| {
        let (rig, _s) = Rig::start();
        let never = stream::pending::<Result<Frame<Bytes>, Infallible>>();
        let request = PAGE.rename(SESSION, "Mine").map(|_| StreamBody::new(never));
        let gateway = rig.gateway.layer.layer(rig.api.clone());
        let answer = gateway.oneshot(from(origin, request)).await.unwrap();
        Reply::read(answer).await.unwrap()
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn any_page_can_read_that_the_api_failed_or_stalled() {
    let failures: [(u16, fn(Held)); 2] = [(502, |mut call| call.reset()), (504, Held::stall)];
    for (status, failure) in failures {
        for (on, page) in [
            (On::any(), PAGE),
            (On::any(), Caller::AUTO_TITLE),
            (On::rename("Mine"), Caller::LEGACY_BROWSER),
        ] {
            any_page_can_read(status, async |origin| {
                let (rig, s) = Rig::start();
                let _failing = rig.api.every(on.clone(), failure);
                s.send(from(origin, page.rename(SESSION, "Mine"))).await
            })
            .await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn any_page_can_read_that_the_store_is_down() {
    any_page_can_read(503, async |origin| {
        let (rig, s) = Rig::start();
        rig.store.is_down.store(true, SeqCst);
        let title = Caller::AUTO_TITLE.rename(SESSION, "A title");
        s.send(from(origin, title)).await
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn only_a_page_that_the_api_allows_can_read_a_refusal() {
    let (_rig, s) = Rig::start();
    s.rename(PAGE, "Mine").await;
    for (origin, may_read) in ORIGINS.into_iter().zip([true, false]) {
        let title = Caller::AUTO_TITLE.rename(SESSION, "A title");
        let reply = s.send(from(Some(origin), title)).await;
        let allowed = reply.header("access-control-allow-origin");
        assert_eq!((reply.status, allowed), (409, may_read.then_some(origin)));
    }
}
