//! What a journal leaves out changes nothing.

use super::{BROWSER, START, Story};
use crate::naming::Proof::{Asked, Overwrote, Renamed, Title, Typed};
use crate::naming::Writer::{Agent, AutoTitle, Found, Person, PutBack};
use crate::naming::{Answer, Author, Entry, Journal, Rightful};

#[test]
fn dropping_old_entries_changes_no_verdict() {
    for seed in 0..300 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let (mut story, mut all, mut slow) = (Story::new(), Vec::new(), Vec::new());
        let agents = dice.u8(3..40);
        for step in 0..120 {
            let name = dice.choice(["A", "B", "C", "D", ""]).unwrap();
            let mut entry = Entry::new(Agent, name);
            match dice.u8(..agents) {
                0 => entry.writer = Person,
                1 if !name.is_empty() => entry.writer = BROWSER,
                2 if !name.is_empty() => {
                    entry.replaces = story.journal.rightful().stamp.map(|it| it.id)
                }
                _ => {}
            }
            slow.push(story.admit(entry));
            all.extend(slow.last().cloned());
            while slow.len() > 5 || (!slow.is_empty() && dice.u8(..4) > 0) {
                let id = story.acknowledge(slow.remove(dice.usize(..slow.len())));
                let landed = all.iter_mut().find(|it| it.id == id).unwrap();
                landed.answer = Answer::Landed(story.now);
            }

            let mut whole = story.clone();
            whole.journal.entries = all.clone();
            assert_eq!(
                story.rightful(),
                whole.rightful(),
                "seed {seed}, step {step}"
            );
            assert!(story.journal.entries.len() <= 50, "seed {seed}");
        }
    }
}

/// Brings a journal that drops nothing up to date.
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

fn verdict(journal: &Journal) -> ([Option<&Entry>; 3], bool) {
    let it = journal.rightful();
    ([it.entry, it.stamp, it.lost], it.is_certain)
}

#[test]
fn found_and_observed_names_keep_their_verdict_as_old_entries_are_dropped() {
    for seed in 0..400 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let (mut story, mut whole, mut slow) = (Story::new(), Journal::default(), Vec::new());
        let agents = dice.u8(5..40);
        let observes_until = [0, 0, 40, 120][seed as usize % 4];
        for step in 0..120 {
            let name = dice.choice(["A", "B", "C", "D", ""]).unwrap();
            let mut entry = Entry::new(Agent, name);
            let stamp = story.journal.rightful().stamp.map(|it| it.id);
            match dice.u8(..agents) {
                0 => entry.writer = Person,
                1 if !name.is_empty() => entry.writer = BROWSER,
                2 => (entry.name, entry.replaces) = (format!("Asked {name}").into(), stamp),
                3 => {
                    story.read(&format!("Found {step}"));
                    let found = story.journal.questions().first().map(|it| it.id);
                    let proof = dice.choice([Asked, Overwrote, Renamed, Title, Typed]);
                    if let Some((found, proof)) = found.zip(proof).filter(|_| dice.bool()) {
                        story.journal.prove(found, proof);
                    }
                    copy(&story, &mut whole);
                }
                _ => {}
            }
            let rightful = story.journal.rightful();
            let is_stale = rightful.is_protected() && rightful.name() != entry.name;
            let is_unasked = entry.writer == Agent && entry.replaces.is_none();
            entry.observed = step < observes_until && is_stale && is_unasked;
            slow.push(story.admit(entry));
            while slow.len() > 5 || (!slow.is_empty() && dice.u8(..4) > 0) {
                story.acknowledge(slow.remove(dice.usize(..slow.len())));
            }
            copy(&story, &mut whole);

            let [short, whole] = [&story.journal, &whole].map(verdict);
            assert_eq!(short, whole, "seed {seed}, step {step}");
            // Each found name also keeps the write before it.
            assert!(story.journal.entries.len() <= 60, "seed {seed}");
        }
    }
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
        story.write(Agent, "Mine");
    }
}

#[test]
fn the_entries_that_the_rule_skips_would_change_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let writers = [Agent, AutoTitle, PutBack, BROWSER, Found, Person];
        let writers = &writers[..random.usize(1..=writers.len())];
        let mut journal = Journal::default();
        for id in 0..random.u64(..8) {
            let writer = *random.choice(writers).unwrap();
            let mut entry = Entry::new(writer, random.choice(["", "A", "B"]).unwrap());
            (entry.id, entry.observed) = (id, random.u8(..8) == 0);
            entry.replaces = (random.u8(..8) == 0).then(|| random.u64(..=id).wrapping_sub(1));
            if entry.author() == Author::Unproven {
                entry.proof = [None, Some(Title), Some(Typed)][random.usize(..3)];
            }
            if random.u8(..4) > 0 {
                entry.answer = Answer::Landed(START);
            }
            journal.entries.push(entry);
        }
        let [short, whole] = [journal.rightful(), Rightful::of(journal.landed())];
        assert_eq!(format!("{short:?}"), format!("{whole:?}"), "{journal:?}");
    }
}
