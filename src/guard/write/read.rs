//! The read, with the caller's own credential.

use http::StatusCode;

use super::Write;
use crate::guard::api::{READ_PATIENCE, Reply};
use crate::guard::debt::Fate;
use crate::guard::outcome::{Cors, Outcome};
use crate::guard::turn::{Context, Turn};
use crate::naming::{Author, Row};

/// What the read showed.
pub(super) enum Sight {
    Row(Row),
    NoRow,
    Skipped,
    Failed(Outcome),
}

impl Write {
    /// Keeps a flood that the API would turn away out of the line in which a person waits.
    pub(super) async fn screen_if_crowded(&self, cx: Context<'_>) -> Result<(), Outcome> {
        if cx.place.is_crowded && cx.guard.enforces() {
            let read = cx.api.read().await;
            let passes = match self.can_be_stopped() {
                true => read.fate == Fate::Answered,
                false => read.status() != Some(StatusCode::UNAUTHORIZED),
            };
            if !passes {
                return Err(read.into_dead_end());
            }
        }
        Ok(())
    }

    /// Authenticates the caller and names the project. Ends the write only if the session is killed.
    pub(super) async fn read(&mut self, turn: &mut Turn<'_>) -> Result<Sight, Outcome> {
        let (api, ledger) = (turn.cx.api, &turn.ledger);
        let routine = self.author() == Author::Person
            && !ledger.records.is_empty()
            && ledger.doubts.is_empty();
        if routine || turn.held().is_err() {
            return Ok(Sight::Skipped);
        }
        let mut read = api.read().await;
        if read.is_null() && self.guard.enforces() {
            // Null is an absent session, or a killed one that could be revived under the write.
            let touched = api.send(api.caller.touch(), READ_PATIENCE).await;
            if touched.is_null() {
                return Err(touched.into_dead_end());
            }
            // A later API will not take an empty write, and guards itself.
            if touched.status() != Some(StatusCode::UNPROCESSABLE_ENTITY) {
                read = touched;
            }
        }
        match read {
            Reply {
                fate: Fate::Answered,
                row,
                answer: Ok(answer),
            } => {
                self.cors = Cors::of(answer.headers());
                if let Some(row) = &row {
                    turn.reconcile(row).await;
                }
                Ok(row.map_or(Sight::NoRow, Sight::Row))
            }
            failed => Ok(Sight::Failed(failed.into_dead_end())),
        }
    }
}
