//! Bad input and a bad API get a quick, clear error, and change nothing.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::Method;
use http_body::Frame;
use http_body_util::StreamBody;
use serde_json::json;
use testkit::standin::{On, Route};
use testkit::{Caller, Reply, client, patiently};

use crate::rig::Rig;
use testkit::session::{Session, assert_problem};

const TARGET: &str = "/api/sessions/streams/header?session_id=s";
const BODY_LIMIT: usize = 64 * 1024;

on_redis!(
    an_oversize_body_is_turned_down_before_it_is_read,
    a_body_at_the_limit_is_judged,
    deep_nesting_is_harmless,
    a_body_of_the_wrong_shape_is_a_422_that_names_the_field,
    a_bad_query_is_turned_down,
    an_unreachable_api_is_a_502_that_leaves_no_trace,
    an_automatic_write_is_not_sent_when_the_read_fails,
    a_person_is_not_blocked_when_the_read_fails,
);

async fn post(s: &Session, target: &str, body: impl Into<Bytes>) -> Reply {
    let request = Caller::SCRIPT.request(Method::POST, target, body);
    s.send(request).await
}

async fn an_oversize_body_is_turned_down_before_it_is_read(rig: Rig) {
    // Neither body ever ends: one declares its size, the other shows it.
    for (sent, declared) in [(1, Some(1 << 30)), (BODY_LIMIT + 1, None)] {
        let start = Frame::data(Bytes::from(vec![b' '; sent]));
        let frames = stream::iter([Ok::<_, Infallible>(start)]).chain(stream::pending());
        let mut request = Caller::AGENT
            .rename("s", "X")
            .map(|_| StreamBody::new(frames));
        if let Some(length) = declared {
            request
                .headers_mut()
                .insert("content-length", length.into());
        }
        let response = patiently("a 413", client::open(rig.gateway.addr, request)).await;
        let reply = Reply::read(response.unwrap()).await.unwrap();
        assert_problem(&reply, 413, "rejected");
    }
    assert!(rig.api.calls().is_empty());
}

async fn a_body_at_the_limit_is_judged(rig: Rig) {
    let s = rig.session("s");
    let name = "n".repeat(BODY_LIMIT - r#"{"name":""}"#.len());
    s.rename(Caller::BROWSER, &name).await;
    s.keeps(&name).await;
    let over = s.try_rename(Caller::BROWSER, &(name + "n")).await;
    assert_problem(&over, 413, "rejected");
}

async fn deep_nesting_is_harmless(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    let nest = "[".repeat(30_000) + &"]".repeat(30_000);
    let target = format!("{TARGET}&name_source=automatic");
    for body in [
        format!(r#"{{"name":{nest}}}"#),
        format!(r#"{{"name":"X","replacing_revision":{nest}}}"#),
        "[".repeat(60_000),
    ] {
        assert_problem(&post(&s, &target, body).await, 422, "rejected");
    }
    let beside = post(&s, &target, format!(r#"{{"name":"X","x":{nest}}}"#)).await;
    assert!(matches!(beside.status, 409 | 422), "{beside:?}");
    s.keeps("Mine").await;
}

async fn a_body_of_the_wrong_shape_is_a_422_that_names_the_field(rig: Rig) {
    let s = rig.session("s");
    for (field, value) in [
        ("name", "5"),
        ("name", "true"),
        ("name", r#"["a"]"#),
        ("name", r#""   ""#),
        ("name", r#""\u001f""#),
        ("name", r#""a\u0000b""#),
        ("name", r#""a\ud800b""#),
        ("description", "5"),
        ("replacing_name", "1"),
        ("replacing_name", r#"" ""#),
        ("replacing_revision", "1.5"),
        ("replacing_revision", r#""x""#),
        ("replacing_revision", r#""""#),
        ("replacing_revision", "[1]"),
    ] {
        let body = format!(r#"{{"name":"X","{field}":{value}}}"#);
        println!("{body}");
        let reply = post(&s, TARGET, body).await;
        assert_problem(&reply, 422, "rejected");
        let error = &reply.json()["detail"][0];
        assert!(error["msg"].to_string().contains(field), "{error}");
        assert_eq!(error["loc"], json!(["body", field]));
    }
    for body in [
        "",
        "null",
        "[]",
        r#""name""#,
        r#"{"name":"#,
        r#"{"name":"X"}x"#,
    ] {
        assert_problem(&post(&s, TARGET, body).await, 422, "rejected");
    }
    let not_utf8 = post(&s, TARGET, &b"{\"name\":\"\xff\"}"[..]).await;
    assert!(matches!(not_utf8.status, 400 | 422), "{not_utf8:?}");
    assert!(rig.api.calls().is_empty());
}

async fn a_bad_query_is_turned_down(rig: Rig) {
    let s = rig.session("s");
    for (query, status) in [
        ("", 422),
        ("x=1;session_id=s", 422),
        ("session_id=", 400),
        ("session_id=a.b", 400),
        ("session_id=s+", 400),
        ("session_id=s&session_id=%7Bs%7D", 400),
        (&format!("session_id={}", "x".repeat(129)), 400),
        ("session_id=s&name_source=", 422),
        ("session_id=s&name_source=Automatic", 422),
    ] {
        println!("{query}");
        let target = format!("/api/sessions/streams/header?{query}");
        let reply = post(&s, &target, json!({"name": "X"}).to_string()).await;
        assert_problem(&reply, status, "rejected");
    }
    assert!(rig.api.calls().is_empty());
    let longest = rig.session("x".repeat(128));
    longest.rename(Caller::SCRIPT, "X").await;
}

async fn an_unreachable_api_is_a_502_that_leaves_no_trace(mut rig: Rig) {
    let before = rig.session("s");
    before.rename(Caller::AGENT, "The agent's").await;
    let stored = rig.store.load(&before).await;
    // A new gateway has no pooled connection, on which a request might have been sent.
    rig.gateway.restart().await;
    let (s, port) = (rig.session("s"), rig.server.addr.port());
    rig.server.stop().await;
    for caller in [Caller::AGENT, Caller::BROWSER, Caller::LEGACY_BROWSER] {
        assert_problem(&s.try_rename(caller, "Unsent").await, 502, "unavailable");
    }
    assert_eq!(rig.store.load(&s).await, stored);
    let _server = rig.api.serve_on(port).unwrap();
    s.rename(Caller::AGENT, "Still the agent's").await;
}

async fn an_automatic_write_is_not_sent_when_the_read_fails(rig: Rig) {
    let s = rig.session("s");
    rig.api.next(On::read(), |mut read| read.fail(503));
    assert_eq!(s.try_rename(Caller::AGENT, "X").await.status, 503);
    rig.api.next(On::read(), |mut read| read.reset());
    assert_problem(&s.try_rename(Caller::AGENT, "X").await, 502, "unavailable");
    // A 200 that is not the API's: no row can be read from it.
    rig.api.next(On::read(), |mut read| read.fail(200));
    assert_problem(&s.try_rename(Caller::AGENT, "X").await, 502, "unavailable");
    assert_eq!(rig.api.count(Route::Write), 0);
}

async fn a_person_is_not_blocked_when_the_read_fails(rig: Rig) {
    let s = rig.session("s");
    s.user_says("Mine");
    let outage = rig.api.every(On::read(), |mut read| read.fail(500));
    s.rename(Caller::BROWSER, "Mine").await;
    drop(outage);
    s.keeps("Mine").await;
}
