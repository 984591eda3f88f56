//! Which entries a journal keeps, so that it stays short and the rule gives the same result.

use std::mem;

use super::entry::{Answer, Author, Entry, Proof, Writer};
use super::rule::Rightful;
use super::time::Timestamp;

/// How many unanswered writes of each kind a session may have.
pub(super) const UNANSWERED_LIMIT: usize = 32;
/// How many writes stay as history, unless their names are very long.
const HISTORY: usize = 20;
const HISTORY_BYTES: usize = 32 * 1024;

/// How many to keep, and of which entries. The second argument says if it is a candidate.
type Quota = (usize, fn(&Entry, bool) -> bool);

/// An entry stays if it is among the newest of any kind that it belongs to.
const QUOTAS: [Quota; 10] = [
    // Only `observe` lets these pass their limit.
    (2 * UNANSWERED_LIMIT, |it, is_candidate| {
        is_candidate && it.author() == Author::Automatic && it.writer != Writer::PutBack
    }),
    (UNANSWERED_LIMIT, |it, is_candidate| {
        is_candidate && it.author() != Author::Automatic
    }),
    (UNANSWERED_LIMIT, |it, is_candidate| {
        is_candidate && it.writer == Writer::PutBack
    }),
    // A person's last write, their last name, and the last rename that they asked for.
    (1, |it, _| landed(it, Author::Person)),
    (1, |it, _| landed(it, Author::Person) && !it.name.is_empty()),
    (1, |it, _| it.landed().is_some() && it.replaces.is_some()),
    (1, |it, _| {
        it.landed().is_some() && it.proof == Some(Proof::Renamed)
    }),
    // Each of these may turn out to be a title, which gives the name back to the one before.
    (HISTORY, |it, _| landed(it, Author::Unproven)),
    (1, |it, _| {
        it.landed().is_some() && (it.stamps || it.writer == Writer::Found)
    }),
    // These only keep another copy from bringing the write back as unanswered.
    (4, |it, _| it.answer == Answer::Rejected),
];

fn landed(entry: &Entry, author: Author) -> bool {
    entry.landed().is_some() && entry.author() == author
}

/// The entries that the rule's result rests on: those in it, and those on either side of each
/// recent change of control.
pub(super) fn turning_points<'a>(steps: impl Iterator<Item = Rightful<'a>>) -> Vec<u64> {
    let (mut turns, mut last) = (Vec::new(), Rightful::default());
    // Without the name that it replaced, an entry could pass for a repeat of an older one.
    let mut replaced = None;
    for step in steps {
        if step.control() != last.control() {
            turns.push([replaced, last.entry, step.entry]);
        }
        if step.name() != last.name() {
            replaced = last.entry;
        }
        last = step;
    }
    let recent = turns.into_iter().rev().take(HISTORY).flatten();
    let entries = recent.chain([replaced, last.entry, last.stamp, last.lost]);
    entries.flatten().map(|entry| entry.id).collect()
}

/// Returns when the newest of the dropped entries began.
pub(super) fn shorten(entries: &mut Vec<Entry>, needed: &[u64], candidates: &[u64]) -> Timestamp {
    let mut room = QUOTAS.map(|(room, _)| room);
    let (mut writes, mut bytes, mut dropped) = (0, 0, Timestamp::default());
    let mut precedes_found = false;
    entries.reverse();
    entries.retain(|entry| {
        let mut keep = needed.contains(&entry.id);
        if entry.answer != Answer::Rejected {
            (writes, bytes) = (writes + 1, bytes + entry.name.len());
            keep |= writes <= HISTORY && bytes <= HISTORY_BYTES;
        }
        let is_candidate = candidates.contains(&entry.id);
        for (room, (_, applies)) in room.iter_mut().zip(QUOTAS) {
            if *room > 0 && applies(entry, is_candidate) {
                (*room, keep) = (*room - 1, true);
            }
        }
        // A found name has no place of its own in the order: it goes by the write before it.
        match entry.writer {
            Writer::Found => precedes_found |= keep,
            _ => keep |= mem::take(&mut precedes_found),
        }
        if !keep {
            dropped = dropped.max(entry.began);
        }
        keep
    });
    entries.reverse();
    dropped
}
