//! A person's name that an agent replaced where the gateway did not stop it.

use super::{Story, row};
use crate::naming::Writer::{Agent, Person, PutBack};
use crate::naming::{Entry, Proof};

impl Story {
    fn observed(&mut self, name: &str) -> u64 {
        let mut entry = Entry::new(Agent, name);
        entry.observed = true;
        let entry = self.admit(entry);
        self.acknowledge(entry)
    }

    fn found(&mut self, name: &str, proof: Proof) {
        self.read(name);
        let found = self.journal.questions()[0].id;
        self.journal.prove(found, proof);
    }

    fn lost(&self) -> Option<&str> {
        self.journal.rightful().lost.map(|entry| &*entry.name)
    }

    /// The agent updates the description until the journal has dropped all that it can.
    fn grow_old(&mut self) {
        let name = self.rightful().0.to_owned();
        (0..30).for_each(|_| _ = self.write(Agent, &name));
    }
}

fn named() -> Story {
    let mut story = Story::new();
    story.write(Person, "Draft");
    story.write(Person, "Mine");
    story
}

#[test]
fn it_is_protected_again_once_an_agent_has_written_it_back() {
    let mut story = named();
    story.observed("Stale");
    story.write(Agent, "Mine");
    for _ in 0..2 {
        assert_eq!((story.rightful(), story.lost()), (("Mine", true), None));
        assert!(story.journal.rightful().is_certain);
        story.grow_old();
    }
}

#[test]
fn a_name_that_was_asked_for_while_observing_is_protected_and_nothing_is_lost() {
    for was_lost_first in [false, true] {
        let mut story = named();
        let asked = match was_lost_first {
            true => [story.observed("Stale"), story.write(Agent, "Asked")][1],
            false => story.observed("Asked"),
        };
        let questions = story.journal.audit_questions();
        let question = questions.iter().find(|it| it.id == asked).unwrap();
        assert!(question.over_protected.is_some());
        story.journal.prove(asked, Proof::Renamed);
        for _ in 0..2 {
            assert_eq!((story.rightful(), story.lost()), (("Asked", true), None));
            story.grow_old();
        }

        let mut authorized = Entry::new(Agent, "Again");
        authorized.replaces = story.journal.rightful().stamp.map(|it| it.id);
        let authorized = story.admit(authorized);
        story.acknowledge(authorized);
        story.grow_old();
        assert_eq!((story.rightful(), story.lost()), (("Again", true), None));
    }
}

#[test]
fn a_name_that_was_asked_for_outlasts_any_number_of_losses() {
    let mut story = named();
    let asked = story.observed("Asked");
    story.journal.prove(asked, Proof::Renamed);
    for _ in 0..30 {
        story.observed("Stale");
        assert_eq!(story.lost(), Some("Asked"));
        story.write(Agent, "Asked");
    }
}

#[test]
fn a_second_found_name_leaves_it_lost_unless_that_was_asked_for() {
    for (proof, lost) in [(Proof::Overwrote, Some("Mine")), (Proof::Renamed, None)] {
        let mut story = named();
        story.found("Stale", Proof::Overwrote);
        story.found("Second", proof);
        assert_eq!((story.rightful(), story.lost()), (("Second", true), lost));
    }
}

#[test]
fn a_verdict_on_an_earlier_rename_undoes_no_later_one() {
    let mut story = named();
    let asked = story.observed("Asked");
    story.write(Agent, "Later");
    story.journal.prove(asked, Proof::Renamed);
    for _ in 0..2 {
        assert_eq!((story.rightful().0, story.lost()), ("Later", Some("Asked")));
        assert_eq!(story.journal.name_to_put_back(&row("Later")), None);
        story.grow_old();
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
    assert_eq!(store.journal.lost_name(&row("Later")), None);
}

#[test]
fn restoring_a_name_that_was_asked_for_twice_goes_no_further_back() {
    let stories: [fn(&mut Story); 2] = [
        |story| {
            let asked = story.observed("Asked");
            story.journal.prove(asked, Proof::Renamed);
            story.observed("Stale");
        },
        |story| {
            story.found("Asked", Proof::Renamed);
            story.found("Stale", Proof::Overwrote);
        },
    ];
    for tell in stories {
        let mut story = named();
        tell(&mut story);
        assert_eq!(story.journal.name_to_restore(&row("Stale")), Some("Asked"));
        story.write(Person, "Asked");
        assert_eq!(story.journal.name_to_restore(&row("Asked")), Some("Asked"));
    }

    let mut story = Story::new();
    story.found("The agent's own", Proof::Renamed);
    story.write(Person, "Mine");
    assert_eq!(story.journal.name_to_restore(&row("Mine")), None);
}

#[test]
fn restoring_it_twice_goes_no_further_back() {
    let overwrites: [fn(&mut Story); 2] = [
        |story| _ = story.observed("Stale"),
        |story| story.found("Stale", Proof::Overwrote),
    ];
    for overwrite in overwrites {
        let mut story = named();
        overwrite(&mut story);
        assert_eq!(story.journal.name_to_restore(&row("Stale")), Some("Mine"));
        story.write(Person, "Mine");
        assert_eq!(story.journal.name_to_restore(&row("Mine")), Some("Mine"));
    }

    let mut story = named();
    assert_eq!(story.journal.name_to_restore(&row("Mine")), Some("Draft"));
    story.write(PutBack, "Mine");
    assert_eq!(story.journal.name_to_restore(&row("Mine")), Some("Mine"));
}
