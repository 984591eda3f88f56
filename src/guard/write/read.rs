//! The read, with the caller's own credential. It authenticates them, and names their project.

use arcstr::ArcStr;
use http::StatusCode;
use tokio::time::Instant;

use super::{Stop, Write};
use crate::agenta::{ApisCors, Problem};
use crate::guard::open::{Key, OpenJournal};
use crate::guard::outcome::Outcome;
use crate::guard::reply::Reply;
use crate::naming::{Author, Journal, Row};

pub(super) struct Read {
    pub(super) row: Row,
    pub(super) began: Instant,
    pub(super) state: ReadState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ReadState {
    /// The journal was loaded after it, so the two may differ only because it is out of date.
    Unchecked,
    /// The journal has taken it in.
    TakenIn,
    /// The write has waited for a transcript since, in which time a person may have renamed.
    Stale,
}

impl Write {
    /// Has the API accept the caller before the store is touched, and finds out who they are.
    pub(super) async fn read(&mut self) -> Result<Key, Stop> {
        let key = self.authenticate().await;
        if !matches!(key, Err(Stop::Anyone(_))) {
            self.check_standalone_agent().await?;
        }
        key
    }

    /// A person whom the API has lately accepted needs no read.
    async fn authenticate(&mut self) -> Result<Key, Stop> {
        let project = if self.entry.author() == Author::Person
            && let Some(project) = self.guard.accepted.project_of(&self.api.caller)
        {
            project
        } else {
            let (began, row) = (Instant::now(), self.read_row().await?);
            let state = ReadState::Unchecked;
            self.read
                .insert(Read { row, began, state })
                .row
                .project
                .clone()
        };
        let key = self
            .key
            .insert(Key::new(&self.api.caller, &project))
            .clone();
        match self.ticket.accept(&project) {
            true => Ok(key),
            false => Err(Stop::Anyone(Problem::OVERLOADED.into())),
        }
    }

    /// Brings the journal in step with the row, as far as this write needs.
    pub(super) async fn catch_up(&mut self, open: &mut OpenJournal) -> Result<bool, Stop> {
        // A person's write is not judged. Its read only gets the name that it replaces into the journal.
        let is_routine = self.entry.author() == Author::Person && open.rightful().entry.is_some();
        match self
            .read
            .as_mut()
            .filter(|read| read.state != ReadState::Stale)
        {
            None if is_routine => {}
            Some(read) if is_routine && open.has_heard_of(&read.row) => {}
            // No write can have crossed the read.
            Some(read) if open.entries.is_empty() => {
                if open.take_in_read(&read.row, &Journal::clone(open), read.began) {
                    read.state = ReadState::TakenIn;
                }
            }
            Some(read) if open.agrees_with(&read.row) => read.state = ReadState::TakenIn,
            Some(read) if read.state == ReadState::TakenIn && open.is_settled() => {}
            _ => {
                let began = Instant::now();
                let Some(row) = Box::pin(open.read(self.read_row())).await? else {
                    return Ok(false);
                };
                let state = ReadState::TakenIn;
                self.read = Some(Read { row, began, state });
                return Ok(!self.must_wait(open));
            }
        }
        Ok(true)
    }

    async fn read_row(&mut self) -> Result<Row, Stop> {
        let mut reply = self.api.send(self.api.caller.read(), self.patience()).await;
        if reply.is_null() {
            reply = Box::pin(self.touch()).await?;
        }
        if let Ok(answer) = &reply.answer {
            self.cors = ApisCors::of(answer.headers());
        }
        self.note_acceptance(&reply);
        match reply.row.take() {
            Some(row) => Ok(row),
            None if reply.is_null() || reply.status() == Some(StatusCode::UNAUTHORIZED) => {
                Err(Stop::Anyone(Outcome::of_read(reply)))
            }
            None => Err(Stop::Automatic(Outcome::of_read(reply))),
        }
    }

    /// A read shows no row for an absent session, or for a killed one that a message could revive
    /// under the write. An empty write tells them apart: it makes a row only for the first.
    async fn touch(&self) -> Result<Reply, Stop> {
        if !self.guard.mode.may_write() {
            return Err(Stop::NoRow);
        }
        let reply = self
            .api
            .send(self.api.caller.touch(), self.patience())
            .await;
        match reply.status() {
            // A later API will not take an empty write, and guards itself.
            Some(StatusCode::UNPROCESSABLE_ENTITY) => Err(Stop::NoRow),
            _ => Ok(reply),
        }
    }

    pub(super) fn note_acceptance(&self, reply: &Reply) {
        let Some(fingerprint) = self
            .api
            .caller
            .fingerprint
            .filter(|_| self.entry.is_claim())
        else {
            return;
        };
        if let Some(row) = &reply.row {
            self.guard.accepted.insert(fingerprint, row.project.clone());
        } else if reply.status() == Some(StatusCode::UNAUTHORIZED) {
            self.guard.accepted.remove(fingerprint);
        }
    }

    /// Empty until the API has named it.
    pub(super) fn project(&self) -> ArcStr {
        self.key
            .as_ref()
            .map(|key| key.project.clone())
            .unwrap_or_default()
    }
}
