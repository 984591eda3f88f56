//! Writes that the API commits after the gateway has stopped waiting for them.

use testkit::Caller;
use testkit::standin::{Held, Kind, On, Project, Route};

use crate::rig::Rig;
use testkit::session::{CHANGED, IS_MANUAL, Session, assert_problem};

on_redis!(
    a_stalled_write_is_undone_and_its_sender_refused,
    a_write_that_lands_after_a_reset_is_undone,
    a_write_that_lands_after_a_5xx_is_undone,
    a_write_that_outlives_its_gateway_is_undone,
    a_late_write_is_undone_on_a_native_replica_that_missed_the_stamp,
    with_every_gateway_restarted_the_next_guarded_write_undoes_it,
    a_late_write_that_harms_nobody_is_adopted,
    an_undo_that_fails_is_tried_again,
    an_undo_that_lands_late_is_undone_too,
    an_undo_that_outlives_its_gateway_is_undone_too,
    a_persons_stalled_write_gives_way_to_their_newer_one,
    a_persons_unanswered_write_gives_way_to_their_newer_one,
    a_session_revived_after_the_read_keeps_its_name,
    a_session_revived_after_the_empty_write_is_sent_nothing,
    an_authorization_that_landed_unanswered_is_spent,
    an_authorization_that_lands_after_the_person_reaffirms_is_undone,
    another_projects_unanswered_write_does_not_undo_a_name_here,
    too_many_unanswered_writes_stop_the_agent_and_not_a_person,
    a_late_auto_title_is_undone_like_any_late_write,
    a_late_clear_is_undone,
    a_late_write_is_undone_after_its_session_is_killed_and_revived,
    an_undo_does_not_bring_back_a_deleted_session,
);
on_embedded!(
    a_write_that_outlives_its_gateway_is_undone,
    with_every_gateway_restarted_the_next_guarded_write_undoes_it
);

async fn titled(rig: &Rig) -> Session {
    let s = rig.session("s");
    s.rename(Caller::AUTO_TITLE, "A title").await;
    s
}

/// Lets the write land over the name, and checks that the name comes back and is protected.
async fn assert_undone(s: &Session, mut late: Held, name: &str) {
    late.commit();
    assert_eq!(Some(s.name()), late.call().name(), "it did not land");
    s.regains(name).await;
    s.keeps(name).await;
}

async fn a_stalled_write_is_undone_and_its_sender_refused(rig: Rig) {
    let s = titled(&rig).await;
    let (agent, write) = s.stall(Caller::AGENT, "Late").await;
    s.rename(Caller::BROWSER, "Mine").await;
    write.release();
    s.assert_refused(&agent.reply().await, IS_MANUAL, "Mine");
}

async fn a_write_that_lands_after_a_reset_is_undone(rig: Rig) {
    let s = titled(&rig).await;
    let late = s.leave_unanswered(Caller::LEGACY_AGENT, "Late").await;
    s.rename(Caller::BROWSER, "Mine").await;
    assert_undone(&s, late, "Mine").await;
}

async fn a_write_that_lands_after_a_5xx_is_undone(rig: Rig) {
    let s = titled(&rig).await;
    let (agent, mut late) = s.stall(Caller::AGENT, "Late").await;
    late.fail(504);
    let reply = agent.reply().await;
    assert_eq!((reply.status, reply.verdict()), (504, Some("unknown")));
    s.rename(Caller::BROWSER, "Mine").await;
    assert_undone(&s, late, "Mine").await;
}

async fn a_write_that_outlives_its_gateway_is_undone(mut rig: Rig) {
    let (_agent, late) = titled(&rig).await.stall(Caller::AGENT, "Late").await;
    rig.gateway.restart().await;
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    assert_undone(&s, late, "Mine").await;
}

async fn a_late_write_is_undone_on_a_native_replica_that_missed_the_stamp(rig: Rig) {
    let s = titled(&rig).await;
    rig.api.set_kind(Kind::Native);
    let late = s.leave_unanswered(Caller::AGENT, "Late").await;
    rig.api.set_kind(Kind::Legacy);
    s.rename(Caller::BROWSER, "Mine").await;
    rig.api.set_kind(Kind::Native);
    assert_undone(&s, late, "Mine").await;
    assert!(rig.api.row("s").unwrap().stamped);
}

async fn with_every_gateway_restarted_the_next_guarded_write_undoes_it(mut rig: Rig) {
    let s = titled(&rig).await;
    let mut late = s.leave_unanswered(Caller::AGENT, "Late").await;
    s.rename(Caller::BROWSER, "Mine").await;
    rig.gateway.restart().await;
    late.commit();
    assert_eq!(s.name(), "Late");
    s.via(&rig.gateway).keeps("Mine").await;
}

async fn a_late_write_that_harms_nobody_is_adopted(rig: Rig) {
    let s = titled(&rig).await;
    s.leave_unanswered(Caller::AGENT, "Late").await.commit();
    s.rename(Caller::AGENT, "Next").await;
    assert_eq!(rig.api.count(Route::Transcript), 0);
}

async fn an_undo_that_fails_is_tried_again(rig: Rig) {
    let s = titled(&rig).await;
    let late = s.leave_unanswered(Caller::AGENT, "Late").await;
    s.rename(Caller::BROWSER, "Mine").await;
    rig.api.next(On::rename("Mine"), |mut undo| undo.fail(500));
    assert_undone(&s, late, "Mine").await;
}

/// Brings a gateway to put "Older" back over a late write, and holds that undo.
async fn stall_an_undo(s: &Session) -> Held {
    let mut late = s.leave_unanswered(Caller::AGENT, "Late").await;
    s.rename(Caller::BROWSER, "Older").await;
    let undo = s.api.hold(On::rename("Older"));
    late.commit();
    undo.arrived().await
}

