//! Legacy and native replicas of the API in any order, behind one gateway.

use http::Method;
use serde_json::json;
use testkit::standin::{Kind, On, Route};
use testkit::{Caller, client};

use crate::rig::Rig;
use testkit::session::IS_MANUAL;

on_redis!(
    native_learns_the_true_source,
    an_old_tabs_auto_title_blocks_the_agent_only_if_it_went_round_the_gateway,
    an_upgrade_a_roll_back_and_an_upgrade_do_not_block_the_agent,
    natives_refusal_over_a_name_that_the_gateway_had_not_seen_stands,
    a_later_api_that_turns_down_an_empty_write_still_gets_its_renames,
);

async fn native_learns_the_true_source(rig: Rig) {
    rig.api.set_kind(Kind::Native);
    let s = rig.session("s");
    s.user_says("A title");
    let is_stamped = || rig.api.row("s").unwrap().stamped;
    s.rename(Caller::LEGACY_AGENT, "The agent's").await;
    assert!(!is_stamped());
    s.rename(Caller::LEGACY_BROWSER, "Mine").await;
    assert!(is_stamped());
}

async fn an_old_tabs_auto_title_blocks_the_agent_only_if_it_went_round_the_gateway(rig: Rig) {
    rig.api.set_kind(Kind::Native);
    let (through, round) = (rig.session("through"), rig.session("round"));
    for s in [through.clone(), round.direct()] {
        s.try_rename(Caller::LEGACY_BROWSER, "A title").await;
        let is_stamped = rig.api.row(&s.id).unwrap().stamped;
        assert!(is_stamped, "native takes it for a person's");
        s.user_says("A title");
    }
    through.rename(Caller::LEGACY_AGENT, "First").await;
    through.rename(Caller::AGENT, "Second").await;
    round.keeps("A title").await;
}

async fn an_upgrade_a_roll_back_and_an_upgrade_do_not_block_the_agent(rig: Rig) {
    let s = rig.session("s");
    rig.api.set_kind(Kind::Native);
    s.rename(Caller::BROWSER, "Mine").await;
    rig.api.set_kind(Kind::Legacy);
    s.rename(Caller::BROWSER, "").await;
    s.rename(Caller::AGENT, "First").await;
    rig.api.set_kind(Kind::Native);
    assert!(rig.api.row("s").unwrap().stamped, "native missed the clear");
    s.rename(Caller::AGENT, "Second").await;
    s.rename(Caller::LEGACY_AGENT, "Third").await;
}

async fn natives_refusal_over_a_name_that_the_gateway_had_not_seen_stands(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::AGENT, "First").await;
    s.rename(Caller::AGENT, "Second").await;
    rig.api.set_kind(Kind::Native);
    let writes = rig.api.count(Route::Write);

    let (agent, write) = s.stall_at(On::write(), Caller::AGENT, "Stale").await;
    client::send(rig.server.addr, Caller::BROWSER.rename("s", "Mine")).await;
    write.release();
    let refusal = agent.reply().await;
    s.assert_refused(&refusal, IS_MANUAL, "Mine");
    assert_eq!(rig.api.count(Route::Write), writes + 2, "sent again");

    rig.api.set_kind(Kind::Legacy);
    assert_eq!(s.keeps("Mine").await, refusal.pair());
    rig.api.set_kind(Kind::Native);
    s.replace("Asked for", &refusal.pair()).await;
}

async fn a_later_api_that_turns_down_an_empty_write_still_gets_its_renames(rig: Rig) {
    rig.api.set_kind(Kind::Later);
    let s = rig.session("s");
    s.rename(Caller::LEGACY_AGENT, "First").await;
    s.rename(Caller::LEGACY_AGENT, "Second").await;

    let target = "/api/sessions/streams/header?session_id=s&visibility=team";
    let share = Caller::BROWSER.request(Method::PUT, target, "{}");
    assert_eq!(s.send(share).await.status, 200);
    let unknown = s
        .edit(Caller::BROWSER, json!({"name": "Mine", "x": 1}))
        .await;
    assert_eq!(
        (unknown.status, unknown.verdict()),
        (422, Some("forwarded"))
    );
    s.rename(Caller::LEGACY_AGENT, "Third").await;
}
