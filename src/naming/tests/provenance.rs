use std::time::Duration;

use super::{BROWSER, Story};
use crate::naming::Proof::{Asked, CutTitle, Disputed, Overwrote, Renamed, Title, Typed};
use crate::naming::Writer::{Agent, Browser, Person};
use crate::naming::{Entry, Event, Inquiry, Outcome, Proof};

fn said(text: &str) -> Vec<Event> {
    let texts = Vec::from_iter((!text.is_empty()).then(|| text.to_owned()));
    vec![Event::Message {
        texts,
        is_cut: false,
    }]
}

fn cut() -> Vec<Event> {
    vec![Event::Message {
        texts: Vec::new(),
        is_cut: true,
    }]
}

fn called(name: &str, is_authorized: bool, outcome: Option<Outcome>) -> Vec<Event> {
    let (call, name) = (format!("call-{name}"), name.to_owned());
    let result = outcome.map(|outcome| Event::Result {
        call: call.clone(),
        outcome,
    });
    let rename = Event::Rename {
        call,
        name,
        is_authorized,
    };
    [rename].into_iter().chain(result).collect()
}

fn ran(name: &str) -> Vec<Event> {
    called(name, false, Some(Outcome::Ran))
}

fn refused(kept: &str, is_certain: bool) -> Vec<Event> {
    let kept = Some(kept.into());
    called("Stale", false, Some(Outcome::Refused { kept, is_certain }))
}

/// The proof of the story's last name, from records of an hour `before` it and records `after` it.
fn proof(story: &Story, before: &[Vec<Event>], after: &[Vec<Event>]) -> Option<Proof> {
    let mut inquiry = Inquiry::new(story.journal.questions());
    for (events, at) in [
        (before, story.now - Duration::from_secs(3600)),
        (after, story.now),
    ] {
        events
            .concat()
            .into_iter()
            .for_each(|event| inquiry.hear(event, at));
    }
    inquiry
        .conclude(true)
        .proofs
        .first()
        .map(|(_, proof)| *proof)
}

#[test]
fn a_browsers_name_is_automatic_as_the_first_title_or_the_next_after_a_clear() {
    let long = "x".repeat(60);
    let full = Browser { full_length: true };
    for (over, writer, name, before, after, expected) in [
        (
            None,
            BROWSER,
            "First",
            vec![said(""), said("First")],
            vec![],
            Some(Title),
        ),
        (
            None,
            BROWSER,
            "Second",
            vec![said("First")],
            vec![said("Second")],
            Some(Typed),
        ),
        (None, BROWSER, "Mine", vec![said("")], vec![], None),
        (
            Some(""),
            BROWSER,
            "Edited",
            vec![said("First")],
            vec![said("Edited")],
            Some(Title),
        ),
        (
            Some(""),
            BROWSER,
            "Edited",
            vec![said("First")],
            vec![],
            None,
        ),
        (
            Some(""),
            BROWSER,
            "Old",
            vec![said("First"), said("Old")],
            vec![said("New")],
            Some(Typed),
        ),
        (
            Some("Mine"),
            full,
            &long,
            vec![cut()],
            vec![],
            Some(CutTitle),
        ),
        (
            Some("Mine"),
            BROWSER,
            "Short",
            vec![cut()],
            vec![],
            Some(Typed),
        ),
        (None, full, &long, vec![cut()], vec![], None),
    ] {
        let mut story = Story::new();
        over.map(|name| story.write(Person, name));
        story.write(writer, name);
        assert_eq!(
            proof(&story, &before, &after),
            expected,
            "{name} over {over:?}"
        );
    }
}

