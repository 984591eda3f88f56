use std::time::Duration;

use super::{BROWSER, Story, row};
use crate::naming::Writer::{Agent, Person, PutBack};
use crate::naming::{Allowed, Finding, Proof, Refusal, Replacing};

#[test]
fn a_protected_name_yields_only_to_its_pair_or_its_marker() {
    let mut story = Story::new();
    story.write(Person, "Mine");
    let (standing, since) = (story.journal.standing(), Some(story.now));
    let pair = |name: Option<&str>, revision| Replacing {
        name: name.map(Into::into),
        revision,
        marker: None,
    };
    let marker = |token: String| Replacing {
        marker: Some(token),
        ..Replacing::default()
    };
    for (name, replacing, last_message, verdict) in [
        (
            "Mine",
            pair(Some("Other"), Some(9)),
            None,
            Ok(Allowed::SameName),
        ),
        (
            "",
            pair(Some("Mine"), Some(1)),
            None,
            Err(Refusal::ClearIsManual),
        ),
        (
            "New",
            pair(Some("Mine"), Some(1)),
            None,
            Ok(Allowed::Authorized),
        ),
        (
            "New",
            pair(Some("Mine"), Some(2)),
            None,
            Err(Refusal::Changed),
        ),
        (
            "New",
            pair(Some("mine"), Some(1)),
            None,
            Err(Refusal::Changed),
        ),
        ("New", pair(None, Some(1)), None, Err(Refusal::Changed)),
        ("New", pair(None, None), since, Err(Refusal::IsManual)),
        (
            "New",
            marker(standing.marker()),
            since,
            Ok(Allowed::Authorized),
        ),
        (
            "New",
            marker(standing.marker()),
            Some(super::START),
            Err(Refusal::NotAsked),
        ),
        (
            "New",
            marker("00000000".into()),
            since,
            Err(Refusal::Changed),
        ),
    ] {
        assert_eq!(
            standing.judge(name, &replacing, last_message),
            verdict,
            "{replacing:?}"
        );
    }
}

#[test]
fn writes_count_in_their_order_of_arrival_and_not_of_answer() {
    let mut story = Story::new();
    let older = story.send(Person, "Older");
    story.write(Person, "Newer");
    story.acknowledge(older);
    assert_eq!(story.rightful(), ("Newer", true));
    assert_eq!(story.journal.name_to_put_back(&row("Older")), Some("Newer"));

    story.read("Newer");
    assert_eq!(story.candidates(), ["Newer"]);
}

#[test]
fn a_late_write_is_put_back_once_and_its_name_is_then_a_strangers() {
    let mut story = Story::new();
    story.send(Agent, "Late");
    story.write(Person, "Mine");
    assert_eq!(story.read("Late"), Finding::Expected);
    assert_eq!(story.journal.name_to_put_back(&row("Late")), Some("Mine"));

    story.write(PutBack, "Mine");
    assert!(story.journal.is_settled());
    assert_eq!(story.read("Late"), Finding::Unseen);
    assert_eq!(story.rightful(), ("Late", true));
}

#[test]
fn a_slow_read_finds_nothing_in_a_name_that_was_replaced_meanwhile() {
    let mut story = Story::new();
    story.write(Agent, "First");
    let before = story.clone();
    story.write(Agent, "Second");
    story.write(Person, "Mine");
    for shown in ["First", "Second"] {
        assert_eq!(story.finish_read(&before, shown), Finding::Expected);
        assert_eq!(
            (story.rightful(), story.candidates()),
            (("Mine", true), vec!["Mine"])
        );
    }
    (0..30).for_each(|_| _ = story.write(Person, "Mine"));
    assert_eq!(story.finish_read(&before, "Second"), Finding::Outdated);
}

#[test]
fn a_found_name_goes_ahead_of_what_is_unanswered() {
    for (writer, rightful) in [(Agent, "Found"), (Person, "Slow")] {
        let mut story = Story::new();
        story.write(Agent, "First");
        let slow = story.send(writer, "Slow");
        story.read("Found");
        story.acknowledge(slow);
        assert_eq!(story.rightful(), (rightful, true));
    }
}

#[test]
fn a_browsers_name_that_proves_to_be_a_title_gives_the_name_back() {
    let mut story = Story::new();
    story.write(Person, "Mine");
    let title = story.write(BROWSER, "A title");
    assert!(story.journal.is_at_risk());
    story.journal.prove(title, Proof::Title);
    assert_eq!(
        story.journal.name_to_put_back(&row("A title")),
        Some("Mine")
    );
    assert_eq!(story.journal.revision, 3);
}

#[test]
fn a_name_found_over_a_protected_one_stays_and_the_older_is_lost() {
    let mut story = Story::new();
    story.write(Person, "Mine");
    story.read("Stale");
    let found = story.journal.questions()[0].id;
    story.journal.prove(found, Proof::Overwrote);
    let rightful = story.journal.rightful();
    assert_eq!(
        (story.rightful(), rightful.is_certain),
        (("Stale", true), false)
    );
    assert_eq!(rightful.lost.unwrap().name, "Mine");
    assert_eq!(story.journal.name_to_put_back(&row("Stale")), None);
}

#[test]
fn a_copy_restores_what_the_store_forgot_and_explains_a_found_name() {
    let mut held = Story::new();
    held.send(Agent, "Late");
    held.write(Person, "Mine");
    for (shown, rightful) in [("Late", "Mine"), ("Mine", "Mine"), ("Newer", "Newer")] {
        let mut store = Story {
            now: held.now,
            ..Story::new()
        };
        store.read(shown);
        let revision = store.journal.revision;
        store.journal.merge(&held.journal, store.now);
        assert_eq!(store.rightful(), (rightful, true), "{shown}");
        assert!(store.journal.revision > revision);

        let merged = store.journal.clone();
        store.journal.merge(&held.journal, store.now);
        assert_eq!(store.journal, merged, "a second merge changed it");
    }
}

#[test]
fn a_persons_unanswered_write_is_given_up_long_before_an_agents() {
    let mut story = Story::new();
    story.write(Agent, "First");
    story.send(Person, "Person");
    story.send(Agent, "Agent");
    for (minutes, left) in [(3, &["First", "Agent"][..]), (24 * 60, &["First"])] {
        story.now = story.now + Duration::from_secs(60 * minutes);
        assert_eq!(
            story.candidates().len(),
            left.len() + 1,
            "given up with no read"
        );
        story.read("First");
        assert_eq!(story.candidates(), left);
    }
}

#[test]
fn a_new_row_protects_nothing_and_keeps_the_history() {
    let mut story = Story::new();
    story.write(Person, "Mine");
    let mut recreated = row("");
    (recreated.id, recreated.name) = ("new".into(), None);
    let (before, now) = (story.journal.clone(), story.tick());
    story.journal.observe(&recreated, &before, now, now);
    assert_eq!(story.rightful(), ("", false));
    assert_eq!(
        (story.journal.entries.len(), story.journal.revision),
        (1, 1)
    );
}
