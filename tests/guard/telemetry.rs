//! What an operator sees of the guard's work.

use serde_json::json;
use testkit::{Caller, Scheme};

use crate::rig::Rig;

pub(crate) const VERDICTS: &str = "nameguard_verdicts_total";
pub(crate) const QUEUED: &str = "nameguard_outage_queue";

on_redis!(
    each_verdict_is_one_event,
    no_name_or_credential_is_logged_or_measured,
    a_bypass_and_an_undo_are_counted,
);

async fn each_verdict_is_one_event(mut rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::LEGACY_AGENT, "The agent's").await;
    s.rename(Caller::SCRIPT, "Mine").await;
    s.keeps("Mine").await;
    s.try_rename(Caller::SCRIPT.with(Scheme::Anonymous), "X")
        .await;
    s.try_rename(Caller::SCRIPT, " ").await;
    s.send(Caller::SCRIPT.read("s")).await;
    rig.gateway.terminate();
    rig.gateway.exited().await;

    let events = rig.gateway.events().into_iter();
    let verdicts: Vec<_> = events
        .filter(|event| event["message"] == "verdict")
        .map(|e| {
            json!([
                e["verdict"],
                e["status"],
                e["source"],
                e["code"],
                e["session"]
            ])
        })
        .collect();
    let expected = json!([
        ["applied", 200, "automatic", null, "s"],
        ["applied", 200, "person", null, "s"],
        ["refused", 409, "automatic", "session_name_is_manual", "s"],
        ["forwarded", 401, "person", null, "s"],
        ["rejected", 422, "none", "invalid_request", null],
    ]);
    assert_eq!(json!(verdicts), expected);
}

async fn no_name_or_credential_is_logged_or_measured(mut rig: Rig) {
    rig.restart_with(&["--log-level", "debug"]).await;
    let s = rig.session("s");
    s.user_says("Confidential title");
    s.rename(Caller::LEGACY_BROWSER, "Confidential title").await;
    let mut late = s.leave_unanswered(Caller::AGENT, "Confidential late").await;
    s.rename(Caller::LEGACY_BROWSER, "Confidential plan").await;
    late.commit();
    s.regains("Confidential plan").await;
    s.refuses(Caller::AGENT, "Confidential stale").await;
    s.edit(Caller::SCRIPT, json!({"name": ["Confidential list"]}))
        .await;
    rig.api.write_around("s", "Confidential bypass");
    s.keeps("Confidential bypass").await;

    let metrics = rig.gateway.metrics().await;
    rig.gateway.terminate();
    rig.gateway.exited().await;
    for output in [metrics, rig.gateway.log()] {
        assert!(output.contains("refused"), "{output}");
        assert!(!output.contains("Confidential"), "{output}");
        assert!(!output.contains(&Caller::SCRIPT.token()), "{output}");
    }
}

async fn a_bypass_and_an_undo_are_counted(rig: Rig) {
    let s = rig.session("s");
    let mut late = s.leave_unanswered(Caller::AGENT, "Late").await;
    s.rename(Caller::BROWSER, "Mine").await;
    late.commit();
    s.keeps("Mine").await;
    rig.api.write_around("s", "Unseen");
    s.keeps("Unseen").await;
    for counter in ["doubts", "undos", "unseen_changes"] {
        let counter = format!("nameguard_{counter}_total");
        assert_eq!(rig.gateway.metric(&counter, &[]).await, 1.0, "{counter}");
    }
    let refused = [("verdict", "refused"), ("source", "automatic")];
    assert_eq!(rig.gateway.metric(VERDICTS, &refused).await, 2.0);
}
