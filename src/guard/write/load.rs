//! Getting the journal, from the store or from this process's last write to it.

use super::Write;
use super::read::Read;
use crate::guard::open::{Key, OpenJournal};
use crate::guard::storage::StoreFailure;
use crate::naming::Author;

/// A journal that is stored in more bytes is not kept between writes.
const LARGEST_KEPT: usize = 4096;

impl Write {
    /// A kept copy will do only if it sends the write straight to the lock, since the store takes
    /// the entry only over that very copy. A refusal or a question needs the journal as it is now.
    pub(super) async fn load(
        &self,
        key: &Key,
        read: Option<&Read>,
    ) -> Result<OpenJournal, StoreFailure> {
        if let Some(mut open) = self.guard.journals.take(key) {
            self.guard.held.tell(key, &mut open);
            let is_allowed = match self.entry.author() {
                Author::Person => true,
                Author::Automatic => !open.rightful().is_protected(),
                Author::Unproven => false,
            };
            if is_allowed && read.is_none_or(|read| open.agrees_with(&read.row)) {
                return Ok(open);
            }
        }
        Ok(self.guard.load(key).await?.0)
    }

    /// Keeps a journal that has just been stored, for as long as its clock can be trusted.
    pub(super) fn keep(&self, open: OpenJournal) {
        if open.stored.len() <= LARGEST_KEPT && open.rightful().entry.is_some() {
            let (key, clock_read) = (self.key(open.project.clone()), open.clock.asked);
            self.guard.journals.insert(key, open, clock_read);
        }
    }
}
