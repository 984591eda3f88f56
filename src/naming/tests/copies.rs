//! Copies of a journal that met late, and writes that share a name.

use super::{Story, row};
use crate::naming::Writer::{Agent, Person, PutBack};
use crate::naming::{Entry, Proof, Status};

/// A copy that has learned nothing yet, at the same time as this one.
fn blank(other: &Story) -> Story {
    Story {
        now: other.now,
        ..Story::new()
    }
}

#[test]
fn a_found_name_that_a_write_explains_does_not_come_back_with_an_old_copy() {
    let mut unstored = Story::new();
    let late = unstored.send(Person, "Late");
    (0..25).for_each(|_| _ = unstored.write(Person, "Mine"));
    unstored.acknowledge(late);
    let mut finder = blank(&unstored);
    finder.read("Late");

    let mut store = finder.clone();
    store.journal.merge(&unstored.journal, store.now);
    // This makes the late write history, and drops it.
    store.write(PutBack, "Mine");
    store.send(Agent, "Mine");
    store.journal.merge(&finder.journal, store.now);
    assert_eq!(store.rightful(), ("Mine", true));
}

#[test]
fn a_read_of_a_voided_name_counts_for_the_write_that_explains_it() {
    let mut unstored = Story::new();
    unstored.send(Agent, "Late");
    let mut finder = blank(&unstored);
    let mine = finder.send(Person, "Mine");
    finder.read("Late");
    let mut store = finder.clone();
    store.journal.merge(&unstored.journal, store.now);
    finder.acknowledge(mine);
    finder.read("Late");

    store.journal.merge(&finder.journal, finder.now);
    assert_eq!(store.candidates(), ["Late"]);
}

#[test]
fn a_name_that_two_reads_found_is_one_entry_and_no_sign_of_a_write_on_its_way() {
    for is_slow in [false, true] {
        let (mut store, start) = (Story::new(), Story::new());
        store.tick();
        store.read("Title");
        store.send(Agent, "Title");
        let mut other = blank(&store);
        other.finish_read(&if is_slow { start } else { other.clone() }, "Title");

        store.journal.merge(&other.journal, other.now);
        assert_eq!(store.candidates(), ["Title", "Title"]);
        assert_eq!(store.journal.unanswered().count(), 1);
    }
}

#[test]
fn a_name_in_the_row_does_not_settle_a_write_if_another_of_that_name_may_have_put_it_there() {
    let mut story = Story::new();
    let slow = story.send(Agent, "Late");
    story.send(Agent, "Late");
    story.write(Person, "Mine");
    story.read("Late");
    story.acknowledge(slow);
    story.write(PutBack, "Mine");
    (0..25).for_each(|_| _ = story.write(Person, "Mine"));

    story.read("Late");
    assert_eq!(story.rightful(), ("Mine", true));
}

#[test]
fn a_rename_that_was_overtaken_by_the_name_before_it_still_moves_the_revision() {
    let mut story = Story::new();
    story.write(Person, "Mine");
    let revision = story.journal.revision;
    let other = story.send(Person, "Other");
    story.write(Person, "Mine");
    story.acknowledge(other);
    assert_eq!(story.rightful(), ("Mine", true));
    assert!(story.journal.revision > revision);
}

#[test]
fn a_read_counts_for_a_write_of_that_name_which_the_journal_hears_of_later() {
    let mut store = Story::new();
    let overtaken = store.send(Agent, "Other");
    store.write(Person, "Same");
    store.acknowledge(overtaken);
    let mut unstored = blank(&store);
    let late = unstored.send(Agent, "Same");
    unstored.write(Person, "Mine");
    unstored.acknowledge(late);
    store.now = unstored.now;
    store.read("Same");

    store.journal.merge(&unstored.journal, store.now);
    assert_eq!(store.journal.name_to_put_back(&row("Same")), Some("Mine"));
}

#[test]
fn a_history_comes_back_to_a_store_that_has_dropped_later_entries() {
    let mut dumped = Story::new();
    dumped.write(Agent, "Chat");
    dumped.write(Person, "Mine");
    let mut store = blank(&dumped);
    store.read("Mine");
    for _ in 0..5 {
        let mut entry = store.send(Agent, "Mine");
        entry.status = Status::Rejected;
        store.journal.record(&entry, None, store.now);
    }
    store.send(Agent, "Mine");

    store.journal.merge(&dumped.journal, store.now);
    assert!(
        dumped
            .journal
            .entries
            .iter()
            .all(|it| store.journal.contains(it.id))
    );
    assert!(store.journal.rightful().is_certain());
}

#[test]
#[cfg(feature = "cli")]
fn no_copy_or_sender_brings_back_an_erased_name() {
    let mut held = Story::new();
    held.write(Person, "Mine");
    let unanswered = held.send(Agent, "Late");
    let mut store = held.clone();
    store.journal = held.journal.forget(store.tick());

    store.journal.merge(&held.journal, store.now);
    store.journal.record(&unanswered, None, store.now);
    assert_eq!(store.candidates(), [""]);
    assert_eq!(store.journal.entries.len(), 1);
    store.read("Mine");
    assert_eq!(store.rightful(), ("Mine", true));
}

