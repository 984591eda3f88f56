//! A journal that has been loaded: the copy to work on, and the store's clock to date entries by.

use std::future::pending;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use arcstr::ArcStr;
use bytes::Bytes;
use tokio::time::{Instant, sleep};

use super::clock::Clock;
use super::sent::Sent;
use super::storage::{Storage, StoreFailure};
use super::telemetry;
use crate::agenta::Caller;
use crate::naming::{Entry, Finding, Journal, LOCK_TERM, Row, Session, Status, Timestamp};
use crate::store::{Change, Snapshot};

const RENEWAL: Duration = Duration::from_secs(1);
const LONGEST_POLL: Duration = Duration::from_millis(50);

/// Names a journal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) session: ArcStr,
    pub(super) project: ArcStr,
}

impl Key {
    /// For the caller's session in this project.
    pub(super) fn new(caller: &Caller, project: &ArcStr) -> Self {
        let (session, project) = (caller.session().clone(), project.clone());
        Self { session, project }
    }
}

/// It derefs to the journal, with all that has been learned since the load.
#[derive(Clone)]
pub(super) struct OpenJournal {
    storage: Arc<Storage>,
    session: ArcStr,
    /// What the store held when it was last asked.
    stored: Bytes,
    other_projects: Session,
    clock: Clock,
    journal: Journal,
    /// Whether `stored` is known to say all that this copy does.
    is_saved: bool,
}

impl Deref for OpenJournal {
    type Target = Journal;

    fn deref(&self) -> &Journal {
        &self.journal
    }
}

impl OpenJournal {
    pub(super) async fn load(storage: &Arc<Storage>, key: &Key) -> Result<Self, StoreFailure> {
        let asked = Instant::now();
        let snapshot = storage.load(&key.session).await?;
        let (clock, mut other_projects) = decode(&key.session, &snapshot, asked)?;
        Ok(Self {
            storage: storage.clone(),
            session: key.session.clone(),
            is_saved: Session::is_current(&snapshot.bytes),
            stored: snapshot.bytes,
            journal: other_projects.take(&key.project),
            other_projects,
            clock,
        })
    }

    /// The journal, for a change that the next save will store.
    pub(super) fn edit(&mut self) -> &mut Journal {
        self.is_saved = false;
        &mut self.journal
    }

    /// The store's time, or a little before it.
    pub(super) fn now(&self) -> Timestamp {
        self.clock.earliest(Instant::now())
    }

    /// A time that is surely after all that has happened so far.
    pub(super) fn by_now(&self) -> Timestamp {
        self.after(self.clock.latest(Instant::now()))
    }

    pub(super) fn is_locked(&self) -> bool {
        self.lock_holder(self.now()).is_some()
    }

    /// Loads the journal again. This copy's entries stay, even if the store has forgotten them.
    pub(super) async fn refresh(&mut self) -> Result<(), StoreFailure> {
        let asked = Instant::now();
        let snapshot = self.storage.load(&self.session).await?;
        self.merge_stored(snapshot, asked)
    }

    /// Loads the journal again and again while it `is_taken`. False if it still is after `patience`.
    pub(super) async fn wait_while(
        &mut self,
        is_taken: impl Fn(&Self) -> bool,
        patience: Duration,
    ) -> Result<bool, StoreFailure> {
        let (began, mut pause) = (Instant::now(), Duration::ZERO);
        while is_taken(self) {
            if began.elapsed() >= patience {
                return Ok(false);
            }
            pause = (2 * pause).clamp(Duration::from_millis(1), LONGEST_POLL);
            sleep(pause).await;
            self.refresh().await?;
        }
        telemetry::lock_took(began.elapsed());
        Ok(true)
    }

    /// Takes in a read. The journal is loaded before it and again after it, so that no write which
    /// the read could show is unknown. `None` if too much happened meanwhile.
    pub(super) async fn read<E: From<StoreFailure>>(
        &mut self,
        read: impl Future<Output = Result<Row, E>>,
    ) -> Result<Option<Row>, E> {
        let (before, began) = (self.journal.clone(), Instant::now());
        let row = read.await?;
        self.refresh().await?;
        Ok(self.take_in_read(&row, &before, began).then_some(row))
    }

    /// Takes in a read that began after `before` was loaded. False if it is of no use.
    pub(super) fn take_in_read(&mut self, row: &Row, before: &Journal, began: Instant) -> bool {
        let began = before.after(self.clock.earliest(began));
        let now = self.by_now().max(began);
        let finding = self.edit().take_in_read(row, before, began, now);
        if finding == Finding::Bypassed {
            telemetry::count(telemetry::BYPASSED);
            tracing::warn!(target: "nameguard", session = &*self.session, "a write bypassed the gateway");
        }
        finding != Finding::Outdated
    }

