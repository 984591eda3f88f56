//! A store that neither answers nor refuses.

use std::sync::atomic::Ordering::SeqCst;

use testkit::Caller;
use testkit::session::assert_problem;

use super::rig::{Rig, timed};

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
