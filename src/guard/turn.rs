//! One tenure of a session's lease: the ledger as it was granted, worked on, and committed.

use std::time::Duration;

use tokio::time::Instant;

use super::api::Api;
use super::debt::Debt;
use super::lease::{Lease, Manner, Place, Setback};
use super::{Guard, telemetry};
use crate::naming::{Doubt, FormatError, Ledger, Record, Row, Timestamp};
use crate::store::Grant;

/// A lease older than this is renewed before an automatic write is sent under it.
const FRESH: Duration = Duration::from_millis(500);
/// Holders that keep being taken over never commit, so past this many their notes are stored at once.
const NOTE_PILE: usize = 8;

/// What every turn for one caller on one session works with.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) guard: &'a Guard,
    pub(super) api: &'a Api,
    pub(super) place: &'a Place<'a>,
}

pub(super) struct Turn<'a> {
    pub(super) cx: Context<'a>,
    pub(super) debt: &'a mut Debt,
    pub(super) ledger: Ledger,
    /// Whether the row was last seen to agree with the record.
    pub(super) in_step: bool,
    pub(super) began: Timestamp,
    /// Whether a holder who takes over would judge differently without this turn's ledger.
    pub(super) has_news: bool,
    lease: Result<Lease, Setback>,
}

impl<'a> Turn<'a> {
    /// Waits for the lease. A turn that does not get it has an empty ledger, and cannot commit.
    pub(super) async fn take(
        cx: Context<'a>,
        debt: &'a mut Debt,
        note: Option<Doubt>,
        manner: Manner,
    ) -> Self {
        let note = note.as_ref().map(Doubt::encode).unwrap_or_default();
        let acquired = cx.place.acquire(&note, manner).await;
        let (ledger, began, lease) = (Ledger::default(), cx.guard.now(), Err(Setback::Busy));
        let mut turn = Self {
            cx,
            debt,
            ledger,
            in_step: false,
            began,
            has_news: false,
            lease,
        };
        match acquired {
            Ok((lease, grant)) => turn.begin(lease, grant).await,
            Err(setback) => turn.lease = Err(setback),
        }
        turn
    }

    async fn begin(&mut self, lease: Lease, grant: Grant) {
        let notes_pile_up = grant.abandoned.len() >= NOTE_PILE;
        match read_grant(&grant) {
            Ok(ledger) => {
                (self.ledger, self.lease) = (ledger, Ok(lease));
                if notes_pile_up {
                    self.save().await;
                }
            }
            Err(error) => {
                let session = self.cx.api.caller.session();
                tracing::error!(target: "nameguard", session, %error, "cannot read a stored session");
                telemetry::count(telemetry::STORE_ERRORS);
                self.lease = Err(Setback::Unreadable);
                // A release drops the notes, which a replica that can read the ledger may need.
                if grant.abandoned.is_empty() || notes_pile_up {
                    let _ = self
                        .cx
                        .place
                        .commit(&lease, &grant.ledger, None, false)
                        .await;
                }
            }
        }
    }

    /// Whether the turn holds the lease, as far as it knows.
    pub(super) fn held(&self) -> Result<(), Setback> {
        self.lease.as_ref().map(drop).map_err(|setback| *setback)
    }

    /// Prepares to send an automatic write. Making sure of an old lease spares most late writes, and
    /// storing the news lets whoever takes over judge this one as it was judged here.
    pub(super) async fn prepare_to_send(&mut self) -> Result<(), Setback> {
        if self.ledger.doubts.is_full() && self.in_step {
            self.ledger.expire_doubts(self.began);
            self.has_news = true;
        }
        if self.ledger.doubts.is_full() {
            return Err(Setback::Busy);
        }
        if self.has_news
            || self
                .lease
                .as_ref()
                .is_ok_and(|lease| lease.since.elapsed() > FRESH)
        {
            self.save().await;
        }
        self.held()
    }

    pub(super) fn record(&mut self, row: &Row) -> &mut Record {
        self.ledger.open(row, self.began)
    }

    /// Stores the ledger and keeps the lease, or finds it lost.
    pub(super) async fn save(&mut self) {
        self.has_news = false;
        match (self.store(true).await, &mut self.lease) {
            (Ok(()), Ok(lease)) => lease.since = Instant::now(),
            (Err(setback), lease) => *lease = Err(setback),
            (Ok(()), Err(_)) => {}
        }
    }

    /// Stores the ledger, with what the debt adds to it, and releases the lease.
    pub(super) async fn commit(mut self) -> Result<(), Setback> {
        self.debt.tell(&mut self.ledger.doubts, self.in_step);
        if self.in_step {
            self.ledger.expire_doubts(self.began);
        }
        self.ledger.forget_idle(self.began);
        let stored = self.store(false).await;
        match stored {
            Ok(()) => self.debt.committed(self.ledger.doubts, self.in_step),
            Err(_) => self.debt.vigilant = true,
        }
        stored
    }

    async fn store(&self, renew: bool) -> Result<(), Setback> {
        let lease = self.lease.as_ref().map_err(|setback| *setback)?;
        self.cx
            .place
            .commit(
                lease,
                &self.ledger.encode(),
                self.ledger.life(self.began),
                renew,
            )
            .await
    }
}

/// The edit of every holder that never committed becomes a doubt.
fn read_grant(grant: &Grant) -> Result<Ledger, FormatError> {
    if grant.took_over {
        telemetry::count(telemetry::TAKEOVERS);
    }
    let mut ledger = Ledger::decode(&grant.ledger)?;
    for note in grant.abandoned.iter().filter(|note| !note.is_empty()) {
        ledger.doubts.add(Doubt::decode(note)?);
        telemetry::count(telemetry::DOUBTS);
    }
    Ok(ledger)
}