    /// Stores a write that is about to be sent, which takes the lock. False if the journal is no
    /// longer the one that was judged.
    pub(super) async fn lock(&mut self, entry: &mut Entry) -> Result<bool, StoreFailure> {
        let (overtaken, now) = (self.entries.last().map(|last| last.status), self.now());
        (entry.began, entry.status) = (self.after(now), Status::InFlight(now + LOCK_TERM));
        let mut next = self.journal.clone();
        next.admit(entry.clone());
        // The store's client may have sent the change twice, and reported on the second.
        let is_locked = self.store(next).await? || self.contains(entry.id);
        if is_locked && let Some(Status::InFlight(until)) = overtaken {
            telemetry::count(telemetry::TAKEOVERS);
            if until < entry.began {
                telemetry::count(telemetry::UNANSWERED);
            }
        }
        Ok(is_locked)
    }

    /// Awaits a write, and renews its hold on the lock meanwhile, until the deadline.
    pub(super) async fn hold_lock<T>(
        &mut self,
        entry: &Entry,
        deadline: Instant,
        write: impl Future<Output = T>,
        mut on_renewal: impl FnMut(),
    ) -> T {
        let renewing = async {
            while Instant::now() + RENEWAL <= deadline {
                sleep(RENEWAL).await;
                on_renewal();
                let mut entry = entry.clone();
                entry.status = Status::InFlight(self.now() + LOCK_TERM);
                self.edit().record(&entry, None, entry.began);
                // The next renewal may succeed, and no name depends on the lock.
                let _ = Box::pin(self.commit()).await;
            }
            on_renewal();
            pending().await
        };
        tokio::select! {
            biased;
            done = write => done,
            never = renewing => never,
        }
    }

    /// Stores the answer to a write as it comes, which frees the lock.
    pub(super) async fn finish(&mut self, sent: &Sent) -> Result<(), StoreFailure> {
        self.update(|open, next| sent.file(next, open.clock, open.by_now()))
            .await
    }

    /// Takes in a write that the store did not hear of at the time.
    pub(super) fn recall(&mut self, sent: &Sent) {
        let clock = self.clock;
        sent.file(self.edit(), clock, clock.latest(sent.ended));
    }

    /// Stores what has been learned, if anything. False if the journal had changed.
    pub(super) async fn save(&mut self) -> Result<bool, StoreFailure> {
        Ok(self.is_saved || self.store(self.journal.clone()).await?)
    }

    /// Stores what has been learned, whatever else has changed.
    pub(super) async fn commit(&mut self) -> Result<(), StoreFailure> {
        match self.is_saved {
            true => Ok(()),
            false => self.update(|_, _| ()).await,
        }
    }

    /// Stores a change, and makes it again on the newer journal whenever another write came first.
    async fn update(&mut self, change: impl Fn(&Self, &mut Journal)) -> Result<(), StoreFailure> {
        loop {
            let mut next = self.journal.clone();
            change(self, &mut next);
            if self.store(next).await? {
                return Ok(());
            }
        }
    }

    /// Stores `next` in this copy's place. False, with the newer journal taken in, if another write
    /// to the store came first.
    async fn store(&mut self, next: Journal) -> Result<bool, StoreFailure> {
        let (bytes, keep_for) = self.other_projects.encode(Some(&next), self.now());
        if Session::differ(&self.stored, &bytes) {
            let change = Change {
                expected: Session::tag(&self.stored),
                bytes: &bytes,
                keep_for,
            };
            let asked = Instant::now();
            if let Some(snapshot) = self.storage.replace(&self.session, change).await? {
                return self.merge_stored(snapshot, asked).map(|()| false);
            }
            self.stored = bytes.into();
        }
        (self.journal, self.is_saved) = (next, true);
        Ok(true)
    }

    fn merge_stored(&mut self, snapshot: Snapshot, asked: Instant) -> Result<(), StoreFailure> {
        (self.clock, self.other_projects) = decode(&self.session, &snapshot, asked)?;
        let mut journal = self.other_projects.take(&self.journal.project);
        journal.merge(&self.journal, self.now());
        (*self.edit(), self.stored) = (journal, snapshot.bytes);
        Ok(())
    }
}

fn decode(
    session: &str,
    snapshot: &Snapshot,
    asked: Instant,
) -> Result<(Clock, Session), StoreFailure> {
    let (time, heard) = (snapshot.now.into(), Instant::now());
    let journals = Session::decode(&snapshot.bytes, time).inspect_err(|error| {
        tracing::error!(target: "nameguard", session, %error, "cannot read a stored session");
        telemetry::count(telemetry::STORE_ERRORS);
    })?;
    Ok((Clock { time, asked, heard }, journals))
}