async fn an_undo_that_lands_late_is_undone_too(rig: Rig) {
    let s = titled(&rig).await;
    let undo = stall_an_undo(&s).await;
    s.rename(Caller::BROWSER, "Newer").await;
    assert_undone(&s, undo, "Newer").await;
}

async fn an_undo_that_outlives_its_gateway_is_undone_too(mut rig: Rig) {
    let undo = stall_an_undo(&titled(&rig).await).await;
    rig.gateway.restart().await;
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Newer").await;
    assert_undone(&s, undo, "Newer").await;
}

async fn a_persons_stalled_write_gives_way_to_their_newer_one(rig: Rig) {
    let s = titled(&rig).await;
    let (older, write) = s.stall(Caller::BROWSER, "Older").await;
    s.rename(Caller::BROWSER, "Newer").await;
    write.release();
    assert_eq!(older.reply().await.status, 200, "clients retry a 409");
    s.regains("Newer").await;
    s.keeps("Newer").await;
}

async fn a_persons_unanswered_write_gives_way_to_their_newer_one(rig: Rig) {
    let s = titled(&rig).await;
    let older = s.leave_unanswered(Caller::BROWSER, "Older").await;
    s.rename(Caller::BROWSER, "Newer").await;
    assert_undone(&s, older, "Newer").await;
}

async fn a_session_revived_after_the_read_keeps_its_name(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    rig.api.kill("s");
    let (agent, mut read) = s.stall_at(On::read(), Caller::AGENT, "Stale").await;
    read.commit();
    rig.api.revive("s");
    read.release();
    s.assert_refused(&agent.reply().await, IS_MANUAL, "Mine");
    assert_eq!(s.names_sent(), ["Mine"]);
}

async fn a_session_revived_after_the_empty_write_is_sent_nothing(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    rig.api.kill("s");
    let (agent, mut probe) = s.stall_at(On::write(), Caller::AGENT, "Stale").await;
    probe.commit();
    rig.api.revive("s");
    probe.release();
    let reply = agent.reply().await;
    assert_eq!((reply.status, reply.name()), (200, None));
    s.keeps("Mine").await;
}

async fn an_authorization_that_landed_unanswered_is_spent(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    let pair = s.keeps("Mine").await;
    rig.api
        .next(On::write(), |mut write| write.commit().reset());
    assert_eq!(s.try_replace("Asked for", &pair).await.status, 502);
    assert_eq!(s.name(), "Asked for");
    s.rename(Caller::BROWSER, "Mine").await;
    s.assert_refused(&s.try_replace("Asked for", &pair).await, CHANGED, "Mine");
}

async fn an_authorization_that_lands_after_the_person_reaffirms_is_undone(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Mine").await;
    let pair = s.keeps("Mine").await;
    let hold = rig.api.hold(On::write());
    let (reply, late) = tokio::join!(s.try_replace("Asked for", &pair), async {
        let mut write = hold.arrived().await;
        write.reset();
        write
    });
    assert_eq!(reply.status, 502);
    s.rename(Caller::BROWSER, "Mine").await;
    assert_undone(&s, late, "Mine").await;
}

async fn another_projects_unanswered_write_does_not_undo_a_name_here(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Older").await;
    let _theirs = s
        .leave_unanswered(Caller::AGENT.of(Project::B), "Newer")
        .await;
    s.rename(Caller::BROWSER, "Newer").await;
    s.keeps("Newer").await;
}

async fn too_many_unanswered_writes_stop_the_agent_and_not_a_person(rig: Rig) {
    let s = titled(&rig).await;
    let oldest = s.leave_unanswered(Caller::AGENT, "Late 1").await;
    for number in 2..=32 {
        s.leave_unanswered(Caller::AGENT, &format!("Late {number}"))
            .await;
    }
    assert_problem(&s.try_rename(Caller::AGENT, "X").await, 503, "unavailable");
    s.rename(Caller::BROWSER, "Mine").await;
    assert_undone(&s, oldest, "Mine").await;
}

async fn a_late_auto_title_is_undone_like_any_late_write(rig: Rig) {
    let s = rig.session("s");
    let late = s.leave_unanswered(Caller::LEGACY_BROWSER, "A title").await;
    s.user_says("A title");
    s.rename(Caller::LEGACY_BROWSER, "Mine").await;
    assert_undone(&s, late, "Mine").await;
}

async fn a_late_clear_is_undone(rig: Rig) {
    let s = titled(&rig).await;
    let late = s.leave_unanswered(Caller::AGENT, "").await;
    s.rename(Caller::BROWSER, "Mine").await;
    assert_undone(&s, late, "Mine").await;
}

async fn a_late_write_is_undone_after_its_session_is_killed_and_revived(rig: Rig) {
    let s = titled(&rig).await;
    let mut late = s.leave_unanswered(Caller::AGENT, "Late").await;
    s.rename(Caller::BROWSER, "Mine").await;
    late.commit();
    rig.api.kill("s");
    rig.api.hold(On::read()).arrived().await.release();
    rig.api.revive("s");
    s.regains("Mine").await;
}

async fn an_undo_does_not_bring_back_a_deleted_session(mut rig: Rig) {
    let s = titled(&rig).await;
    let mut late = s.leave_unanswered(Caller::AGENT, "Late").await;
    s.rename(Caller::BROWSER, "Mine").await;
    late.commit();
    rig.api.delete("s");
    // Draining settles whatever is watched.
    rig.gateway.terminate();
    rig.gateway.exited().await;
    assert_eq!(rig.api.row("s"), None);
}
