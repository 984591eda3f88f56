//! Redis fails, forgets or answers late.

use testkit::redis::Redis;
use testkit::standin::{On, Role, Route};
use testkit::{Caller, Gateway, eventually};

use crate::rig::Rig;
use crate::telemetry::QUEUED;
use testkit::session::{CHANGED, Session, assert_problem};

#[tokio::test]
async fn a_dead_redis_is_ridden_out() {
    ride_out(Redis::kill, Redis::restart).await;
}

#[tokio::test]
async fn a_frozen_redis_is_ridden_out() {
    ride_out(async |redis| redis.freeze(), async |redis| redis.thaw()).await;
}

#[tokio::test]
async fn a_full_redis_is_ridden_out() {
    let fill = async |redis: &Redis| redis.set_full(true).await;
    ride_out(fill, async |redis| redis.set_full(false).await).await;
}

#[tokio::test]
async fn a_read_only_redis_is_ridden_out() {
    let demote = async |redis: &Redis| redis.set_read_only(true).await;
    ride_out(demote, async |redis| redis.set_read_only(false).await).await;
}

async fn ride_out(fail: impl AsyncFnOnce(&Redis), mend: impl AsyncFnOnce(&Redis)) {
    let rig = Rig::redis().await;
    let [s, deleted] = ["s", "deleted"].map(|id| rig.session(id));
    // So that the transcript would not protect the name: only the gateway's record can.
    s.user_says("Mine");
    s.rename(Caller::AGENT, "The agent's").await;
    fail(rig.store.redis()).await;

    let writes = rig.api.count(Route::Write);
    let refusal = s.try_rename(Caller::AGENT, "Unsent").await;
    assert_problem(&refusal, 503, "unavailable");
    assert_eq!(rig.api.count(Route::Write), writes);
    tokio::join!(rename_unrecorded(&s), rename_unrecorded(&deleted));
    rig.api.delete(&deleted.id);
    assert_eq!(
        s.send(Caller::AGENT.read("s")).await.name().unwrap(),
        "Mine"
    );

    mend(rig.store.redis()).await;
    queue_drains(&rig.gateway).await;
    s.keeps("Mine").await;
    assert_eq!(rig.api.row(&deleted.id), None, "revived");
    rig.session("new").rename(Caller::AGENT, "Recovered").await;
}

#[tokio::test]
async fn a_late_auto_title_is_not_forwarded_while_redis_is_down() {
    let rig = Rig::redis().await;
    let s = rig.session("s");
    s.user_says("A title");
    s.rename(Caller::LEGACY_BROWSER, "Mine").await;
    rig.store.redis().kill().await;
    let title = s.try_rename(Caller::LEGACY_BROWSER, "A title").await;
    assert_problem(&title, 503, "unavailable");
    let person = s.try_rename(Caller::LEGACY_BROWSER, "Still mine").await;
    assert_eq!((person.status, &*s.name()), (200, "Still mine"));
}

#[tokio::test]
async fn a_person_is_recorded_afterwards_when_redis_dies_before_the_commit() {
    let rig = Rig::redis().await;
    let s = rig.session("s");
    s.user_says("Mine");
    let (person, write) = s.stall(Caller::BROWSER, "Mine").await;
    rig.store.redis().kill().await;
    write.release();
    let reply = person.reply().await;
    assert_eq!((reply.status, reply.verdict()), (200, Some("unrecorded")));
    rig.store.redis().restart().await;
    queue_drains(&rig.gateway).await;
    s.keeps("Mine").await;
}

#[tokio::test]
async fn a_write_that_lands_over_an_unrecorded_rename_is_undone() {
    let rig = Rig::redis().await;
    let s = rig.session("s");
    let mut late = s.leave_unanswered(Caller::AGENT, "Late").await;
    rig.store.redis().freeze();
    rename_unrecorded(&s).await;
    late.commit();
    rig.store.redis().thaw();
    queue_drains(&rig.gateway).await;
    s.keeps("Mine").await;
}

#[tokio::test]
async fn the_newer_of_two_renames_queued_on_two_replicas_stands() {
    let rig = Rig::redis().await;
    let other = rig.replica().await;
    let (here, there) = (rig.session("s"), rig.session("s").via(&other));
    here.rename(Caller::AGENT, "The agent's").await;
    rig.store.redis().kill().await;
    here.try_rename(Caller::BROWSER, "Older").await;
    rename_unrecorded(&there).await;

    // The replica with the older rename gets to Redis first.
    other.freeze();
    rig.store.redis().restart().await;
    queue_drains(&rig.gateway).await;
    other.thaw();
    queue_drains(&other).await;
    here.keeps("Mine").await;
}

