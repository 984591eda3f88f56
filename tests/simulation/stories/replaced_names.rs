//! A person's name that an agent replaced where no gateway stopped it.

use testkit::Caller;

use super::rig::{A_LONG_WHILE, Rig, wait};
use crate::FIRST_MESSAGE;

#[tokio::test(start_paused = true)]
async fn a_name_given_while_observing_is_protected_once_a_gateway_enforces() {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    rig.observer().rename(Caller::BROWSER, "Mine").await;
    wait(A_LONG_WHILE).await;
    s.keeps("Mine").await;
}
