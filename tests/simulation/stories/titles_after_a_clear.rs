//! After a clear the next message gives a new auto-title, which a second tab can send at any time.

use testkit::Caller;
use testkit::session::Session;

use super::rig::{A_LONG_WHILE, PEOPLE, Rig, wait};
use crate::FIRST_MESSAGE;

const TAB: Caller = Caller::LEGACY_BROWSER;
const NEW_TITLE: &str = "Plan the fourth quarter";

/// `titler` sends the title of the next message, unless it is mobile, which sends none.
async fn clear_and_say(s: &Session, titler: Option<Caller>, message: &str) {
    wait(60.0).await;
    s.rename(TAB, "").await;
    wait(60.0).await;
    if let Some(titler) = titler {
        s.rename(titler, message).await;
    }
    wait(0.3).await;
    s.user_says(message);
    wait(10.0).await;
}

async fn retitled(titler: Option<Caller>) -> (Rig, Session) {
    let (rig, s) = Rig::start();
    s.rename(TAB, FIRST_MESSAGE).await;
    s.user_says(FIRST_MESSAGE);
    clear_and_say(&s, titler, NEW_TITLE).await;
    (rig, s)
}

#[tokio::test(start_paused = true)]
async fn a_second_tabs_title_does_not_replace_the_persons_name() {
    for titler in [Some(TAB), Some(Caller::AUTO_TITLE), None] {
        for (person, idle) in PEOPLE.into_iter().zip([1.0, 45.0, 86_400.0]) {
            for title in [NEW_TITLE, FIRST_MESSAGE] {
                println!("{titler:?} {person:?} {idle} {title}");
                let (rig, s) = retitled(titler).await;
                s.rename(person, "Mine").await;
                wait(idle).await;
                s.user_says("Carry on");
                rig.replica().refuses(TAB, title).await;
                wait(A_LONG_WHILE).await;
                s.keeps("Mine").await;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn nor_does_it_replace_their_second_name_or_one_that_they_asked_for() {
    let (_rig, s) = retitled(Some(TAB)).await;
    s.rename(TAB, "Mine").await;
    wait(60.0).await;
    s.rename(TAB, "Mine too").await;
    s.refuses(TAB, NEW_TITLE).await;
    wait(60.0).await;
    s.assert_applied(&s.agent_is_asked(Caller::AGENT, "Budget").await, "Budget");
    s.refuses(TAB, NEW_TITLE).await;
}

#[tokio::test(start_paused = true)]
async fn a_title_that_is_sent_again_leaves_the_agent_free_to_rename() {
    let (_rig, s) = retitled(Some(TAB)).await;
    s.rename(Caller::AGENT, "The agent's").await;
    wait(60.0).await;
    s.rename(TAB, NEW_TITLE).await;
    wait(10.0).await;
    s.rename(Caller::AGENT, "The agent's again").await;
}

#[tokio::test(start_paused = true)]
async fn only_the_first_message_after_the_last_clear_gives_a_title() {
    for typed in [NEW_TITLE, "A later message"] {
        let (_rig, s) = retitled(Some(TAB)).await;
        clear_and_say(&s, Some(TAB), "Plan next year").await;
        s.user_says("A later message");
        s.rename(TAB, "Mine").await;
        wait(60.0).await;
        s.refuses(TAB, "Plan next year").await;
        s.rename(TAB, typed).await;
        wait(A_LONG_WHILE).await;
        s.keeps(typed).await;
    }
}
