//! Writing a name from a session's journal, as a person's rename.

use std::sync::Arc;
use std::time::Duration;

use arcstr::ArcStr;

use super::Operator;
use super::retry::persist;
use crate::agenta::ApiKey;
use crate::guard::api::Api;
use crate::guard::open::OpenJournal;
use crate::guard::put_back::Failure;
use crate::guard::reply::ApiFailure;
use crate::naming::{Entry, Journal, LOCK_PATIENCE, Row, Writer};

/// Which name to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    /// One that a person is known to have chosen, if the row's is proved automatic.
    Persons,
    /// That of the entry with this number, if it is still the one that an automatic name displaces.
    Displaced(u64),
    /// That of the entry with this number, whatever the row has.
    Entry(u64),
    /// The row's own.
    Present,
}

/// What came of a restore.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Restored {
    /// The session has this `name` as a person's, in place of the one that it `had`.
    Written { name: ArcStr, had: ArcStr },
    /// It has this name, and not the expected one, so nothing was written.
    Changed(ArcStr),
    /// There is no such name.
    Nothing,
}

impl Choice {
    fn name(self, journal: &Journal, row: &Row) -> Option<ArcStr> {
        let entry = match self {
            Self::Persons => journal.restorable(row),
            Self::Displaced(number) => journal.displaced(row).filter(|it| it.number() == number),
            Self::Entry(number) => journal.entries.iter().rfind(|it| it.number() == number),
            Self::Present => return row.name.clone().filter(|name| !name.is_empty()),
        };
        entry?.known_name().map(ArcStr::from)
    }
}

impl Operator {
    /// Writes the chosen name. With `expected`, it does so only while the session has that one.
    pub(crate) async fn restore(
        &self,
        key: &ApiKey,
        session: &str,
        project: &ArcStr,
        choice: Choice,
        expected: Option<&str>,
    ) -> anyhow::Result<Restored> {
        let api = self.api(key, session)?;
        let restored = persist(async || {
            let mut open = self.load(&api, project).await?;
            if choice == Choice::Persons {
                self.read(&api, &mut open).await?;
                if !open.questions().is_empty() {
                    self.transcript(&api, &mut open).await?;
                }
            }
            let restored = self.rename(&api, &mut open, choice, expected).await?;
            open.commit().await?;
            Ok(restored)
        });
        Ok(restored.await?)
    }

    /// Chooses on a fresh read, and again if any other write to the session comes between.
    async fn rename(
        &self,
        api: &Arc<Api>,
        open: &mut OpenJournal,
        choice: Choice,
        expected: Option<&str>,
    ) -> Result<Restored, Failure> {
        loop {
            if !open
                .wait_while(OpenJournal::is_locked, LOCK_PATIENCE)
                .await?
            {
                return Err(ApiFailure::Unavailable(Duration::ZERO).into());
            }
            // The write's own turn, taken first so that it follows the read at once.
            drop(self.turn().await);
            let Some(row) = self.read(api, open).await? else {
                return Ok(Restored::Nothing);
            };
            let had = ArcStr::from(row.name());
            if expected.is_some_and(|expected| expected != had) {
                return Ok(Restored::Changed(had));
            }
            let Some(name) = choice.name(open, &row) else {
                return Ok(Restored::Nothing);
            };
            let rightful = open.rightful();
            if had == name && rightful.is_certain() && rightful.name() == name {
                return Ok(Restored::Written { name, had });
            }
            let is_put_back = open.name_to_put_back(&row) == Some(&name);
            let entry = Entry::new(
                if is_put_back {
                    Writer::PutBack
                } else {
                    Writer::Person
                },
                &name,
            );
            if !open.is_locked()
                && let Some(sending) = self.guard.write_as_person(api, open, entry).await?
            {
                sending.await.expect("sending does not panic")?;
                open.refresh().await?;
                return Ok(Restored::Written { name, had });
            }
        }
    }
}
