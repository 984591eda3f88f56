use std::time::Duration;

use super::provenance::{called, said};
use super::{BROWSER, Story, row};
use crate::naming::Authorization::{Marker, Pair};
use crate::naming::Writer::{Agent, Person, PutBack};
use crate::naming::{Allowed, Entry, Finding, Proof, Refusal, Replacing, Session};

#[test]
fn a_protected_name_yields_only_to_its_pair_or_its_marker() {
    let mut story = Story::new();
    story.write(Person, "Mine");
    let standing = story.journal.standing();
    let pair = |name: Option<&str>, revision| Replacing {
        name: name.map(Into::into),
        revision,
        marker: None,
    };
    let marker = |token: String| Replacing {
        marker: Some(token),
        ..Replacing::default()
    };
    for (name, replacing, verdict) in [
        ("Mine", pair(Some("Other"), Some(9)), Ok(Allowed::SameName)),
        ("", pair(Some("Mine"), Some(1)), Err(Refusal::ClearIsManual)),
        (
            "New",
            pair(Some("Mine"), Some(1)),
            Ok(Allowed::Authorized(Pair)),
        ),
        ("New", pair(Some("Mine"), Some(2)), Err(Refusal::Changed)),
        ("New", pair(Some("mine"), Some(1)), Err(Refusal::Changed)),
        ("New", pair(None, Some(1)), Err(Refusal::Changed)),
        ("New", pair(None, None), Err(Refusal::IsManual)),
        (
            "New",
            marker(standing.marker()),
            Ok(Allowed::Authorized(Marker)),
        ),
        ("New", marker("00000000".into()), Err(Refusal::Changed)),
    ] {
        assert_eq!(standing.judge(name, &replacing), verdict, "{replacing:?}");
    }
}

#[test]
fn an_authorization_holds_unless_the_transcript_shows_that_nobody_asked() {
    let call = || called("New", true, None);
    for (before, after, pair, marker) in [
        (
            vec![said("Hi")],
            vec![said("Rename it"), call()],
            Some(true),
            true,
        ),
        (vec![said("Hi")], vec![call()], Some(false), false),
        (vec![said("Hi"), call()], vec![call()], Some(false), false),
        (vec![said("Hi"), call()], vec![], None, false),
        (
            vec![said("Hi")],
            vec![called("Other", true, None)],
            None,
            false,
        ),
        (vec![said("Hi")], vec![], None, false),
        (vec![], vec![call()], Some(true), false),
    ] {
        let mut story = Story::new();
        let renamed_at = story.tick();
        story.tick();
        let transcript = story.transcript(&before, &after);
        let holds = [Pair, Marker].map(|it| it.holds("New", renamed_at, &transcript));
        assert_eq!(holds, [pair, Some(marker)], "{before:?} {after:?}");
    }
}

#[test]
fn an_authorization_outlasts_a_repeat_of_the_name_and_no_other_rename() {
    for (saved, rightful) in [("Mine", "Asked"), ("Other", "Other")] {
        let mut story = Story::new();
        let mut asked = Entry::new(Agent, "Asked");
        asked.replaces = Some(story.write(Person, "Mine"));
        let slow = story.send(Person, saved);
        let asked = story.admit(asked);
        story.acknowledge(asked);
        let last = story.acknowledge(slow);
        assert_eq!(story.rightful(), (rightful, true));
        assert_eq!(story.journal.rightful().protector().unwrap().id, last);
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
    assert_eq!(story.read("Late"), Finding::Bypassed);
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
fn a_new_row_starts_afresh_and_no_copy_brings_the_old_names_back() {
    let mut story = Story::new();
    story.write(Person, "Mine");
    let mut recreated = row("");
    (recreated.id, recreated.name) = ("new".into(), None);
    let (before, now) = (story.journal.clone(), story.tick());
    story.journal.take_in_read(&recreated, &before, now, now);
    story.journal.merge(&before, now);
    assert_eq!(story.journal.entries, []);
    assert!(story.journal.revision > before.revision);

    let (bytes, _) = Session::default().encode(Some(&story.journal), now);
    let stored = Session::decode(&bytes, now).unwrap().take("");
    assert_eq!(stored.revision, story.journal.revision);
}