#[tokio::test]
async fn a_queued_rename_gives_way_to_one_made_after_the_outage() {
    let rig = Rig::redis().await;
    let other = rig.replica().await;
    let (here, there) = (rig.session("s"), rig.session("s").via(&other));
    rig.store.redis().kill().await;
    rename_unrecorded(&there).await;
    other.freeze();
    rig.store.redis().restart().await;
    let is_recorded =
        async || here.try_rename(Caller::BROWSER, "Newer").await.verdict() == Some("applied");
    eventually("a rename to be recorded", is_recorded).await;
    other.thaw();
    queue_drains(&other).await;
    here.keeps("Newer").await;
}

#[tokio::test]
async fn a_person_who_cannot_read_is_recorded_after_an_outage() {
    let rig = Rig::redis().await;
    let s = rig.session("s");
    s.user_says("Mine");
    rig.store.redis().kill().await;
    s.try_rename(Caller::SCRIPT.role(Role::WriteOnly), "Mine")
        .await;
    rig.store.redis().restart().await;
    queue_drains(&rig.gateway).await;
    s.keeps("Mine").await;
}

#[tokio::test]
async fn a_flush_loses_no_name_and_brings_no_revision_back() {
    let rig = Rig::redis().await;
    let s = rig.session("s");
    s.user_says("A title");
    s.rename(Caller::BROWSER, "Mine").await;
    let mut spent = Vec::new();
    for _ in 0..3 {
        let pair = s.keeps("Mine").await;
        assert!(!spent.contains(&pair), "{pair:?} came back");
        s.replace("Asked for", &pair).await;
        spent.push(pair);
        rig.store.redis().flush().await;
        s.rename(Caller::BROWSER, "Mine").await;
        for pair in &spent {
            s.assert_refused(&s.try_replace("Replayed", pair).await, CHANGED, "Mine");
        }
        rig.store.redis().flush().await;
    }
}

#[tokio::test]
async fn a_flush_under_a_watch_does_not_stop_the_undo() {
    let rig = Rig::redis().await;
    let s = rig.session("s");
    let mut late = s.leave_unanswered(Caller::AGENT, "Late").await;
    s.rename(Caller::BROWSER, "Mine").await;
    rig.store.redis().flush().await;
    late.commit();
    s.regains("Mine").await;
    s.keeps("Mine").await;
}

#[tokio::test]
async fn a_flush_under_a_persons_write_does_not_lose_its_stamp() {
    let rig = Rig::redis().await;
    let s = rig.session("s");
    s.user_says("Mine");
    let (person, write) = s.stall(Caller::BROWSER, "Mine").await;
    rig.store.redis().flush().await;
    write.release();
    s.assert_applied(&person.reply().await, "Mine");
    s.keeps("Mine").await;
}

#[tokio::test]
async fn lost_scripts_and_dropped_connections_go_unnoticed() {
    let rig = Rig::redis().await;
    let s = rig.session("s");
    s.user_says("Mine");
    s.rename(Caller::BROWSER, "Mine").await;
    let pair = s.keeps("Mine").await;
    let redis = rig.store.redis();
    redis.flush_scripts().await;
    assert_eq!(s.keeps("Mine").await, pair);
    redis.drop_connections().await;
    assert_eq!(s.keeps("Mine").await, pair);

    let (person, write) = s.stall_at(On::write(), Caller::BROWSER, "Newer").await;
    redis.flush_scripts().await;
    redis.drop_connections().await;
    write.release();
    s.assert_applied(&person.reply().await, "Newer");
    assert_eq!(s.keeps("Newer").await.1, pair.1 + 1);
}

#[tokio::test]
async fn a_store_call_that_is_answered_late_blocks_nobody() {
    let rig = Rig::redis().await;
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    let pair = s.keeps("Mine").await;
    // The call waits in the socket, and runs when its sender has long gone.
    rig.store.redis().freeze();
    assert_problem(&s.try_replace("Unsent", &pair).await, 503, "unavailable");
    rig.store.redis().thaw();
    s.rename(Caller::BROWSER, "Newer").await;
    assert!(s.keeps("Newer").await.1 > pair.1);
}

async fn rename_unrecorded(s: &Session) {
    let reply = s.try_rename(Caller::BROWSER, "Mine").await;
    assert_eq!((reply.status, reply.verdict()), (200, Some("unrecorded")));
    assert_eq!(s.name(), "Mine");
}

pub(crate) async fn queue_drains(gateway: &Gateway) {
    let is_empty = async || gateway.metric(QUEUED, &[]).await == 0.0;
    eventually("the outage queue to drain", is_empty).await;
}
