//! Many callers at once, accepted by the API or not.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use futures_util::future::join_all;
use testkit::session::{InFlight, Session, assert_problem};
use testkit::standin::{Fault, Held, On, Role};
use testkit::{Caller, Scheme};

use super::log::Log;
use super::rig::{A_LONG_WHILE, Delay, Rig, timed, wait};

/// A hundred callers that the API does not know rename the session for a minute.
async fn knock(s: &Session) {
    let kinds = [
        Caller::PYTHON,
        Caller::BROWSER,
        Caller::LEGACY_BROWSER,
        Caller::AGENT,
        Caller::STANDALONE_AGENT,
    ];
    let strangers = (0..100).map(async |number| {
        let stranger = kinds[number % kinds.len()].role(Role::Expired);
        for round in 0..12 {
            let name = format!("Theirs {number} {round}");
            let (reply, ()) = tokio::join!(s.try_rename(stranger, &name), wait(5.0));
            assert!(matches!(reply.status, 401 | 500 | 503 | 504), "{reply:?}");
        }
    });
    join_all(strangers).await;
}

/// Answers strangers after so many seconds, with their 401 or else a 500, and others at once.
fn keep_strangers_waiting(rig: &Rig, seconds: f64, fails: bool) -> Fault {
    let bad_token = Caller::AGENT.role(Role::Expired).token();
    rig.api.every(On::any(), move |mut call| {
        if !format!("{:?}", call.call().headers).contains(&bad_token) {
            return call.release();
        }
        tokio::spawn(async move {
            wait(seconds).await;
            if fails {
                call.fail(500)
            } else {
                call.release()
            }
        });
    })
}

const WELCOMES: [(f64, bool); 4] = [(0.0, false), (4.0, false), (6.0, false), (1.0, true)];

#[tokio::test(start_paused = true)]
async fn strangers_never_reach_the_store() {
    for (seconds, fails) in WELCOMES {
        let (rig, s) = Rig::start();
        s.rename(Caller::AGENT, "The agent's").await;
        rig.store.take_calls();
        let _api = keep_strangers_waiting(&rig, seconds, fails);
        knock(&s).await;
        wait(A_LONG_WHILE).await;
        assert_eq!(rig.store.take_calls(), (0, 0), "{seconds} {fails}");
        s.rename(Caller::AGENT, "Still the agent's").await;
    }
}

#[tokio::test(start_paused = true)]
async fn strangers_delay_nobody() {
    for (seconds, fails) in WELCOMES {
        let (rig, s) = Rig::start();
        let _api = keep_strangers_waiting(&rig, seconds, fails);
        let members = async {
            for round in 0..20 {
                wait(2.9).await;
                let ((), took) = timed(async {
                    s.rename(Caller::AGENT.refreshed(round), "The agent's")
                        .await;
                    s.rename(Caller::BROWSER.refreshed(round), "").await;
                })
                .await;
                assert_eq!(took, 0.0, "{seconds} {fails}");
            }
        };
        tokio::join!(knock(&s), members);
    }
}

#[tokio::test(start_paused = true)]
async fn a_credential_that_has_just_expired_stops_reaching_the_store() {
    let (rig, s) = Rig::start();
    s.rename(Caller::BROWSER, "Mine").await;
    rig.api.expire(Caller::BROWSER);
    assert_eq!(s.try_rename(Caller::BROWSER, "Theirs").await.status, 401);
    rig.store.take_calls();
    assert_eq!(s.try_rename(Caller::BROWSER, "Theirs").await.status, 401);
    assert_eq!(rig.store.take_calls(), (0, 0));
    s.keeps("Mine").await;
}

#[tokio::test(start_paused = true)]
async fn strangers_that_hang_up_make_room_for_a_person() {
    let (rig, s) = Rig::start();
    let _slow = rig.slow(On::any(), 4.0, Delay::BeforeItActs);
    let stranger = Caller::PYTHON.with(Scheme::Anonymous);
    let crowd: Vec<_> = (0..400)
        .map(|_| s.begin(stranger, &"n".repeat(60_000)))
        .collect();
    wait(0.1).await;
    crowd.into_iter().for_each(InFlight::abandon);
    wait(0.1).await;
    s.rename(Caller::BROWSER, "Mine").await;
}

#[tokio::test(start_paused = true)]
async fn a_write_that_is_shed_on_its_way_is_not_logged_as_unsent() {
    let log = Log::capture();
    let (rig, s) = Rig::start();
    let _slow = rig.slow(On::read(), 60.0, Delay::BeforeItActs);
    let _stalled = rig.api.every(On::write(), Held::stall);
    assert_eq!(s.try_rename(Caller::BROWSER, "Mine").await.status, 504);
    let _crowd = [(); 400].map(|()| s.begin(Caller::PYTHON, &"n".repeat(60_000)));
    wait(0.1).await;
    let mut verdicts = log.events("verdict").into_iter();
    let shed = verdicts.find(|it| it["source"] == "person").unwrap();
    assert_eq!(
        (&shed["verdict"], &shed["code"]),
        (&"unknown".into(), &"overloaded".into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_crowd_of_people_takes_turns_and_the_rest_get_a_quick_503() {
    for (people, gateways, must_land) in
        [(128, 1, 128), (200, 2, 200), (640, 1, 128), (640, 2, 256)]
    {
        let (rig, s) = Rig::start();
        s.rename(Caller::BROWSER, "First").await;
        let (at_the_api, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let counts = (at_the_api, most.clone());
        let _prompt = rig.api.every(On::write(), move |write| {
            let (at_the_api, most) = counts.clone();
            most.fetch_max(at_the_api.fetch_add(1, SeqCst) + 1, SeqCst);
            tokio::spawn(async move {
                wait(0.03).await;
                at_the_api.fetch_sub(1, SeqCst);
                write.release();
            });
        });
        let entrances = [s, rig.replica()];
        let renames = (0..people).map(async |person| {
            let s = &entrances[person as usize % gateways];
            timed(s.try_rename(Caller::BROWSER.user(person), &format!("Name {person}"))).await
        });
        let (landed, turned_away): (Vec<_>, Vec<_>) =
            (join_all(renames).await.into_iter()).partition(|(reply, _)| reply.status == 200);

        println!("{people} people on {gateways}: {} landed", landed.len());
        assert_eq!(most.load(SeqCst), 1, "a prompt holder was overtaken");
        assert!(landed.len() >= must_land);
        for (reply, took) in turned_away {
            assert_problem(&reply, 503, "unavailable");
            assert!(took < 0.1, "{took}");
        }
        let last = entrances[0].names_sent().pop().unwrap();
        wait(A_LONG_WHILE).await;
        entrances[0].keeps(&last).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_crowd_of_agents_leaves_room_for_a_person() {
    let (rig, s) = Rig::start();
    s.rename(Caller::AGENT, "First").await;
    let _slow = rig.slow(On::write(), 1.0, Delay::BeforeItActs);
    let agents: Vec<_> = (0..300)
        .map(|n| s.begin(Caller::AGENT, &format!("Bot {n}")))
        .collect();
    wait(0.5).await;
    let ((), took) = timed(s.rename(Caller::BROWSER, "Mine")).await;
    assert!(took <= 4.1, "{took}");
    for agent in agents {
        assert!(matches!(agent.reply().await.status, 200 | 409 | 503));
    }
    s.keeps("Mine").await;
}
