//! A store that neither answers nor refuses.

use std::sync::atomic::Ordering::SeqCst;

use testkit::Caller;
use testkit::session::assert_problem;

use super::rig::{PEOPLE, Rig, timed, wait};
use crate::FIRST_MESSAGE;

/// The store's one second, and a little for the rest.
const ONE_TRY: f64 = 1.1;

#[tokio::test(start_paused = true)]
async fn an_agent_gets_a_503_after_one_second() {
    let (rig, s) = Rig::start();
    rig.store.is_frozen.store(true, SeqCst);
    let (reply, took) = timed(s.try_rename(Caller::AGENT, "The agent's")).await;
    assert_problem(&reply, 503, "unavailable");
    assert!(took <= ONE_TRY, "{took}");
}

#[tokio::test(start_paused = true)]
async fn a_person_waits_one_second_and_is_recorded_after_the_thaw() {
    for (person, observes) in PEOPLE.into_iter().flat_map(|p| [(p, false), (p, true)]) {
        // A new session, and one that was last renamed just now or long ago.
        for idle in [None, Some(1.0), Some(3600.0)] {
            println!("{person:?} {observes} {idle:?}");
            let (rig, s) = Rig::start();
            let s = if observes { rig.observer() } else { s };
            s.user_says(FIRST_MESSAGE);
            if let Some(idle) = idle {
                s.rename(person, "First").await;
                wait(idle).await;
            }
            rig.store.is_frozen.store(true, SeqCst);
            let (reply, took) = timed(s.try_rename(person, "Mine")).await;
            assert_eq!((reply.status, reply.verdict()), (200, Some("unrecorded")));
            assert!(took <= ONE_TRY, "{took}");

            rig.store.is_frozen.store(false, SeqCst);
            wait(5.0).await;
            assert!(rig.store.holds("Mine"));
            rig.replica().keeps("Mine").await;
        }
    }
}
