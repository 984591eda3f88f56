//! Legacy and native replicas of the API, met in every order.

use testkit::Caller;
use testkit::session::Session;
use testkit::standin::Kind;

use super::rig::Rig;

const KINDS: [Kind; 3] = [Kind::Legacy, Kind::Native, Kind::Later];

/// Every way to send `N` requests to the kinds of replica, each with a session of its own.
fn orders<const N: usize>(rig: &Rig) -> impl Iterator<Item = (Session, [Kind; N])> {
    let place = |digit: usize| KINDS.len().pow(digit as u32);
    (0..place(N)).map(move |number| {
        let kinds = std::array::from_fn(|digit| KINDS[number / place(digit) % KINDS.len()]);
        let id = kinds.map(|kind| format!("{kind:?}")).join("-");
        (rig.gateway.session(id), kinds)
    })
}

#[tokio::test(start_paused = true)]
async fn no_agent_overwrites_a_person_on_any_replica() {
    let (rig, _) = Rig::start();
    for (s, [named_on, called_on]) in orders(&rig) {
        s.user_says("A title");
        for person in [Caller::LEGACY_BROWSER, Caller::BROWSER, Caller::PYTHON] {
            rig.api.set_kind(named_on);
            s.rename(person, "").await;
            s.rename(person, "Mine").await;
            rig.api.set_kind(called_on);
            for automatic in [Caller::LEGACY_AGENT, Caller::AGENT, Caller::AUTO_TITLE] {
                s.refuses(automatic, "Stale").await;
            }
            s.refuses(Caller::LEGACY_BROWSER, "A title").await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_asked_for_rename_lands_in_one_retry_on_any_replica() {
    let (rig, _) = Rig::start();
    for (s, [named_on, refused_on, retried_on]) in orders(&rig) {
        // Native does not count these, so its revision is not the gateway's.
        rig.api.set_kind(Kind::Legacy);
        s.rename(Caller::AGENT, "First").await;
        s.rename(Caller::AGENT, "Second").await;

        rig.api.set_kind(named_on);
        s.rename(Caller::BROWSER, "Mine").await;
        rig.api.set_kind(refused_on);
        let pair = s.keeps("Mine").await;
        rig.api.set_kind(retried_on);
        s.replace("Asked for", &pair).await;
        s.keeps("Asked for").await;
    }
}
