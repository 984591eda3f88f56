//! Who is writing, over whose name, and whether they may.

use super::read::Sight;
use super::{Write, refuse, unavailable};
use crate::guard::outcome::Outcome;
use crate::guard::turn::Turn;
use crate::naming::{Author, Origin, Row, Source, judge};

impl Write {
    /// Stops an automatic write that may not be sent. Returns the row that it was judged against.
    pub(super) async fn judge(
        &mut self,
        turn: &mut Turn<'_>,
        sight: Sight,
    ) -> Result<Option<Row>, Outcome> {
        self.identify_browser(turn, &sight).await;
        let row = match sight {
            Sight::Row(row) => Some(row),
            Sight::Failed(outcome) if self.can_be_stopped() => return Err(outcome),
            _ => None,
        };
        if let Some(row) = row.as_ref().filter(|_| self.author().is_automatic()) {
            turn.undo_if_late(row).await;
            turn.prove(row).await;
            turn.ledger.spend_authorization_in_doubt(row, turn.began);
            match judge(&self.doubt.edit, turn.record(row)) {
                Err(refusal) if self.can_be_stopped() => {
                    return Err(refuse(turn.cx, refusal, turn.record(row)));
                }
                verdict => self.would_refuse = verdict.err(),
            }
        }
        if self.can_be_stopped() {
            turn.prepare_to_send().await.map_err(unavailable)?;
        }
        Ok(row)
    }

    /// Tells a legacy browser's auto-title from a person's rename, wherever a name is at stake.
    async fn identify_browser(&mut self, turn: &mut Turn<'_>, sight: &Sight) {
        if self.author() != Author::Browser {
            return;
        }
        let may_be_protected = match sight {
            Sight::Row(row) => turn.record(row).is_protected(),
            Sight::NoRow => false,
            Sight::Skipped | Sight::Failed(_) => true,
        };
        if may_be_protected || !turn.ledger.doubts.is_empty() {
            let source = turn.cx.api.who_chose(self.rename.name(), Origin::Browser);
            self.doubt.edit.author = match source.await {
                Some(Source::Automatic) => Author::UNASKED,
                Some(_) => Author::Person,
                None => Author::Browser,
            };
        }
    }
}
