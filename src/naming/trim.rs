//! Which entries a journal keeps, so that it stays short and the rule gives the same result.

use std::time::Duration;

use super::entry::{Author, Entry, Status, Writer};
use super::journal::Journal;

/// How many of the latest writes stay, unless their names are very long.
const RECENT: usize = 20;
const RECENT_BYTES: usize = 32 << 10;
/// How many void entries stay.
const VOID: usize = 4;

/// How long news of a write can take to arrive: its sender waits five and a half minutes.
const NEWS_TIME: Duration = Duration::from_secs(6 * 60);
/// How large a journal may grow while it waits for such news.
const MOST: usize = 128;
const MOST_BYTES: usize = 256 << 10;

impl Journal {
    pub(super) fn trim(&mut self) {
        if self.awaits_news() {
            return;
        }
        let mut keeps = self.needed().into_iter();
        self.entries.retain(|entry| {
            let is_kept = keeps.next() == Some(true);
            if !is_kept {
                self.trimmed_until = self.trimmed_until.max(entry.began);
            }
            is_kept
        });
    }

    /// Whether an answer or another copy may yet put the entries in another order, in which any of
    /// them could matter.
    fn awaits_news(&self) -> bool {
        let Some((newest, earlier)) = self.entries.split_last() else {
            return false;
        };
        let is_open = |it: &Entry| {
            (it.is_unanswered() || matches!(it.status, Status::Seen(_)))
                && it.time() + NEWS_TIME > newest.began
        };
        let bytes = || earlier.iter().map(|it| it.name.len()).sum::<usize>();
        earlier.iter().any(is_open) && self.entries.len() < MOST && bytes() < MOST_BYTES
    }

    /// For each entry, whether it stays.
    fn needed(&self) -> Vec<bool> {
        let (entries, rightful) = (&self.entries, self.rightful());
        let newest = || entries.iter().rev();
        let landed = || self.landed().rev();
        let mut needed = vec![false; entries.len()];
        let mut keep = |entries: &mut dyn Iterator<Item = &Entry>| {
            let places = entries.filter_map(|entry| self.entries.element_offset(entry));
            places.for_each(|at| needed[at] = true);
        };

        // An operator restores names from these, and they stop an old copy from being merged again.
        let mut bytes = 0;
        let has_room = |it: &&Entry| {
            bytes += it.name.len();
            bytes <= RECENT_BYTES
        };
        keep(&mut (newest().filter(|it| !it.is_void()).take(RECENT)).take_while(has_room));
        keep(&mut newest().filter(|it| it.is_void()).take(VOID));
        // The row may show any of these.
        keep(&mut self.candidates().rev().take(MOST / 2));

        // The rule's result rests on these.
        let given_up = rightful.chosen.and_then(|it| self.entry(it.replaces?));
        let persons = landed().find(|it| it.author() == Author::Person && !it.name.is_empty());
        let result = [
            rightful.entry,
            rightful.claim,
            rightful.chosen,
            rightful.replaced_by,
        ];
        keep(&mut result.into_iter().chain([given_up, persons]).flatten());
        // An unproven claim may turn out to be a title, which gives the name back to the one before.
        let since = [given_up, persons]
            .into_iter()
            .flatten()
            .map(|it| it.began)
            .min();
        let choices = landed().filter(|it| it.is_claim() || it.replaces.is_some());
        keep(&mut choices.filter(|it| Some(it.began) >= since).take(RECENT));

        // These tell an auto-title from a typed name, and whose stamp Agenta has.
        keep(&mut landed().filter(|it| it.is_clear()).take(1));
        keep(
            &mut landed()
                .filter(|it| it.stamps || it.writer == Writer::Found)
                .take(1),
        );

        // A found name has no place of its own in the order: it goes by the entry before it.
        for at in (1..entries.len()).rev() {
            needed[at - 1] |= needed[at] && entries[at].writer == Writer::Found;
        }
        needed
    }
}
