//! A person's name that was replaced where the gateway could not stop it.

use std::time::Duration;

use super::provenance::{called, ran, said};
use super::{BROWSER, Steps, Story, row};
use crate::naming::Writer::{Agent, AutoTitle, Person};
use crate::naming::{CallResult, Entry, Event, Proof, Transcript, Writer};

impl Story {
    fn observed(&mut self, writer: Writer, name: &str) -> u64 {
        let mut entry = Entry::new(writer, name);
        entry.observed = true;
        let entry = self.admit(entry);
        self.acknowledge(entry)
    }

    fn found(&mut self, name: &str, proof: Proof) {
        self.read(name);
        let found = self.journal.questions()[0].id;
        self.journal.prove(found, proof);
    }

    fn replaced(&self) -> Option<&str> {
        self.journal.rightful().replaced().map(|entry| &*entry.name)
    }

    fn restorable(&self) -> Option<&str> {
        let entry = self.journal.restorable(&row(self.rightful().0));
        entry.map(|entry| &*entry.name)
    }

    /// The agent updates the description until the journal has trimmed all that it can.
    fn grow_old(&mut self) {
        let name = self.rightful().0.to_owned();
        self.now = self.now + Duration::from_secs(3600);
        (0..30).for_each(|_| _ = self.write(Agent, &name));
    }
}

fn named() -> Story {
    let mut story = Story::new();
    story.write(Person, "Draft");
    story.write(Person, "Mine");
    story
}

/// Each way in which an agent's "Stale" can replace a name. The last is a guess that 0.2.0 stored.
const REPLACEMENTS: [Steps; 3] = [
    |story| _ = story.observed(Agent, "Stale"),
    |story| story.found("Stale", Proof::Renamed),
    |story| story.found("Stale", Proof::Overwrote),
];

#[test]
fn the_new_name_is_protected_and_the_persons_is_remembered() {
    for replace in REPLACEMENTS {
        let mut story = named();
        replace(&mut story);
        for _ in 0..2 {
            assert_eq!(
                (story.rightful(), story.replaced()),
                (("Stale", true), Some("Mine"))
            );
            assert!(!story.journal.rightful().is_certain());
            assert_eq!(story.journal.name_to_put_back(&row("Stale")), None);
            assert!(
                !story
                    .journal
                    .has_lost_a_name(&row("Stale"), &Transcript::empty())
            );
            story.grow_old();
        }
    }
}

#[test]
fn a_write_that_lands_meanwhile_counts_like_the_first() {
    for replace in REPLACEMENTS {
        let mut story = named();
        replace(&mut story);
        for (name, replaced) in [
            ("Later", Some("Mine")),
            ("Mine", None),
            ("Last", Some("Mine")),
        ] {
            story.write(Agent, name);
            story.grow_old();
            assert_eq!(
                (story.rightful(), story.replaced()),
                ((name, true), replaced)
            );
        }
    }
}

#[test]
fn a_claim_or_an_authorized_write_settles_it() {
    for replace in REPLACEMENTS {
        for (writer, name) in [(Person, "Stale"), (Person, "Mine"), (Agent, "Asked")] {
            let mut story = named();
            replace(&mut story);
            let mut entry = Entry::new(writer, name);
            let protector = story.journal.rightful().protector();
            entry.replaces = protector.filter(|_| writer == Agent).map(|it| it.id);
            let entry = story.admit(entry);
            story.acknowledge(entry);
            story.write(Agent, "Late");
            assert_eq!((story.rightful(), story.replaced()), ((name, true), None));
        }
    }
}

#[test]
fn a_replacing_name_is_never_put_back_even_over_a_late_write() {
    for (writer, late) in [(Agent, "Late"), (Person, "Mine")] {
        let mut story = Story::new();
        story.send(writer, late);
        story.write(Person, "Mine");
        story.observed(Agent, "Stale");
        story.read(late);
        assert_eq!(story.journal.name_to_put_back(&row(late)), None);
    }
}

