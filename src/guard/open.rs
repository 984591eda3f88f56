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
use crate::naming::{Answer, Entry, Finding, Journal, LOCK_TERM, Row, Session, Timestamp};
use crate::store::{Change, Snapshot};

const RENEWAL: Duration = Duration::from_secs(1);

/// Names a journal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) session: ArcStr,
    pub(super) project: ArcStr,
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
        self.take_in(snapshot, asked)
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
        Ok(self.observe(&row, &before, began).then_some(row))
    }

    /// Takes in a read that began after `before` was loaded. False if it is of no use.
    pub(super) fn observe(&mut self, row: &Row, before: &Journal, began: Instant) -> bool {
        let began = before.after(self.clock.earliest(began));
        let now = self.by_now().max(began);
        let finding = self.edit().observe(row, before, began, now);
        if finding == Finding::Unseen {
            telemetry::count(telemetry::UNSEEN);
            tracing::warn!(target: "nameguard", session = &*self.session, "a name changed unseen");
        }
        finding != Finding::Outdated
    }

    /// Stores a write that is about to be sent, which takes the lock. False if the journal is no
    /// longer the one that was judged.
    pub(super) async fn lock(&mut self, entry: &mut Entry) -> Result<bool, StoreFailure> {
        let (overtaken, now) = (self.entries.last().map(|last| last.answer), self.now());
        (entry.began, entry.answer) = (self.after(now), Answer::Awaited(now + LOCK_TERM));
        let mut next = self.journal.clone();
        next.admit(entry.clone());
        // The store's client may have sent the change twice, and reported on the second.
        let is_locked = self.store(next).await? || self.contains(entry.id);
        if !is_locked {
            entry.began = Timestamp::default();
        } else if let Some(Answer::Awaited(until)) = overtaken {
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
    ) -> T {
        let renewing = async {
            while Instant::now() + RENEWAL <= deadline {
                sleep(RENEWAL).await;
                let mut entry = entry.clone();
                entry.answer = Answer::Awaited(self.now() + LOCK_TERM);
                self.edit().record(&entry, None, entry.began);
                // The next renewal may succeed, and no name depends on the lock.
                let _ = Box::pin(self.commit()).await;
            }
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
        loop {
            let mut next = self.journal.clone();
            sent.file(&mut next, self.clock, self.by_now());
            if self.store(next).await? {
                return Ok(());
            }
        }
    }

    /// Takes in a write that the store did not hear of at the time.
    pub(super) fn recall(&mut self, sent: &Sent) {
        let clock = self.clock;
        sent.file(self.edit(), clock, clock.latest(sent.answered));
    }

    /// Stores what has been learned, if anything. False if the journal had changed.
    pub(super) async fn save(&mut self) -> Result<bool, StoreFailure> {
        Ok(self.is_saved || self.store(self.journal.clone()).await?)
    }

    /// Stores what has been learned, whatever else has changed.
    pub(super) async fn commit(&mut self) -> Result<(), StoreFailure> {
        while !self.save().await? {}
        Ok(())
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
                return self.take_in(snapshot, asked).map(|()| false);
            }
            self.stored = bytes.into();
        }
        (self.journal, self.is_saved) = (next, true);
        Ok(true)
    }

    fn take_in(&mut self, snapshot: Snapshot, asked: Instant) -> Result<(), StoreFailure> {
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
