use std::time::Duration;

use super::{BROWSER, Story};
use crate::naming::Proof::{Asked, CutTitle, Disputed, Renamed, Title, Typed};
use crate::naming::Writer::{Agent, Browser, Person};
use crate::naming::{CallResult, Event, Proof, Transcript};

pub(super) fn said(text: &str) -> Vec<Event> {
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

pub(super) fn called(name: &str, is_authorized: bool, result: Option<CallResult>) -> Vec<Event> {
    let (call, name) = (format!("call-{name}"), name.to_owned());
    let result = result.map(|result| Event::Result {
        call: call.clone(),
        result,
    });
    let rename = Event::Rename {
        call,
        name,
        is_authorized,
    };
    [rename].into_iter().chain(result).collect()
}

pub(super) fn ran(name: &str) -> Vec<Event> {
    called(name, false, Some(CallResult::Ran))
}

fn refused(kept: &str, is_certain: bool) -> Vec<Event> {
    let kept = Some(kept.into());
    called(
        "Stale",
        false,
        Some(CallResult::Refused { kept, is_certain }),
    )
}

impl Story {
    /// A transcript with records of an hour `before` now, and records just `after`.
    pub(super) fn transcript(&self, before: &[Vec<Event>], after: &[Vec<Event>]) -> Transcript {
        let mut transcript = Transcript::empty();
        for (events, at) in [
            (before, self.now - Duration::from_secs(3600)),
            (after, self.now),
        ] {
            for event in events.concat() {
                transcript.push(event, at);
            }
        }
        transcript
    }
}

/// What such a transcript proves about the story's last name.
fn proof(story: &Story, before: &[Vec<Event>], after: &[Vec<Event>]) -> Option<Proof> {
    story
        .journal
        .questions()
        .last()?
        .answer(&story.transcript(before, after))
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
    let not_run = |name| called(name, false, Some(CallResult::NotRun));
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
            vec![said("Hi"), called("Found", true, Some(CallResult::Ran))],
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
fn a_refusal_says_nothing_of_a_name_that_was_replaced_and_written_again() {
    for (over, is_certain, expected) in [
        (Some("Mine"), false, Renamed),
        (None, false, Renamed),
        (None, true, Disputed),
    ] {
        let mut story = Story::new();
        over.map(|name| story.write(Person, name));
        story.read("Found");
        let after = [refused("Found", is_certain), ran("Other"), ran("Found")];
        assert_eq!(
            proof(&story, &[said("Hi")], &after),
            Some(expected),
            "over {over:?}"
        );
    }
}

#[test]
fn repeating_a_found_name_with_an_authorization_does_not_make_it_asked_for() {
    let mut story = Story::new();
    story.write(Person, "Mine");
    let mut transcript = story.transcript(&[said("Hi")], &[ran("Found")]);
    story.now = story.now + Duration::from_secs(60);
    story.read("Found");
    story.write(Agent, "Found");
    for event in called("Found", true, Some(CallResult::Ran)) {
        transcript.push(event, story.now);
    }
    let question = story.journal.questions().pop().unwrap();
    assert_eq!(question.answer(&transcript), Some(Renamed));
}

#[test]
fn the_title_after_a_clear_is_still_a_title_once_a_person_has_named_the_session() {
    let mut story = Story::new();
    story.write(Person, "");
    story.write(Person, "Mine");
    (0..30).for_each(|_| _ = story.write(Person, "Mine"));
    story.write(BROWSER, "Edited");
    assert_eq!(
        proof(&story, &[said("First")], &[said("Edited")]),
        Some(Title)
    );
}

#[test]
fn a_name_found_over_a_persons_is_the_agents_only_by_a_later_rename() {
    let asked = || called("Stale", true, Some(CallResult::Ran));
    for (before, after, expected) in [
        (vec![said("Hi")], vec![ran("Stale")], Renamed),
        (
            vec![said("Hi")],
            vec![refused("Mine", true), ran("Stale")],
            Renamed,
        ),
        (
            vec![said("Hi")],
            vec![said("Call it STALE"), ran("Stale")],
            Renamed,
        ),
        (vec![said("Hi"), ran("Stale")], vec![], Typed),
        (vec![said("Hi"), ran("Stale")], vec![ran("Stale")], Renamed),
        (vec![said("Hi"), asked()], vec![ran("Stale")], Renamed),
        (
            vec![asked(), refused("Stale", true)],
            vec![ran("Stale")],
            Renamed,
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
fn a_name_found_over_a_persons_is_a_title_only_as_a_browser_would_make_it() {
    for (found, expected) in [("First", Title), ("Second", Typed)] {
        let mut story = Story::new();
        story.write(Person, "Mine");
        story.read(found);
        let messages = [said("First"), said("Second")];
        assert_eq!(proof(&story, &messages, &[]), Some(expected));
    }
}

#[test]
fn part_of_a_transcript_proves_nothing_about_a_found_name() {
    let mut story = Story::new();
    story.read("Found");
    for events in [said("Found"), said("Hi"), ran("Found")] {
        let mut transcript = story.transcript(&[events], &[]);
        transcript.is_whole = false;
        assert_eq!(story.journal.questions()[0].answer(&transcript), None);
    }
}
