//! Only an automatic write can carry a marker, so a person's description is saved as typed.

use serde_json::json;
use testkit::Caller;
use testkit::session::Session;

use super::rig::{PEOPLE, Rig};
use crate::FIRST_MESSAGE;

async fn assert_saved_as_typed(s: &Session, person: Caller, name: Option<&str>) {
    let marker = s.agent_calls(Caller::LEGACY_AGENT, "Stale").await;
    let marker = marker.json()["detail"]["details"]["replace_marker"].clone();
    for typed in [
        "[replace:username]",
        " Greet them with Hello [replace:username], twice: [replace:PASSWORD] \n",
        // No gateway that only observes gives one out.
        marker.as_str().unwrap_or("[replace:k3f9x2qa]"),
    ] {
        let reply = s
            .edit(person, json!({"name": name, "description": typed}))
            .await;
        assert_eq!(reply.status, 200, "{reply:?}");
        assert_eq!(s.description().as_deref(), Some(typed));
    }
}

async fn for_each_mode(person: Caller, name: Option<&str>) {
    for observes in [false, true] {
        println!("{person:?} {name:?} {observes}");
        let (rig, s) = Rig::start();
        s.user_says(FIRST_MESSAGE);
        s.rename(Caller::BROWSER, "Mine").await;
        let s = if observes { rig.observer() } else { s };
        assert_saved_as_typed(&s, person, name).await;
    }
}

#[tokio::test(start_paused = true)]
async fn words_that_look_like_a_marker_stay_in_a_persons_description() {
    for person in PEOPLE.into_iter().chain([Caller::SCRIPT]) {
        for name in [Some("Templates"), Some(""), None] {
            for_each_mode(person, name).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn they_stay_in_a_node_scripts_too_once_it_proves_to_be_no_agent() {
    for_each_mode(Caller::STANDALONE_AGENT, Some("Templates")).await;
}
