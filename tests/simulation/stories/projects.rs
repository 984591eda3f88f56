//! One caller or project does not use up what the others need.

use std::time::Duration;

use futures_util::future::join_all;
use testkit::Caller;
use testkit::session::Session;
use testkit::standin::{Held, On, Project, Role};
use tokio::time::timeout;

use super::rig::{A_LONG_WHILE, AGENTS, Delay, PEOPLE, Rig, timed, wait};
use crate::{FIRST_MESSAGE, SESSION};

fn long(name: &str) -> String {
    format!("{name} {}", "n".repeat(60_000))
}

#[tokio::test(start_paused = true)]
async fn a_viewers_writes_leave_no_name_and_no_key() {
    for viewer in PEOPLE.into_iter().chain(AGENTS) {
        println!("{viewer:?}");
        let (rig, s) = Rig::start();
        s.rename(Caller::AGENT, "The agent's").await;
        rig.api.heartbeat("unnamed", "");
        for id in [SESSION, "invented", "unnamed", SESSION, "invented-too"] {
            let s = rig.gateway.session(id);
            let reply = s.try_rename(viewer.role(Role::Viewer), "Theirs").await;
            assert_eq!(reply.status, 403);
        }
        wait(1.0).await;
        assert!(!rig.store.holds("Theirs"));
        assert_eq!(Vec::from_iter(rig.store.memory.data().keys()), [SESSION]);
    }
}

#[tokio::test(start_paused = true)]
async fn nor_does_another_gateways_copy_bring_such_a_write_back() {
    for seconds_in_the_api in [0.5, 5.0] {
        let (rig, here) = Rig::start();
        rig.api.heartbeat(SESSION, "");
        let _slow = rig.slow(On::write(), seconds_in_the_api, Delay::BeforeItActs);
        let viewer = Caller::BROWSER.role(Role::Viewer);
        let renames = [here, rig.replica(), rig.replica()].map(|s| s.begin(viewer, "Theirs"));
        for rename in renames {
            assert_eq!(rename.reply().await.status, 403);
        }
        wait(A_LONG_WHILE).await;
        assert!(rig.store.memory.data().is_empty(), "{seconds_in_the_api}");
    }
}

