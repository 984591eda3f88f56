//! The read, with the caller's own credential.

use http::StatusCode;
use tokio::time::Instant;

use super::{Stop, Write};
use crate::agenta::Problem;
use crate::guard::api::{READ_PATIENCE, Reply};
use crate::guard::open::OpenJournal;
use crate::guard::outcome::Outcome;
use crate::naming::{Author, Row};

pub(super) struct Read {
    pub(super) row: Row,
    began: Instant,
    /// Whether a journal has taken it in.
    is_believed: bool,
}

impl Write {
    /// Has the API name the caller's project, before the store is touched. A person whom it has
    /// lately accepted needs no read.
    pub(super) async fn authenticate(&mut self) -> Result<(String, Option<Read>), Stop> {
        let known = (self.entry.author() == Author::Person)
            .then(|| self.guard.accepted.project_of(self.fingerprint));
        let (project, read) = match known.flatten() {
            Some(project) => (project, None),
            None => {
                let began = Instant::now();
                let row = self.read().await?;
                self.first_read = Some(row.clone());
                let is_believed = false;
                (
                    row.project.clone(),
                    Some(Read {
                        row,
                        began,
                        is_believed,
                    }),
                )
            }
        };
        self.report.project = Some(project.clone());
        match self.ticket.accept() {
            true => Ok((project, read)),
            false => Err(self.turn_away(Problem::overloaded())),
        }
    }

    /// Brings the journal in step with the row, as far as this write needs. False if too much
    /// happened during the read.
    pub(super) async fn catch_up(
        &mut self,
        open: &mut OpenJournal,
        read: &mut Option<Read>,
    ) -> Result<bool, Stop> {
        let journal = &open.journal;
        let is_routine =
            self.entry.author() == Author::Person && journal.rightful().entry.is_some();
        match read {
            None if is_routine => {}
            Some(read) if is_routine && journal.has_heard_of(&read.row) => {}
            // No write can have crossed the read.
            Some(read) if journal.entries.is_empty() => {
                read.is_believed = open.observe(&read.row, &journal.clone(), read.began);
            }
            Some(read) if journal.agrees_with(&read.row) => read.is_believed = true,
            Some(read) if read.is_believed && journal.is_settled() => {}
            // The read came before the journal, so it may simply be out of date.
            _ => {
                let (began, is_believed) = (Instant::now(), true);
                match Box::pin(open.read(self.read())).await {
                    Ok(Some(row)) => {
                        *read = Some(Read {
                            row,
                            began,
                            is_believed,
                        })
                    }
                    Ok(None) => return Ok(false),
                    // A person goes on without it, though any name may now be at stake.
                    Err(stop @ Stop::UnlessPerson(_)) if !stop.is_for_want_of_store() => {
                        Box::pin(self.check_title(Some(open))).await;
                        return if self.can_be_stopped() {
                            Err(stop)
                        } else {
                            Ok(true)
                        };
                    }
                    Err(stop) => return Err(stop),
                }
            }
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
        let is_turned_away = reply.status() == Some(StatusCode::UNAUTHORIZED);
        if !self.is_automatic() && (reply.row.is_some() || is_turned_away) {
            let project = reply.row.as_ref().map(|row| &*row.project);
            self.guard.accepted.note(self.fingerprint, project);
        }
    }
}
