//! A person saves a name while an agent's write stalls, and Agenta's own guard refuses that write.

use testkit::Caller;
use testkit::session::Session;
use testkit::standin::{Kind, On};

use super::rig::{A_LONG_WHILE, AGENTS, PEOPLE, Rig, wait};
use crate::FIRST_MESSAGE;

/// Each leaves a stamp in Agenta that the gateway would overrule for the agent's next write.
#[derive(Clone, Copy, Debug)]
enum Past {
    LegacyTitle,
    AgentOverLegacyTitle,
    ClearOnALegacyReplica,
}

async fn play(rig: &Rig, s: &Session, past: Past) {
    match past {
        Past::LegacyTitle => s.rename(Caller::LEGACY_BROWSER, FIRST_MESSAGE).await,
        Past::AgentOverLegacyTitle => {
            s.rename(Caller::LEGACY_BROWSER, FIRST_MESSAGE).await;
            s.rename(Caller::AGENT, "The agent's").await;
        }
        Past::ClearOnALegacyReplica => {
            s.rename(Caller::BROWSER, "Mine").await;
            let kind = rig.api.kind();
            rig.api.set_kind(Kind::Legacy);
            s.rename(Caller::BROWSER, "").await;
            rig.api.set_kind(kind);
            s.rename(Caller::AGENT, "The agent's").await;
        }
    }
    wait(A_LONG_WHILE).await;
}

/// `pin` is given the session through another gateway, and the name that it has.
async fn the_refusal_stands(pasts: &[Past], pin: impl AsyncFn(&Session, &str)) {
    for (past, agent) in pasts.iter().flat_map(|p| AGENTS.map(|a| (*p, a))) {
        for kind in [Kind::Native, Kind::Later] {
            println!("{past:?} {agent:?} {kind:?}");
            let (rig, s) = Rig::start();
            rig.api.set_kind(kind);
            s.user_says(FIRST_MESSAGE);
            play(&rig, &s, past).await;

            let (rename, write) = s.stall(agent, "Stale").await;
            pin(&rig.replica(), &s.name()).await;
            let pinned = s.name();
            rig.api.take_calls();
            write.release();
            let reply = rename.reply().await;
            wait(A_LONG_WHILE).await;
            assert_eq!(s.names_sent(), [""; 0], "Agenta was overruled");
            assert_eq!((reply.status, reply.pair().0), (409, pinned.clone()));
            s.keeps(&pinned).await;
        }
    }
}

const PASTS: [Past; 3] = [
    Past::LegacyTitle,
    Past::AgentOverLegacyTitle,
    Past::ClearOnALegacyReplica,
];

#[tokio::test(start_paused = true)]
async fn the_refusal_stands_when_the_person_keeps_the_name_that_is_there() {
    for person in [Caller::BROWSER, Caller::PYTHON] {
        the_refusal_stands(&PASTS, async |s, name| s.rename(person, name).await).await;
    }
    // A legacy browser that sent the auto-title again would look like a second tab.
    let pin = async |s: &Session, name: &str| s.rename(Caller::LEGACY_BROWSER, name).await;
    the_refusal_stands(&PASTS[1..], pin).await;
}

#[tokio::test(start_paused = true)]
async fn the_refusal_stands_when_the_person_gives_a_new_name() {
    for person in PEOPLE {
        the_refusal_stands(&PASTS, async |s, _| s.rename(person, "Pinned").await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_refusal_stands_over_an_asked_for_rename_too() {
    let (rig, s) = Rig::start();
    rig.api.set_kind(Kind::Native);
    s.rename(Caller::BROWSER, "Mine").await;
    let pair = s.keeps("Mine").await;
    wait(10.0).await;
    s.user_says("Rename this session to Budget");
    let hold = rig.api.hold(On::rename("Budget"));
    let person = async {
        let write = hold.arrived().await;
        rig.replica().rename(Caller::BROWSER, "Mine").await;
        rig.api.take_calls();
        write.release();
    };
    let (reply, ()) = tokio::join!(s.try_replace("Budget", &pair), person);
    wait(A_LONG_WHILE).await;
    assert_eq!((reply.status, s.names_sent()), (409, vec![]));
    s.keeps("Mine").await;
}
