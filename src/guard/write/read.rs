//! The read, with the caller's own credential.

use http::StatusCode;
use tokio::time::Instant;

use super::{Stop, Write};
use crate::agenta::Problem;
use crate::guard::api::{READ_PATIENCE, Reply};
use crate::guard::open::{Key, OpenJournal};
use crate::guard::outcome::Outcome;
use crate::naming::{Author, Journal, Row};

pub(super) struct Read {
    pub(super) row: Row,
    began: Instant,
    /// Whether a journal has taken it in.
    is_believed: bool,
}

impl Read {
    fn new(row: Row, began: Instant, is_believed: bool) -> Self {
        Self {
            row,
            began,
            is_believed,
        }
    }
}

impl Write {
    /// Has the API name the caller's project, before the store is touched. A person whom it has
    /// lately accepted needs no read.
    pub(super) async fn authenticate(&mut self) -> Result<(Key, Option<Read>), Stop> {
        let (project, read) = if self.entry.author() == Author::Person
            && let Some(project) = self.guard.accepted.project_of(&self.api.caller)
        {
            (project, None)
        } else {
            let (began, row) = (Instant::now(), self.read().await?);
            self.first_read = Some((row.clone(), began));
            (row.project.clone(), Some(Read::new(row, began, false)))
        };
        self.report.project = Some(project.clone());
        match self.ticket.accept() {
            true => Ok((self.api.key(&project), read)),
            false => Err(self.turn_away(Problem::OVERLOADED)),
        }
    }

    /// Brings the journal in step with the row, as far as this write needs. False if too much
    /// happened during the read.
    pub(super) async fn catch_up(
        &mut self,
        open: &mut OpenJournal,
        read: &mut Option<Read>,
    ) -> Result<bool, Stop> {
        let is_routine = self.entry.author() == Author::Person && open.rightful().entry.is_some();
        match read {
            None if is_routine => {}
            Some(read) if is_routine && open.has_heard_of(&read.row) => {}
            // No write can have crossed the read.
            Some(read) if open.entries.is_empty() => {
                read.is_believed = open.observe(&read.row, &Journal::clone(open), read.began);
            }
            Some(read) if open.agrees_with(&read.row) => read.is_believed = true,
            Some(read) if read.is_believed && open.is_settled() => {}
            // The read came before the journal, so it may simply be out of date.
            _ => match (Instant::now(), Box::pin(open.read(self.read())).await) {
                (began, Ok(Some(row))) => *read = Some(Read::new(row, began, true)),
                (_, Ok(None)) => return Ok(false),
                // A person goes on without it, though any name may now be at stake.
                (_, Err(stop @ Stop::UnlessPerson(_))) => {
                    Box::pin(self.check_title(Some(open))).await;
                    return (!self.can_be_stopped()).then_some(true).ok_or(stop);
                }
                (_, Err(stop)) => return Err(stop),
            },
        }
        Ok(true)
    }

    async fn read(&mut self) -> Result<Row, Stop> {
        let mut reply = self.api.read().await;
        if reply.is_null() {
            reply = Box::pin(self.touch()).await?;
        }
        if let Ok(answer) = &reply.answer {
            self.report.note_cors(answer.headers());
        }
        self.note_acceptance(&reply);
        match reply.row.take() {
            Some(row) => Ok(row),
            None if reply.is_null() || reply.status() == Some(StatusCode::UNAUTHORIZED) => {
                Err(self.turn_away(Outcome::of_read(reply)))
            }
            None => Err(Stop::UnlessPerson(Outcome::of_read(reply))),
        }
    }

    /// Null is an absent session, or a killed one that could be revived under the write. An empty
    /// write creates the first, and leaves the second null.
    async fn touch(&self) -> Result<Reply, Stop> {
        if !self.guard.enforces() {
            return Err(Stop::NoRow);
        }
        let reply = self.api.send(self.api.caller.touch(), READ_PATIENCE).await;
        match reply.status() {
            // A later API will not take an empty write, and guards itself.
            Some(StatusCode::UNPROCESSABLE_ENTITY) => Err(Stop::NoRow),
            _ => Ok(reply),
        }
    }

    pub(super) fn note_acceptance(&self, reply: &Reply) {
        let is_persons = |_: &u64| !self.is_automatic();
        let Some(fingerprint) = self.api.caller.fingerprint.filter(is_persons) else {
            return;
        };
        if let Some(row) = &reply.row {
            self.guard.accepted.insert(fingerprint, row.project.clone());
        } else if reply.status() == Some(StatusCode::UNAUTHORIZED) {
            self.guard.accepted.remove(fingerprint);
        }
    }
}
