//! What the API is sent, and how many calls a rename costs.

use http::Method;
use serde_json::json;
use testkit::standin::{Route, StandIn};
use testkit::{Caller, client};

use crate::rig::Rig;

on_redis!(
    the_api_is_sent_what_was_judged,
    the_gateways_own_calls_carry_the_callers_headers_and_scope,
    an_edit_that_sets_no_name_passes_as_it_came,
    a_caller_that_accepts_gzip_is_recorded_and_answered,
    a_person_is_recorded_under_the_name_they_sent_whatever_the_answer_shows,
    a_rename_in_steady_state_costs_at_most_two_calls,
);

fn routes_called(api: &StandIn) -> Vec<Route> {
    api.take_calls().iter().map(|call| call.route).collect()
}

async fn the_api_is_sent_what_was_judged(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    let target = "/api/sessions/streams/header?session_id=other&later=a%20b&session_id=s";
    let body = r#"{"name":"Lost","name":" Asked for ","description":" kept ",
        "replacing_name":"Mine","replacing_revision":1,"later":{"exact":12345678901234567890123}}"#;
    let request = Caller::LEGACY_AGENT.request(Method::POST, target, body);
    s.assert_applied(&s.send(request).await, "Asked for");

    let write = rig.api.calls().pop().unwrap();
    let mut params: Vec<_> = write
        .params
        .iter()
        .map(|(k, v)| format!("{k}={v}"))
        .collect();
    params.sort();
    assert_eq!(
        params,
        ["later=a b", "name_source=automatic", "session_id=s"]
    );
    let later = &write.json()["later"];
    let expected = json!({"name": "Asked for", "description": " kept ", "later": later});
    assert_eq!((&write.method, write.json()), (&Method::POST, expected));
    let text = str::from_utf8(&write.body).unwrap();
    assert!(text.contains("12345678901234567890123") && !text.contains("Lost"));
}

async fn the_gateways_own_calls_carry_the_callers_headers_and_scope(rig: Rig) {
    const HEADERS: [(&str, &str); 3] = [
        ("host", "agenta.example"),
        ("rid", "anti-csrf"),
        (
            "traceparent",
            "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
        ),
    ];
    let s = rig.session("s");
    s.user_says("A title");
    rig.api.write_around("s", "Found");
    let target = "/api/sessions/streams/header?session_id=s&workspace_id=w1";
    let mut request = Caller::LEGACY_BROWSER.request(Method::PUT, target, r#"{"name":"Mine"}"#);
    for (name, value) in HEADERS {
        request.headers_mut().insert(name, value.parse().unwrap());
    }
    s.assert_applied(&s.send(request).await, "Mine");
    for call in rig.api.calls() {
        assert_eq!(call.param("workspace_id"), Some("w1"), "{call:?}");
        for (name, value) in HEADERS {
            assert_eq!(call.headers[name], value, "{call:?}");
        }
    }
    let routes = routes_called(&rig.api);
    assert!(routes.contains(&Route::Read) && routes.contains(&Route::Transcript));
}

async fn an_edit_that_sets_no_name_passes_as_it_came(rig: Rig) {
    let s = rig.session("s");
    let target = "/api/sessions/streams/header/?session_id=s&visibility=team";
    for body in ["{}", r#"{ "description": "recap" }"#, r#"{"name":null}"#] {
        let request = Caller::LEGACY_AGENT.request(Method::POST, target, body);
        assert_eq!(s.send(request).await.status, 200);
        let calls = rig.api.take_calls();
        let seen: Vec<_> = calls
            .iter()
            .map(|c| (c.uri.to_string(), &*c.body))
            .collect();
        assert_eq!(seen, [(target.to_owned(), body.as_bytes())]);
    }
    assert!(rig.store.load(&s).await.is_empty());
}

async fn a_caller_that_accepts_gzip_is_recorded_and_answered(rig: Rig) {
    let s = rig.session("s");
    s.user_says("A title");
    for name in ["A title", "Mine"] {
        let mut request = Caller::LEGACY_BROWSER.rename("s", name);
        let accepted = "gzip, deflate, br".parse().unwrap();
        request.headers_mut().insert("accept-encoding", accepted);
        s.assert_applied(&s.send(request).await, name);
    }
    assert_eq!(s.keeps("Mine").await.1, 2);
}

async fn a_person_is_recorded_under_the_name_they_sent_whatever_the_answer_shows(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::AGENT, "Mine").await;
    let mut late = s.leave_unanswered(Caller::AGENT, "Late").await;
    let (rename, write) = s.stall(Caller::BROWSER, "Mine").await;
    late.commit();
    write.overtaken();
    assert_eq!(rename.reply().await.status, 200);
    s.regains("Mine").await;
    s.keeps("Mine").await;
}

async fn a_rename_in_steady_state_costs_at_most_two_calls(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::AGENT, "First").await;
    rig.api.take_calls();
    s.rename(Caller::AGENT, "Second").await;
    assert_eq!(routes_called(&rig.api), [Route::Read, Route::Write]);
    for person in [Caller::BROWSER, Caller::PYTHON] {
        s.rename(person, "A new credential").await;
        assert_eq!(routes_called(&rig.api), [Route::Read, Route::Write]);
        s.rename(person, "Mine").await;
        assert_eq!(routes_called(&rig.api), [Route::Write]);
    }
    s.keeps("Mine").await;
    assert_eq!(routes_called(&rig.api), [Route::Read]);
}

#[tokio::test]
async fn a_rename_costs_three_trips_to_redis_at_most_a_refusal_one_and_other_routes_none() {
    let rig = Rig::redis().await;
    let s = rig.session("s");
    s.rename(Caller::AGENT, "First").await;
    let redis = rig.store.redis();
    for (caller, status, most) in [
        (Caller::AGENT, 200, 3),
        (Caller::BROWSER, 200, 3),
        (Caller::AGENT, 409, 1),
    ] {
        // The fewest of several: a write that a busy machine holds up renews its lock.
        let mut trips = Vec::new();
        for round in 0..3 {
            let before = redis.store_calls().await;
            let reply = s.try_rename(caller, &format!("{caller:?} {round}")).await;
            assert_eq!(reply.status, status);
            trips.push(redis.store_calls().await - before);
        }
        assert!(trips.iter().min() <= Some(&most), "{caller:?}: {trips:?}");
    }
    let before = redis.store_calls().await;
    assert_eq!(s.send(Caller::AGENT.read("s")).await.status, 200);
    assert_eq!(
        client::get(rig.gateway.addr, "/api/health").await.status,
        200
    );
    assert_eq!(redis.store_calls().await, before);
}
