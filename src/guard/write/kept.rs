//! Saving a routine write its load, by starting from the journal as this process last stored it.
//!
//! Such a copy is only a guess at what the store holds. The store confirms it by taking the entry
//! over those very bytes. Otherwise the copy is dropped, and nothing is ever learned from it.

use super::read::Read;
use super::{Stop, Write};
use crate::guard::open::{Key, OpenJournal};
use crate::naming::Author;

/// A journal that is stored in more bytes is not kept.
const LARGEST: usize = 4096;

impl Write {
    /// `None` if the journal must be loaded after all.
    pub(super) async fn lock_kept(
        &mut self,
        key: &Key,
        read: Option<&Read>,
    ) -> Result<Option<OpenJournal>, Stop> {
        let Some(mut open) = self.guard.journals.take(key) else {
            return Ok(None);
        };
        let is_allowed = match self.entry.author() {
            Author::Person => true,
            Author::Automatic => !open.rightful().is_protected(),
            Author::Unproven => false,
        };
        let is_routine = is_allowed
            && read.is_none_or(|read| open.agrees_with(&read.row))
            && !self.guard.held.has(key)
            && !self.may_not_be_sent(&open);
        let is_locked = is_routine
            && self.judge(&mut open, None).await?.is_none()
            && self.lock(&mut open).await?;
        Ok(is_locked.then_some(open))
    }

    /// Keeps a journal that has just been stored. Its age is that of its clock.
    pub(super) fn keep(&self, open: OpenJournal) {
        if open.stored.len() <= LARGEST && open.rightful().entry.is_some() {
            let (key, clock_read) = (self.api.key(&open.project), open.clock.asked);
            self.guard.journals.insert(key, open, clock_read);
        }
    }
}
