//! `--mode observe`: everything is seen and recorded, and nothing is changed.

use http::Method;
use testkit::Caller;
use testkit::standin::{Kind, Route, StandIn};

use crate::rig::Rig;

const OBSERVE: [&str; 2] = ["--mode", "observe"];

on_redis!(
    a_stale_rename_lands_and_is_reported,
    each_write_is_forwarded_as_it_came,
    what_was_observed_is_enforced_later,
    natives_refusal_is_relayed_and_not_resent,
    a_rename_that_native_authorized_stays_protected,
    a_late_write_is_not_undone,
);

fn writes(api: &StandIn) -> Vec<(String, Vec<u8>)> {
    let calls = api.take_calls();
    let writes = calls.iter().filter(|call| call.route == Route::Write);
    writes
        .map(|w| (w.uri.to_string(), w.body.to_vec()))
        .collect()
}

async fn a_stale_rename_lands_and_is_reported(mut rig: Rig) {
    rig.restart_with(&OBSERVE).await;
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    let reply = s.try_rename(Caller::LEGACY_AGENT, "Stale").await;
    assert_eq!((reply.status, reply.verdict()), (200, Some("would-refuse")));
    assert_eq!(s.name(), "Stale");
    // The person may have asked for that name, so enforcing would protect it too.
    s.try_rename(Caller::LEGACY_AGENT, "Later").await;
    for reason in ["named-by-person", "replaced"] {
        let labels = [("verdict", "would-refuse"), ("reason", reason)];
        let count = rig.gateway.metric(crate::telemetry::VERDICTS, &labels);
        assert_eq!(count.await, 1.0, "{reason}");
    }
}

async fn each_write_is_forwarded_as_it_came(mut rig: Rig) {
    rig.restart_with(&OBSERVE).await;
    let s = rig.session("s");
    for (query, body) in [
        ("session_id=x&session_id=s", r#"{ "name": " Padded " }"#),
        ("session_id=s", r#"{"name":"X","replacing_revision":"7"}"#),
        ("session_id=s&name_source=bogus", r#"{"name":"Y"}"#),
        ("session_id=s%0A", r#"{"name":"Z"}"#),
        ("session_id=s", r#"{"name":"Unjudged","x":NaN}"#),
        (
            "session_id=s",
            &format!(r#"{{"name":"{}"}}"#, "n".repeat(100_000)),
        ),
    ] {
        let target = format!("/api/sessions/streams/header/?{query}");
        let request = Caller::LEGACY_AGENT.request(Method::POST, &target, body.to_owned());
        let reply = s.send(request).await;
        assert_eq!(reply.status, 200, "{query}: {reply:?}");
        assert!(writes(&rig.api) == [(target, body.into())], "{body:.60}");
    }
}

async fn what_was_observed_is_enforced_later(mut rig: Rig) {
    rig.restart_with(&OBSERVE).await;
    let (kept, replaced) = (rig.session("kept"), rig.session("replaced"));
    for s in [&kept, &replaced] {
        s.user_says("Mine");
        s.rename(Caller::SCRIPT, "Mine").await;
    }
    replaced.try_rename(Caller::LEGACY_AGENT, "Stale").await;

    rig.restart_with(&[]).await;
    kept.via(&rig.gateway).keeps("Mine").await;
    replaced.via(&rig.gateway).keeps("Stale").await;
}

async fn natives_refusal_is_relayed_and_not_resent(mut rig: Rig) {
    rig.restart_with(&OBSERVE).await;
    rig.api.set_kind(Kind::Native);
    let s = rig.session("s");
    s.user_says("A title");
    s.rename(Caller::LEGACY_BROWSER, "A title").await;
    let reply = s.try_rename(Caller::AGENT, "The agent's").await;
    assert_eq!((reply.status, reply.verdict()), (409, Some("forwarded")));
    assert_eq!(writes(&rig.api).len(), 2);
}

async fn a_rename_that_native_authorized_stays_protected(mut rig: Rig) {
    rig.restart_with(&OBSERVE).await;
    rig.api.set_kind(Kind::Native);
    let s = rig.session("s");
    // A found name sets the gateway's revision apart from Agenta's.
    rig.api.heartbeat("s", "A title");
    s.rename(Caller::BROWSER, "Mine").await;
    let refusal = s.try_rename(Caller::AGENT, "Asked for").await;
    let asked = s.try_replace("Asked for", &refusal.pair()).await;
    assert_eq!(asked.status, 200);

    rig.restart_with(&[]).await;
    s.via(&rig.gateway).keeps("Asked for").await;
    assert_eq!(asked.verdict(), Some("applied"));
}

async fn a_late_write_is_not_undone(mut rig: Rig) {
    rig.restart_with(&OBSERVE).await;
    let s = rig.session("s");
    let mut late = s.leave_unanswered(Caller::AGENT, "Late").await;
    s.rename(Caller::BROWSER, "Mine").await;
    late.commit();
    // Draining settles whatever is watched.
    rig.gateway.terminate();
    assert!(rig.gateway.exited().await.success());
    assert_eq!((s.name(), writes(&rig.api).len()), ("Late".into(), 2));
}

#[tokio::test]
async fn an_automatic_rename_passes_while_redis_is_down() {
    let mut rig = Rig::redis().await;
    rig.restart_with(&OBSERVE).await;
    rig.store.redis().kill().await;
    let s = rig.session("s");
    let reply = s.try_rename(Caller::AGENT, "The agent's").await;
    assert_eq!((reply.status, &*s.name()), (200, "The agent's"));
}
