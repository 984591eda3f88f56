//! What a journal leaves out changes nothing.

use std::time::Duration;

use super::{BROWSER, Steps, Story};
use crate::naming::Proof::{Asked, Renamed, Title, Typed};
use crate::naming::Writer::{Agent, Person};
use crate::naming::{Entry, Journal, Status};

/// Longer than a journal waits for news of its entries.
const A_WHILE: Duration = Duration::from_secs(7 * 60);

/// Brings a journal that is never trimmed up to date.
fn copy(story: &Story, whole: &mut Journal) {
    for entry in &story.journal.entries {
        match whole.entry_mut(entry.id) {
            Some(copy) => *copy = entry.clone(),
            None => whole.entries.push(entry.clone()),
        }
    }
    // Recording a known entry only puts them in order.
    whole.record(&whole.entries[0].clone(), None, story.now);
}

/// All that a verdict, a put-back or a command goes by.
fn result(journal: &Journal) -> impl PartialEq + std::fmt::Debug {
    let it = journal.rightful();
    let entries = [it.entry, it.protector(), it.replaced()];
    (entries, it.is_certain(), it.renamed_at())
}

#[test]
fn trimming_changes_no_result() {
    let mut trimmed = 0;
    for seed in 0..400 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let (mut story, mut whole, mut slow) = (Story::new(), Journal::default(), Vec::new());
        let (agents, observed) = (
            dice.u8(5..40),
            [0.0, 0.0, 0.05, 0.5, 1.0][seed as usize % 5],
        );
        for step in 0..120 {
            let name = dice.choice(["A", "B", "C", "D", ""]).unwrap();
            let mut entry = Entry::new(Agent, name);
            match dice.u8(..agents) {
                0 => entry.writer = Person,
                1 if !name.is_empty() => entry.writer = BROWSER,
                2 if !name.is_empty() => {
                    entry.replaces = story.journal.rightful().protector().map(|it| it.id);
                }
                3 => {
                    story.read(&format!("Found {step}"));
                    let found = story.journal.questions().last().map(|it| it.id);
                    let proof = dice.choice([Asked, Renamed, Title, Typed]);
                    if let Some((found, proof)) = found.zip(proof).filter(|_| dice.bool()) {
                        story.journal.prove(found, proof);
                    }
                    copy(&story, &mut whole);
                }
                _ => {}
            }
            entry.observed = entry.writer != Person && dice.f32() < observed;
            slow.push(story.admit(entry));
            while slow.len() > 5 || (!slow.is_empty() && dice.u8(..4) > 0) {
                story.acknowledge(slow.remove(dice.usize(..slow.len())));
            }
            if slow.is_empty() && dice.u8(..3) == 0 {
                story.now = story.now + A_WHILE;
            }
            copy(&story, &mut whole);

            assert_eq!(
                result(&story.journal),
                result(&whole),
                "seed {seed}, step {step}"
            );
        }
        trimmed += whole.entries.len() - story.journal.entries.len();
    }
    assert!(trimmed > 400 * 80, "only {trimmed} entries were trimmed");
}

#[test]
fn a_found_name_stays_after_a_late_write_when_the_write_between_them_grows_old() {
    let mut story = Story::new();
    let late = story.send(Person, "Late");
    story.write(Agent, "Between");
    story.read("Mine");
    story.acknowledge(late);
    for _ in 0..30 {
        assert_eq!(story.rightful(), ("Mine", true));
        story.now = story.now + A_WHILE;
        story.write(Agent, "Mine");
    }
}

#[test]
fn a_journal_stays_small_whatever_is_written() {
    let writes: [(Steps, usize); 5] = [
        (|story| _ = story.write(Person, "Mine"), 21),
        (|story| _ = story.write(Person, ""), 21),
        (|story| _ = story.write(BROWSER, "Unproven"), 21),
        (|story| _ = story.send(Agent, "Unanswered"), 128),
        (|story| _ = story.write(Agent, &"n".repeat(60_000)), 4),
    ];
    for (write, most) in writes {
        let mut story = Story::new();
        story.write(Person, "First");
        for _ in 0..300 {
            write(&mut story);
            let length = story.journal.entries.len();
            assert!(length <= most + 1, "{length} of {most}");
        }
    }
}

#[test]
fn writes_that_are_turned_down_push_no_name_out() {
    let mut story = Story::new();
    story.write(Agent, "First");
    story.write(Agent, "Second");
    for _ in 0..100 {
        let mut entry = story.send(Person, "A viewer's");
        entry.learn(Status::Rejected);
        story.journal.record(&entry, None, story.now);
    }
    let names = story.journal.entries.iter().map(|it| &*it.name);
    assert_eq!(
        Vec::from_iter(names),
        ["First", "Second", "", "", "", "", ""]
    );
}