#[test]
fn it_is_lost_only_to_a_call_that_was_parked_across_the_persons_rename() {
    let parked = || called("Stale", false, None);
    let resumed_cold = || {
        let (call, name) = ("cold".to_owned(), "Stale".to_owned());
        let rename = Event::Rename {
            call: call.clone(),
            name,
            is_authorized: false,
        };
        vec![
            rename,
            Event::Result {
                call,
                result: CallResult::Ran,
            },
        ]
    };
    for (before, after, is_lost) in [
        (vec![said("Hi"), parked()], vec![ran("Stale")], true),
        (vec![said("Hi"), parked()], vec![resumed_cold()], true),
        (
            vec![said("Hi"), parked()],
            vec![said("Go on"), ran("Stale")],
            false,
        ),
        (vec![parked(), said("Hi")], vec![ran("Stale")], false),
        (vec![said("Hi")], vec![ran("Stale")], false),
        (vec![said("Hi")], vec![said("Stale"), ran("Stale")], false),
        (vec![said("Hi"), ran("Stale")], vec![], false),
        (vec![said("Hi"), parked()], vec![], false),
        (
            vec![said("Hi"), called("Other", false, None)],
            vec![ran("Stale")],
            false,
        ),
        (
            vec![parked()],
            vec![ran("Stale"), said("Better title"), ran("Stale")],
            false,
        ),
    ] {
        for replace in REPLACEMENTS {
            let mut story = named();
            replace(&mut story);
            let mut transcript = story.transcript(&before, &after);
            let lost = |it: &Transcript| story.journal.has_lost_a_name(&row("Stale"), it);
            assert_eq!(lost(&transcript), is_lost, "{before:?} {after:?}");
            transcript.is_whole = false;
            assert!(!lost(&transcript));
        }
    }
}

#[test]
fn a_found_name_has_no_time_of_renaming_and_so_is_never_lost_to_a_call() {
    let mut story = Story::new();
    story.found("Mine", Proof::Typed);
    story.observed(Agent, "Stale");
    let transcript = story.transcript(&[called("Stale", false, None)], &[ran("Stale")]);
    assert!(!story.journal.has_lost_a_name(&row("Stale"), &transcript));
    assert_eq!(story.restorable(), Some("Mine"));
}

#[test]
fn it_is_lost_to_an_auto_title_that_the_gateway_saw_replace_it() {
    let stories: [(Steps, bool); 4] = [
        (|story| _ = story.observed(AutoTitle, "Title"), true),
        (
            |story| {
                let title = story.observed(BROWSER, "Title");
                story.journal.prove(title, Proof::Title);
            },
            true,
        ),
        (|story| story.found("Title", Proof::Title), false),
        (
            |story| {
                story.observed(Agent, "Perhaps asked for");
                story.observed(AutoTitle, "Title");
            },
            false,
        ),
    ];
    for (tell, is_lost) in stories {
        let mut story = named();
        tell(&mut story);
        assert_eq!(
            story
                .journal
                .has_lost_a_name(&row("Title"), &Transcript::empty()),
            is_lost
        );
    }
}

#[test]
fn only_a_name_that_a_person_is_known_to_have_chosen_is_restored_and_only_over_an_automatic_one() {
    let stories: [(Steps, Option<&str>); 6] = [
        (|story| _ = story.observed(Agent, "Stale"), Some("Mine")),
        (|_| (), None),
        (|story| _ = story.read("Unproven"), None),
        (|story| story.found("Newer", Proof::Typed), None),
        (
            |story| {
                story.found("A replay", Proof::Asked);
                story.observed(Agent, "Stale");
            },
            None,
        ),
        (
            |story| {
                story.read("Perhaps a filled title");
                story.observed(Agent, "Stale");
            },
            None,
        ),
    ];
    for (number, (tell, restorable)) in stories.into_iter().enumerate() {
        let mut story = named();
        tell(&mut story);
        assert_eq!(story.restorable(), restorable, "story {number}");
    }
}

#[test]
fn an_old_copy_does_not_make_the_agents_earlier_name_the_one_to_put_back() {
    let dump = named();
    let mut store = Story {
        now: dump.now,
        ..Story::new()
    };
    store.tick();
    store.found("Earlier", Proof::Renamed);
    store.write(Agent, "Later");
    store.journal.merge(&dump.journal, store.now);
    assert_eq!(store.journal.name_to_put_back(&row("Later")), None);
    assert_eq!(
        (store.rightful().0, store.replaced()),
        ("Later", Some("Mine"))
    );
}