#[test]
fn a_found_name_is_automatic_as_any_title_or_the_last_rename_that_ran() {
    let not_run = |name| called(name, false, Some(Outcome::NotRun));
    for (transcript, expected) in [
        (vec![], None),
        (vec![said("Hi")], Some(Typed)),
        (vec![said("Hi"), said("Found")], Some(Title)),
        (vec![said(""), ran(" Found ")], Some(Renamed)),
        (vec![said("Hi"), ran("Found"), ran("Later")], Some(Typed)),
        (
            vec![said("Hi"), ran("Found"), not_run("Denied")],
            Some(Renamed),
        ),
        (vec![said("Hi"), not_run("Found")], Some(Typed)),
        (vec![said("Hi"), called("Found", false, None)], None),
        (
            vec![said("Hi"), called("Found", true, Some(Outcome::Ran))],
            Some(Asked),
        ),
        (
            vec![said("Hi"), refused("Found", true), ran("Found")],
            Some(Typed),
        ),
        (
            vec![said("Hi"), refused("Found", false), ran("Found")],
            Some(Typed),
        ),
        (
            vec![said("Hi"), ran("Found"), refused("Found", false)],
            Some(Renamed),
        ),
        (
            vec![said("Hi"), refused("Other", true), ran("Found")],
            Some(Disputed),
        ),
    ] {
        let mut story = Story::new();
        story.read("Found");
        assert_eq!(proof(&story, &transcript, &[]), expected, "{transcript:?}");
    }
}

#[test]
fn a_rename_that_came_after_a_name_was_found_does_not_make_it_a_persons() {
    let mut story = Story::new();
    story.read("Found");
    story.now = story.now + Duration::from_secs(60);
    let before = [said("Hi"), ran("Found")];
    assert_eq!(proof(&story, &before, &[ran("Later")]), Some(Renamed));
}

#[test]
fn after_a_hard_delete_the_new_first_message_gives_the_title() {
    let mut story = Story::new();
    story.write(Person, "Deleted");
    story.journal.row = "deleted".into();
    story.write(Person, "Mine");
    story.write(BROWSER, "New");
    assert_eq!(proof(&story, &[said("Old")], &[said("New")]), Some(Title));
}

#[test]
fn a_persons_name_is_lost_only_to_a_later_rename_that_they_did_not_ask_for() {
    let asked = || called("Stale", true, Some(Outcome::Ran));
    for (before, after, expected) in [
        (vec![said("Call it stale")], vec![ran("Stale")], Overwrote),
        (
            vec![said("Hi")],
            vec![refused("Mine", true), ran("Stale")],
            Overwrote,
        ),
        (
            vec![said("Hi")],
            vec![said("Call it STALE"), ran("Stale")],
            Renamed,
        ),
        (vec![said("Hi"), ran("Stale")], vec![], Renamed),
        (
            vec![said("Hi"), ran("Stale")],
            vec![ran("Stale")],
            Overwrote,
        ),
        (vec![said("Hi"), asked()], vec![ran("Stale")], Overwrote),
        (
            vec![asked(), refused("Stale", true)],
            vec![ran("Stale")],
            Overwrote,
        ),
        (vec![said("Hi")], vec![asked(), ran("Stale")], Asked),
    ] {
        let mut story = Story::new();
        story.write(Person, "Mine");
        story.read("Stale");
        assert_eq!(proof(&story, &before, &after), Some(expected), "{after:?}");
    }
}

#[test]
fn an_observed_rename_was_asked_for_only_between_the_persons_name_and_itself() {
    let mut story = Story::new();
    story.write(Person, "Q3 plan");
    let mut entry = Entry::new(Agent, "Budget");
    entry.began = story.now + Duration::from_secs(60);
    for (said_at, is_asked) in [
        (story.now - Duration::from_secs(30), false),
        (story.now + Duration::from_secs(30), true),
        (story.now + Duration::from_secs(90), false),
    ] {
        let mut inquiry = Inquiry::new(vec![story.journal.question(&entry)]);
        inquiry.hear(said("Why budget?").remove(0), said_at);
        let proofs = Vec::from_iter(is_asked.then_some((entry.id, Renamed)));
        assert_eq!(inquiry.conclude(true).proofs, proofs);
    }
}