#[test]
fn a_write_that_explains_a_found_name_may_still_be_on_its_way() {
    let mut unstored = Story::new();
    unstored.send(Agent, "Late");
    let mut store = blank(&unstored);
    store.read("Late");
    store.write(Person, "Mine");
    store.journal.merge(&unstored.journal, store.now);

    store.read("Late");
    assert_eq!(store.journal.name_to_put_back(&row("Late")), Some("Mine"));
}

#[test]
fn an_old_copy_does_not_keep_moving_the_revision() {
    let mut store = Story::new();
    (0..20).for_each(|_| _ = store.write(Person, "Mine"));
    store.journal.entries[1].began = store.journal.entries[0].began;
    let held = store.journal.clone();
    store.write(Person, "Mine");

    let before = store.journal.clone();
    store.journal.merge(&held, store.now);
    assert_eq!(store.journal, before);
}

#[test]
fn a_write_that_was_seen_is_expected_again_once_an_earlier_one_of_its_name_is_known() {
    let mut unstored = Story::new();
    unstored.write(Agent, "Late");
    let mut store = blank(&unstored);
    store.send(Agent, "Late");
    store.read("Late");
    store.write(Person, "Mine");
    store.journal.merge(&unstored.journal, store.now);

    store.read("Late");
    assert_eq!(store.journal.name_to_put_back(&row("Late")), Some("Mine"));
}

#[test]
fn an_authorization_for_a_found_name_holds_when_that_proves_to_be_an_authorized_one() {
    let asked = |story: &mut Story, name| {
        let mut entry = Entry::new(Agent, name);
        entry.replaces = story.journal.rightful().protector().map(|it| it.id);
        let entry = story.admit(entry);
        story.acknowledge(entry);
    };
    let mut held = Story::new();
    held.write(Person, "Mine");
    asked(&mut held, "First");
    let mut store = blank(&held);
    store.read("First");
    asked(&mut store, "Second");

    store.journal.merge(&held.journal, store.now);
    assert_eq!(store.rightful(), ("Second", true));
}

#[test]
fn one_found_name_is_never_put_back_over_another() {
    let (mut first, mut second) = (Story::new(), Story::new());
    second.now = second.now.just_after();
    first.read("Typed");
    second.read("Older");
    first.journal.merge(&second.journal, first.now);
    assert_eq!(first.candidates(), ["Typed", "Older"]);

    first.tick();
    first.read("Typed");
    assert_eq!(first.journal.name_to_put_back(&row("Typed")), None);
    assert_eq!(first.rightful(), ("Typed", true));
}

#[test]
fn of_two_unanswered_writes_of_one_name_a_sighting_settles_neither() {
    for is_first_answered in [true, false] {
        let mut story = Story::new();
        let writes = [story.send(Person, "Slow"), story.send(Person, "Slow")];
        story.write(Person, "Mine");
        story.read("Slow");
        (0..25).for_each(|_| _ = story.write(Person, "Mine"));
        story.acknowledge(writes[usize::from(!is_first_answered)].clone());
        story.write(PutBack, "Mine");

        story.read("Slow");
        assert_eq!(story.journal.name_to_put_back(&row("Slow")), Some("Mine"));
    }
}

#[test]
fn a_title_displaces_a_found_name_only_if_its_read_came_after() {
    let (mut here, mut there) = (Story::new(), Story::new());
    let before = here.clone();
    there.tick();
    there.read("A title");
    let title = there.journal.entries[0].id;
    there.journal.prove(title, Proof::Title);
    here.now = there.now;
    here.finish_read(&before, "Mine");
    here.journal.merge(&there.journal, here.now);
    assert_eq!(here.rightful(), ("Mine", true));

    here.read("A title");
    assert_eq!(here.rightful(), ("A title", true));
}

#[test]
fn an_answer_from_another_copy_puts_a_write_ahead_of_a_name_found_after_it() {
    let mut store = Story::new();
    store.write(Person, "Draft");
    let write = store.send(Person, "Mine");
    let mut held = store.clone();
    held.acknowledge(write);
    store.now = held.tick();
    store.read("Typed later");
    store.journal.merge(&held.journal, store.now);
    assert_eq!(store.rightful(), ("Typed later", true));
}

#[test]
fn an_old_copy_does_not_outdate_an_authorization_while_trimming_is_put_off() {
    let mut store = Story::new();
    (0..20).for_each(|_| _ = store.write(Person, "Mine"));
    let held = store.journal.clone();
    store.write(Person, "Mine");
    store.read("Found");

    let revision = store.journal.revision;
    store.journal.merge(&held, store.now);
    assert_eq!(store.journal.revision, revision);
}

#[test]
fn a_later_doubt_about_a_title_does_not_put_it_back_over_the_agents_name() {
    let mut store = Story::new();
    store.read("A title");
    let (title, mut slow) = (store.journal.entries[0].id, store.journal.clone());
    store.journal.prove(title, Proof::Title);
    store.write(Agent, "The agent's");

    slow.prove(title, Proof::Disputed);
    store.journal.merge(&slow, store.now);
    assert_eq!(store.rightful(), ("The agent's", false));
}
