//! Two gateways on one Redis.

use futures_util::future::join_all;
use testkit::Caller;
use testkit::standin::On;

use crate::rig::Rig;
use testkit::session::{CHANGED, IS_MANUAL};

on_both_stores!(of_many_calls_with_one_authorization_one_lands);

#[tokio::test]
async fn a_name_given_on_one_replica_is_protected_on_the_other() {
    let rig = Rig::redis().await;
    let other = rig.replica().await;
    let (here, there) = (rig.session("s"), rig.session("s").via(&other));
    here.user_says("Mine");
    here.rename(Caller::BROWSER, "Mine").await;
    let pair = there.keeps("Mine").await;
    here.replace("Asked for", &pair).await;
    there.rename(Caller::BROWSER, "Mine").await;
    there.assert_refused(&there.try_replace("X", &pair).await, CHANGED, "Mine");
}

/// The person's rename commits between the agent's read and its write.
#[tokio::test]
async fn a_rename_that_arrives_mid_flight_on_another_replica_is_not_overwritten() {
    let rig = Rig::redis().await;
    let other = rig.replica().await;
    let (here, there) = (rig.session("s"), rig.session("s").via(&other));
    there.rename(Caller::AUTO_TITLE, "A title").await;
    let (agent, mut read) = here.stall_at(On::read(), Caller::AGENT, "Stale").await;
    read.commit();

    there.rename(Caller::BROWSER, "Mine").await;
    read.release();

    here.assert_refused(&agent.reply().await, IS_MANUAL, "Mine");
    assert_eq!(here.names_sent(), ["A title", "Mine"]);
}

#[tokio::test]
async fn an_agent_that_arrives_mid_flight_on_another_replica_is_refused() {
    let rig = Rig::redis().await;
    let other = rig.replica().await;
    let (here, there) = (rig.session("s"), rig.session("s").via(&other));
    there.rename(Caller::AUTO_TITLE, "A title").await;
    let (person, write) = here.stall(Caller::BROWSER, "Mine").await;

    let agent = rig
        .begin_behind_the_lock(&there, Caller::AGENT, "Stale")
        .await;
    write.release();

    here.assert_applied(&person.reply().await, "Mine");
    here.assert_refused(&agent.reply().await, IS_MANUAL, "Mine");
}

#[tokio::test]
async fn a_frozen_replica_that_wakes_with_a_stale_verdict_loses() {
    let rig = Rig::redis().await;
    let other = rig.replica().await;
    let (here, there) = (rig.session("s"), rig.session("s").via(&other));
    here.rename(Caller::AUTO_TITLE, "A title").await;
    let (agent, write) = there.stall(Caller::AGENT, "Stale").await;
    other.freeze();
    write.release();
    here.rename(Caller::BROWSER, "Mine").await;
    let pair = here.keeps("Mine").await;
    other.thaw();
    agent.reply().await;
    assert_eq!(here.keeps("Mine").await, pair);
}

#[tokio::test]
async fn a_person_wins_a_race_with_agents_on_both_replicas() {
    let rig = Rig::redis().await;
    let other = rig.replica().await;
    let races = (0..20).map(async |i| {
        let (here, there) = (rig.session(i), rig.session(i).via(&other));
        let renames = [
            here.begin(Caller::AGENT, "One"),
            there.begin(Caller::LEGACY_AGENT, "Two"),
            here.begin(Caller::BROWSER, "Mine"),
            there.begin(Caller::AGENT, "Three"),
        ];
        let replies = join_all(renames.map(|rename| rename.reply())).await;
        assert_eq!(replies[2].status, 200);
        there.keeps("Mine").await;
    });
    join_all(races).await;
}

async fn of_many_calls_with_one_authorization_one_lands(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    let pair = s.keeps("Mine").await;
    let calls = (0..16).map(async |i| s.try_replace(&format!("Name {i}"), &pair).await);
    let (landed, refused): (Vec<_>, Vec<_>) =
        (join_all(calls).await.into_iter()).partition(|reply| reply.status == 200);
    assert_eq!(landed.len(), 1);
    for reply in refused {
        s.assert_refused(&reply, CHANGED, &landed[0].name().unwrap());
    }
}