#[tokio::test(start_paused = true)]
async fn nor_does_any_other_write_that_the_api_turns_down() {
    for writer in PEOPLE.into_iter().chain(AGENTS) {
        for status in [400, 401, 403, 404, 422, 429] {
            println!("{writer:?} {status}");
            let (rig, s) = Rig::start();
            s.rename(writer, "First").await;
            let _refusing = (rig.api).every(On::write(), move |mut write| write.fail(status));
            for id in ["new", SESSION] {
                let reply = rig.gateway.session(id).try_rename(writer, "Theirs").await;
                assert_eq!(reply.status, status);
            }
            wait(1.0).await;
            assert!(!rig.store.holds("Theirs"));
            assert_eq!(Vec::from_iter(rig.store.memory.data().keys()), [SESSION]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn nor_does_a_write_to_a_killed_session() {
    for writer in PEOPLE.into_iter().chain(AGENTS) {
        let (rig, s) = Rig::start();
        s.rename(writer, "First").await;
        rig.api.kill(SESSION);
        assert_eq!(s.try_rename(writer, "Theirs").await.name(), None);
        wait(1.0).await;
        assert!(!rig.store.holds("Theirs"), "{writer:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_project_is_served_as_usual_while_another_keeps_renames_open() {
    const CALL: f64 = 0.2;
    for hog in [Role::Viewer, Role::Editor].map(|role| Caller::BROWSER.role(role)) {
        let (rig, _) = Rig::start();
        rig.api.stop_logging();
        let _api = rig.slow(On::any(), CALL, Delay::BeforeItActs);
        let keep_open = (0..340).map(async |number| {
            let s = rig.gateway.session(number % 4);
            rig.api.heartbeat(&s.id, FIRST_MESSAGE);
            // The shorter names fill what room the long ones leave.
            let name = "n".repeat(if number < 300 { 60_000 } else { 1 });
            wait(f64::from(number) / 100.0).await;
            loop {
                s.try_rename(hog, &name).await;
                wait(0.5).await;
            }
        });
        let neighbours = async {
            wait(4.0).await;
            for (round, caller) in (0..10).zip(PEOPLE.into_iter().chain(AGENTS).cycle()) {
                // Each has a credential that the gateway has not met.
                let caller = caller.of(Project::B).refreshed(round);
                let s = rig.gateway.session(format!("b{round}")).of(Project::B);
                let ((), took) = timed(s.rename(caller, "Next door")).await;
                assert!(took < 3.5 * CALL, "{took}");
            }
        };
        tokio::select! {
            _ = join_all(keep_open) => unreachable!("they never stop"),
            () = neighbours => {}
        }
    }
}

/// A person's name, and an agent's write that has yet to land on it.
struct Watched {
    s: Session,
    name: String,
    late: Held,
}

impl Watched {
    async fn new(rig: &Rig, project: Project, id: impl ToString, name: &str) -> Self {
        let s = rig.gateway.session(id).of(project);
        let late = s.leave_unanswered(Caller::AGENT.of(project), "Late").await;
        s.rename(Caller::BROWSER.of(project), name).await;
        let name = name.into();
        Self { s, name, late }
    }

    /// Lets the write land, and checks that the name is put back in so many seconds.
    async fn assert_put_back_within(&mut self, seconds: f64) {
        self.late.commit();
        assert!(self.s.name() != self.name);
        let put_back = async {
            while self.s.name() != self.name {
                wait(0.1).await;
            }
        };
        let in_time = timeout(Duration::from_secs_f64(seconds), put_back).await;
        assert!(in_time.is_ok(), "{} was not put back in time", self.s.id);
    }
}

async fn watched_with_long_names(rig: &Rig, count: usize) -> Vec<Watched> {
    rig.api.stop_logging();
    let mut sessions = Vec::new();
    for number in 0..count {
        sessions.push(Watched::new(rig, Project::A, number, &long("Mine")).await);
    }
    sessions
}

#[tokio::test(start_paused = true)]
async fn a_late_write_is_undone_in_five_seconds_beside_another_projects_watched_sessions() {
    let (rig, _) = Rig::start();
    // Neither the project that came first nor the one that comes last may be crowded out.
    let mut before = Watched::new(&rig, Project::B, "before", "Mine").await;
    let mut crowd = watched_with_long_names(&rig, 540).await;
    for number in 0..100 {
        // These fill what room the long names have left.
        crowd.push(Watched::new(&rig, Project::A, format!("short-{number}"), "Mine").await);
    }
    let mut after = Watched::new(&rig, Project(3), "after", &long("Mine")).await;
    tokio::join!(
        before.assert_put_back_within(5.0),
        after.assert_put_back_within(5.0)
    );
}

#[tokio::test(start_paused = true)]
async fn people_keep_their_quota_while_200_sessions_are_watched() {
    // The bucket is the organisation's, however many projects the sessions are in.
    for projects in [1, 10, 200] {
        println!("{projects}");
        let (rig, s) = Rig::start();
        let mut sessions = Vec::new();
        for number in 0..200 {
            let project = Project(1 + number % projects);
            sessions.push(Watched::new(&rig, project, number, "Mine").await);
        }
        rig.api.limit_rate(480);
        let _api = rig.slow(On::any(), 0.005, Delay::AfterItActs);

        let people = async {
            for second in 0..A_LONG_WHILE as usize {
                s.rename(PEOPLE[second % 3], &format!("Name {second}"))
                    .await;
                wait(1.0).await;
            }
        };
        // Each takes a read and a write, and the bucket has six calls a second to spare.
        let put_backs = sessions.iter_mut().step_by(2).map(async |watched| {
            wait(30.0).await;
            watched.assert_put_back_within(120.0).await;
        });
        tokio::join!(people, join_all(put_backs));
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_the_quota_holds_up_still_sees_a_write_that_lands_at_its_end() {
    let (rig, _) = Rig::start();
    let mut sessions = Vec::new();
    for number in 0..200 {
        sessions.push(Watched::new(&rig, Project::A, number, "Mine").await);
    }
    rig.api.limit_rate(480);
    wait(119.0).await;
    let put_backs = sessions
        .iter_mut()
        .map(|it| it.assert_put_back_within(300.0));
    join_all(put_backs).await;
}

#[tokio::test(start_paused = true)]
async fn a_lone_project_has_all_the_room_for_renames() {
    let (rig, _) = Rig::start();
    let _slow = rig.slow(On::rename("Mine"), 10.0, Delay::BeforeItActs);
    let renames = (0..900).map(async |number| {
        wait(f64::from(number) / 1000.0).await;
        let s = rig.gateway.session(number);
        s.rename(Caller::BROWSER, "Mine").await;
    });
    let (_, took) = timed(join_all(renames)).await;
    assert!(took < 12.0, "they were not all in flight at once: {took}");
}

#[tokio::test(start_paused = true)]
async fn a_lone_project_has_all_the_room_for_watched_sessions() {
    let (rig, _) = Rig::start();
    let mut sessions = watched_with_long_names(&rig, 450).await;
    let put_backs = sessions.iter_mut().step_by(20);
    join_all(put_backs.map(|it| it.assert_put_back_within(5.0))).await;
}
