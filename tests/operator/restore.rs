//! `restore`.

use testkit::standin::Route;
use testkit::{Caller, record};

use crate::support::{AUDIT, Stack};

const NOTHING: &str = "there is nothing to restore";

async fn source(stack: &Stack) -> String {
    stack.inspect("s1").await["records"][0]["source"].to_string()
}

#[tokio::test]
async fn it_brings_back_a_name_that_observe_mode_saw_replaced() {
    let stack = Stack::observing().await;
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    for name in ["Chat", "Another chat"] {
        stack.gateway.send(Caller::AGENT.rename("s1", name)).await;
    }
    let ran = stack.run(&["restore", "s1"]).await.exits(0);
    ran.says("restored \"Q3 plan\" in place of \"Another chat\"");
    assert_eq!(source(&stack).await, r#""person""#);
    stack.run(&["restore", "s1"]).await.exits(1).says(NOTHING);
    assert_eq!(stack.api.name("s1").unwrap(), "Q3 plan");
}

#[tokio::test]
async fn it_asks_the_transcript_itself_about_a_name_that_bypassed_the_gateway() {
    let stack = Stack::embedded().await;
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    stack.agent_goes_round("s1", "Chat");
    stack.run(&["restore", "s1"]).await.exits(0);
    assert_eq!(stack.api.name("s1").unwrap(), "Q3 plan");
}

#[tokio::test]
async fn it_writes_nothing_on_a_guess() {
    let stack = Stack::embedded().await;
    stack.api.heartbeat("filled", "Plan the launch");
    for session in ["filled", "newer", "typed-round", "unproven", "made-again"] {
        stack.rename(Caller::BROWSER, session, "Q3 plan").await;
    }
    stack.rename(Caller::BROWSER, "newer", "Q4 plan").await;
    stack
        .api
        .ingest("typed-round", [record::user_message("Hello")]);
    for session in ["typed-round", "unproven"] {
        stack.api.write_around(session, "Q4 plan");
    }
    stack.api.delete("made-again");
    stack.agent_goes_round("made-again", "Chat");

    let writes = stack.api.count(Route::Write);
    for session in ["filled", "newer", "typed-round", "unproven", "made-again"] {
        let ran = stack.run(&["restore", session]).await;
        ran.exits(1).says(NOTHING).says("--entry");
    }
    assert_eq!(stack.api.count(Route::Write), writes);
}

#[tokio::test]
async fn it_writes_the_entry_that_it_is_given() {
    let stack = Stack::embedded().await;
    stack.rename(Caller::AGENT, "s1", "Chat").await;
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    let agents = stack.inspect("s1").await["history"][0]["entry"].to_string();
    stack
        .run(&["restore", "s1", "--entry", &agents])
        .await
        .exits(0);
    let refusal = stack
        .gateway
        .send(Caller::AGENT.rename("s1", "Stale"))
        .await;
    assert_eq!(refusal.pair().0, "Chat");

    for (args, status, cause) in [
        (&["restore", "s1", "--entry", "1000000"][..], 1, "no entry"),
        (&["restore", "a&b"], 2, "session_id must be"),
        (&["restore", "absent"], 1, "no session"),
    ] {
        stack.run(args).await.exits(status).says(cause);
    }
    assert_eq!(stack.api.row("absent"), None);
}

#[tokio::test]
async fn a_script_keeps_the_present_name_unless_that_has_changed() {
    let stack = Stack::embedded().await;
    stack.lose_name("s1", "Chat").await;
    stack.run(&AUDIT).await.exits(1);
    for choice in [&["restore", "s1"][..], &["restore", "s1", "--keep"]] {
        let ran = stack
            .run(&[choice, &["--if-named", "Older"]].concat())
            .await;
        ran.exits(1).says("has changed to \"Chat\"");
    }
    assert_eq!(source(&stack).await, r#""replaced""#);

    let ran = stack
        .run(&["restore", "s1", "--keep", "--if-named", "Chat"])
        .await;
    ran.exits(0).says("keeps the name \"Chat\"");
    assert_eq!(source(&stack).await, r#""person""#);
    stack.run(&AUDIT).await.exits(0).says("0 replaced");
}
