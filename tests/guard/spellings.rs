//! Every spelling that reaches the API's handler is judged or turned down. None slips through.

use bytes::Bytes;
use http::Method;
use testkit::Caller;
use testkit::client::Request;
use testkit::standin::Route;

use crate::rig::Rig;
use testkit::session::{IS_MANUAL, Session, assert_problem};

const PATH: &str = "/api/sessions/streams/header";
const QUERY: &str = "session_id=s&name_source=automatic";
const BODY: &str = r#"{"name":"X"}"#;

on_redis!(
    every_path_that_reaches_the_handler_is_judged,
    a_path_or_method_that_misses_the_handler_passes_untouched,
    every_spelling_of_the_query_is_judged,
    every_readable_spelling_of_the_body_is_judged,
    what_the_api_would_take_and_the_gateway_cannot_judge_is_turned_down,
    a_credential_that_will_be_stripped_does_not_pass_for_a_persons,
);

/// A key's write, which only `name_source` makes automatic.
fn post(target: &str, body: impl Into<Bytes>) -> Request {
    Caller::SCRIPT.request(Method::POST, target, body)
}

fn typed(content_type: Option<&str>) -> Request {
    let mut request = post(&format!("{PATH}?{QUERY}"), BODY);
    let headers = request.headers_mut();
    match content_type {
        Some(value) => headers.insert("content-type", value.parse().unwrap()),
        None => headers.remove("content-type"),
    };
    request
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

/// Checks that the request is refused over a person's name, and lands over the agent's.
async fn assert_judged(s: &Session, request: Request) {
    println!("{request:?}");
    s.rename(Caller::BROWSER, "Mine").await;
    s.assert_refused(&s.send(request.clone()).await, IS_MANUAL, "Mine");
    s.rename(Caller::BROWSER, "").await;
    s.assert_applied(&s.send(request).await, "X");
}

async fn every_path_that_reaches_the_handler_is_judged(rig: Rig) {
    let s = rig.session("s");
    for path in [
        PATH,
        "/sessions/streams/header",
        "/api/api/api/sessions/streams/header",
        "/api/sessions/streams/header/",
        "/%61pi/%73essions/streams/heade%72",
        "/api%2Fapi/sessions%2Fstreams%2fheader",
        "/api/sessions/streams/header%2F",
        "/api/sessions/streams/header%0A",
        "/api/sessions/streams/header%0a/",
        &format!("{}{PATH}", rig.gateway.url()),
    ] {
        for method in [Method::POST, Method::PUT] {
            let request = Caller::SCRIPT.request(method, &format!("{path}?{QUERY}"), BODY);
            assert_judged(&s, request).await;
        }
    }
}

async fn a_path_or_method_that_misses_the_handler_passes_untouched(rig: Rig) {
    let s = rig.session("s");
    for (method, path, status) in [
        (Method::PATCH, PATH, 405),
        (Method::DELETE, PATH, 405),
        (Method::POST, "/api/sessions/streams/header//", 404),
        (Method::POST, "/api/sessions/x/../streams/header", 404),
        (Method::POST, "/api/Sessions/streams/header", 404),
        (Method::POST, "/api/sessions/streams/heade%2572", 404),
        (Method::POST, "/api/sessions/streams/header/%0A", 404),
        (Method::POST, "/api/sessions/streams/header;a=b", 404),
    ] {
        let target = format!("{path}?{QUERY}");
        let reply = s.send(Caller::SCRIPT.request(method, &target, BODY)).await;
        assert_eq!((reply.status, reply.verdict()), (status, None), "{path}");
        let calls = rig.api.take_calls();
        let seen: Vec<_> = calls
            .iter()
            .map(|c| (c.uri.to_string(), &*c.body))
            .collect();
        assert_eq!(seen, [(target, BODY.as_bytes())]);
    }
    // The route is guarded under any prefix, and the API still says that there is no such path.
    for prefix in ["/", "/v1"] {
        let reply = s.send(post(&format!("{prefix}{PATH}?{QUERY}"), BODY)).await;
        assert_eq!((reply.status, reply.verdict()), (404, Some("forwarded")));
    }
}

async fn every_spelling_of_the_query_is_judged(rig: Rig) {
    let s = rig.session("s");
    for query in [
        "session_id=other&session_id=s&name_source=automatic",
        "session_id=a.b&session_id=s&name_source=automatic",
        "session%5Fid=%73&name%5fsource=%61utomatic",
        "session_id=s&name_source=manual&name_source=automatic",
        "session_id=s&name_source=bogus&name_source=automatic",
        "&&x&name_source=automatic&=&session_id=s&",
        "x=1;session_id=other&session_id=s&name_source=automatic",
        "session_id=s&author=auto",
    ] {
        assert_judged(&s, post(&format!("{PATH}?{query}"), BODY)).await;
    }
    assert_eq!(rig.api.row("other"), None);
}

async fn every_readable_spelling_of_the_body_is_judged(rig: Rig) {
    let s = rig.session("s");
    let with_bom = format!("\u{feff}{BODY}");
    let bodies: [Bytes; _] = [
        r#"{"name":"Mine","name":"X"}"#.into(),
        r#"{"name":null,"name":"X"}"#.into(),
        r#"{"name":5,"name":"X"}"#.into(),
        r#"{"n\u0061me":"\u0058"}"#.into(),
        "\r\n {\t\"name\" : \"X\" }\n".into(),
        r#"{"name":"X","name_source":"manual","session_id":"other"}"#.into(),
        r#"{"name":"X","big":1e999,"half":"\ud800"}"#.into(),
        utf16(&with_bom, u16::to_le_bytes).into(),
        utf16(&with_bom, u16::to_be_bytes).into(),
        with_bom.into(),
    ];
    for body in bodies {
        assert_judged(&s, post(&format!("{PATH}?{QUERY}"), body)).await;
    }
    for content_type in [
        "APPLICATION/JSON",
        "application/vnd.x+json",
        "application/json; charset=utf-16",
    ] {
        assert_judged(&s, typed(Some(content_type))).await;
    }
    for (header, value) in [
        ("transfer-encoding", "chunked"),
        ("content-encoding", "gzip"),
        ("accept-encoding", "gzip;q=0"),
        ("expect", "100-continue"),
    ] {
        let mut request = post(&format!("{PATH}?{QUERY}"), BODY);
        request.headers_mut().insert(header, value.parse().unwrap());
        assert_judged(&s, request).await;
    }
}

async fn what_the_api_would_take_and_the_gateway_cannot_judge_is_turned_down(rig: Rig) {
    let s = rig.session("s");
    let target = format!("{PATH}?{QUERY}");
    let utf32: Vec<_> = BODY.bytes().flat_map(|byte| [byte, 0, 0, 0]).collect();
    for request in [
        post(&format!("{PATH}?session_id=s%0A"), BODY),
        post(&target, r#"{"name":"X","x":NaN}"#),
        post(&target, utf16(BODY, u16::to_le_bytes)),
        post(&target, utf16(BODY, u16::to_be_bytes)),
        post(&target, [&[0xff, 0xfe, 0, 0], &utf32[..]].concat()),
        post(&target, utf32),
        typed(None),
        typed(Some("text/plain")),
    ] {
        println!("{request:?}");
        let reply = s.send(request).await;
        assert!(matches!(reply.status, 400 | 422), "{reply:?}");
        assert_problem(&reply, reply.status, "rejected");
    }
    assert_eq!(rig.api.count(Route::Write), 0);
}

async fn a_credential_that_will_be_stripped_does_not_pass_for_a_persons(rig: Rig) {
    let s = rig.session("s");
    s.user_says("A title");
    s.rename(Caller::BROWSER, "Mine").await;
    // The API will see only the cookie: this is a browser's auto-title, not a key's write.
    let mut request = Caller::LEGACY_BROWSER.rename("s", "A title");
    let key = Caller::PYTHON.read("s");
    request.headers_mut().extend(key.headers().clone());
    let hop_by_hop = "authorization".parse().unwrap();
    request.headers_mut().insert("connection", hop_by_hop);
    s.assert_refused(&s.send(request).await, IS_MANUAL, "Mine");
}
