//! The refusal, as a model and a browser read it.

use serde_json::json;
use testkit::Caller;

use crate::rig::Rig;
use testkit::session::IS_MANUAL;

/// The runner cuts what it shows the model at this many UTF-16 units.
const SHOWN_TO_THE_MODEL: usize = 2000;

on_redis!(
    a_refusal_has_the_shape_of_agentas_own,
    a_long_name_is_given_whole_and_never_quoted,
    any_name_stays_text,
    a_browser_can_read_a_refusal,
);

async fn a_refusal_has_the_shape_of_agentas_own(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Q3 plan").await;
    let reply = s.refuses(Caller::AGENT, "X").await;
    assert_eq!(reply.header("content-type"), Some("application/json"));
    let next_step = reply.json()["detail"]["next_step"].to_string();
    assert!(next_step.contains("replacing_name") && next_step.contains("replacing_revision"));
    let expected = json!({"detail": {
        "code": IS_MANUAL,
        "message": "This session is named \"Q3 plan\", and a person named it.",
        "retryable": false,
        "next_step": reply.json()["detail"]["next_step"],
        "details": {"name_revision": 1, "current_name": "Q3 plan"},
    }});
    assert_eq!(reply.json(), expected);
}

async fn a_long_name_is_given_whole_and_never_quoted(rig: Rig) {
    for (length, is_quoted) in [(120, true), (121, false), (10_000, false)] {
        let (s, name) = (rig.session(length), "🦀".repeat(length));
        s.rename(Caller::BROWSER, &name).await;
        let pair = s.keeps(&name).await;
        for reply in [
            s.refuses(Caller::AGENT, "X").await,
            s.refuses(Caller::LEGACY_AGENT, "X").await,
            s.try_rename(Caller::AGENT, "").await,
            s.try_replace("X", &("Other".into(), 1)).await,
        ] {
            let detail = &reply.json()["detail"];
            let prose = format!("{}{}", detail["message"], detail["next_step"]);
            assert_eq!(prose.contains('🦀'), is_quoted, "{length}: {prose}");
            assert!(is_quoted || prose.contains("details.current_name"));
            let shown: Vec<_> = reply
                .text()
                .encode_utf16()
                .take(SHOWN_TO_THE_MODEL)
                .collect();
            assert!(String::from_utf16_lossy(&shown).contains(r#""name_revision":1,"#));
        }
        s.replace("Short", &pair).await;
    }
}

async fn any_name_stays_text(rig: Rig) {
    let s = rig.session("s");
    for name in [
        r#"a "quoted" \ name"#,
        "line\r\nnameguard: applied",
        "\u{1b}[2J<script>'; --",
        "日本語 e\u{301} \u{2028} 👩‍👩‍👧",
        r#"","name":"other"#,
    ] {
        s.rename(Caller::BROWSER, name).await;
        s.replace("Asked for", &s.keeps(name).await).await;
    }
}

async fn a_browser_can_read_a_refusal(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    for (origin, is_allowed) in [
        ("http://localhost:3000", true),
        ("https://other.example", false),
    ] {
        let mut request = Caller::AUTO_TITLE.rename("s", "A title");
        let headers = request.headers_mut();
        headers.insert("origin", origin.parse().unwrap());
        headers.insert("accept-encoding", "gzip, br".parse().unwrap());
        let reply = s.send(request).await;
        s.assert_refused(&reply, IS_MANUAL, "Mine");
        let allowed = reply.header("access-control-allow-origin");
        assert_eq!(allowed, is_allowed.then_some(origin));
        if is_allowed {
            let credentials = reply.header("access-control-allow-credentials");
            assert_eq!(credentials, Some("true"));
            assert!(reply.header("vary").unwrap().contains("Origin"));
        }
    }
}
