//! The API alone says who may see or write.

use testkit::standin::{Project, Role};
use testkit::{Caller, Scheme};

use crate::rig::Rig;

on_redis!(
    a_caller_that_cannot_read_learns_nothing,
    a_caller_that_cannot_write_stamps_nothing,
    strangers_leave_nothing_in_the_store,
    a_person_who_may_write_and_not_read_is_protected,
    equal_ids_in_two_projects_stay_apart,
    a_project_in_the_query_does_not_move_a_key,
    no_credential_reaches_the_store,
);

fn strangers(caller: Caller) -> [Caller; 2] {
    [caller.with(Scheme::Anonymous), caller.role(Role::Expired)]
}

async fn a_caller_that_cannot_read_learns_nothing(rig: Rig) {
    let (named, absent) = (rig.session("named"), rig.session("absent"));
    named.rename(Caller::BROWSER, "Merger with Acme").await;
    let [anonymous, expired] = strangers(Caller::AGENT);
    let blind = Caller::AGENT.role(Role::WriteOnly);
    for (caller, status) in [(anonymous, 401), (expired, 401), (blind, 403)] {
        let reply = named.try_rename(caller, "X").await;
        assert_eq!(reply.status, status, "{reply:?}");
        let control = absent.try_rename(caller, "X").await;
        assert_eq!(reply.verdict(), control.verdict());
        assert_eq!(reply.body, control.body);
    }
    assert_eq!(named.name(), "Merger with Acme");
}

async fn a_caller_that_cannot_write_stamps_nothing(rig: Rig) {
    let s = rig.session("s");
    s.user_says("A title");
    s.rename(Caller::AGENT, "The agent's").await;
    for person in [Caller::BROWSER, Caller::LEGACY_BROWSER, Caller::SCRIPT] {
        let [anonymous, expired] = strangers(person);
        let viewer = person.role(Role::Viewer);
        for (caller, status) in [(anonymous, 401), (expired, 401), (viewer, 403)] {
            for name in ["The agent's", "Other"] {
                let reply = s.try_rename(caller, name).await;
                let outcome = (reply.status, reply.verdict());
                assert_eq!(outcome, (status, Some("forwarded")), "{caller:?}");
            }
        }
    }
    s.rename(Caller::AGENT, "Still the agent's").await;

    s.rename(Caller::BROWSER, "Mine").await;
    let pair = s.keeps("Mine").await;
    assert_eq!(pair.1, 3);
    let viewer = Caller::AGENT.role(Role::Viewer);
    assert_eq!(s.send(viewer.replace("s", "X", &pair)).await.status, 403);
    let clear = s.try_rename(Caller::BROWSER.role(Role::Viewer), "").await;
    assert_eq!(clear.status, 403);
    s.keeps("Mine").await;
}

async fn strangers_leave_nothing_in_the_store(rig: Rig) {
    let s = rig.session("s");
    for caller in [Caller::AGENT, Caller::BROWSER, Caller::LEGACY_BROWSER] {
        for stranger in strangers(caller) {
            assert_eq!(s.try_rename(stranger, "X").await.status, 401);
        }
    }
    assert!(rig.store.load(&s).await.is_empty());
}

async fn a_person_who_may_write_and_not_read_is_protected(rig: Rig) {
    let s = rig.session("s");
    s.user_says("Mine");
    s.rename(Caller::SCRIPT.role(Role::WriteOnly), "Mine").await;
    s.keeps("Mine").await;
}

async fn equal_ids_in_two_projects_stay_apart(rig: Rig) {
    let a = rig.session("s");
    let b = a.of(Project::B);
    let (agent, person) = (Caller::AGENT.of(Project::B), Caller::BROWSER.of(Project::B));
    a.rename(Caller::BROWSER, "A's own").await;
    let pair = a.keeps("A's own").await;

    b.rename(agent, "First").await;
    b.rename(agent, "Second").await;
    b.rename(person, "B's own").await;
    assert_eq!(b.refuses(agent, "X").await.pair().1, 3);
    b.refuses(Caller::AUTO_TITLE.of(Project::B), "X").await;
    let borrowed = b.send(agent.replace("s", "X", &pair)).await;
    assert_eq!(borrowed.pair().0, "B's own");
    b.rename(person, "").await;

    assert_eq!(a.keeps("A's own").await, pair);
}

async fn a_project_in_the_query_does_not_move_a_key(rig: Rig) {
    let a = rig.session("s");
    a.rename(Caller::AGENT, "The agent's").await;
    let mut request = Caller::SCRIPT.of(Project::B).rename("s", "B's own");
    let target = format!("{}&project_id={}", request.uri(), Project::A.id());
    *request.uri_mut() = target.parse().unwrap();
    a.of(Project::B)
        .assert_applied(&a.send(request).await, "B's own");
    a.rename(Caller::AGENT, "Still the agent's").await;
}

async fn no_credential_reaches_the_store(rig: Rig) {
    let s = rig.session("s");
    let _unanswered = s.leave_unanswered(Caller::AGENT, "Late").await;
    s.rename(Caller::BROWSER, "Mine").await;
    let _holder = s.stall(Caller::SCRIPT, "Slow").await;
    let stored = rig.store.load(&s).await;
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.contains("Slow") && !stored.contains(&Caller::SCRIPT.token()));
}
