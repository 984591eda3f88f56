//! A journal that has been loaded: the copy to work on, and the store's clock to date entries by.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Instant, sleep};

use super::storage::{Storage, StoreFailure};
use super::telemetry;
use crate::naming::{Answer, Entry, Finding, Journal, LOCK_TERM, Row, Session, Timestamp};
use crate::store::{Change, Snapshot};

const RENEWAL: Duration = Duration::from_secs(1);
/// A journal's times can run microseconds ahead of the clock, to keep its entries apart.
const TIE_BREAK: Duration = Duration::from_micros(100);

/// The store's time, read at some moment between two of this process's.
#[derive(Clone, Copy)]
struct Clock {
    time: Timestamp,
    asked: Instant,
    heard: Instant,
}

impl Clock {
    fn earliest(self, moment: Instant) -> Timestamp {
        self.time + (moment - self.heard) - (self.heard - moment)
    }

    fn latest(self, moment: Instant) -> Timestamp {
        self.time + (moment - self.asked) - (self.asked - moment)
    }
}

/// What a sender knows of its write. The times are its own, so it needs no store to keep them.
#[derive(Clone)]
pub(super) struct Sent {
    /// It has no `began` unless it was offered to the store first, and its answer has no time.
    pub(super) entry: Entry,
    /// The id of the row in the API's answer.
    pub(super) row: Option<String>,
    /// The row as its sender read it, if it was sent without the lock.
    pub(super) replaced: Option<Row>,
    pub(super) began: Instant,
    pub(super) answered: Instant,
}

impl Sent {
    fn file(&self, journal: &mut Journal, dated: Entry, now: Timestamp) {
        if let Some(replaced) = &self.replaced {
            journal.inherit(replaced, dated.began);
        }
        journal.record(&dated, self.row.as_deref(), now);
    }
}

#[derive(Clone)]
pub(super) struct OpenJournal {
    storage: Arc<Storage>,
    session: String,
    /// What the store held when it was last asked.
    stored: Bytes,
    other_projects: Session,
    clock: Clock,
    /// With all that has been learned since.
    pub(super) journal: Journal,
}

impl OpenJournal {
    pub(super) async fn load(
        storage: &Arc<Storage>,
        session: &str,
        project: &str,
    ) -> Result<Self, StoreFailure> {
        let asked = Instant::now();
        let snapshot = storage.load(session).await?;
        let (clock, mut other_projects) = decode(session, &snapshot, asked)?;
        Ok(Self {
            storage: storage.clone(),
            session: session.to_owned(),
            stored: snapshot.bytes,
            journal: other_projects.take(project),
            other_projects,
            clock,
        })
    }

    /// The store's time, or a little before it.
    pub(super) fn now(&self) -> Timestamp {
        self.clock.earliest(Instant::now())
    }

    /// A time that is surely after all that has happened so far.
    pub(super) fn by_now(&self) -> Timestamp {
        self.journal.after(self.clock.latest(Instant::now()))
    }

    pub(super) fn lock_holder(&self) -> Option<&Entry> {
        self.journal.lock_holder(self.now())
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
        let finding = self.journal.observe(row, before, began, now);
        if finding == Finding::Unseen {
            telemetry::count(telemetry::UNSEEN);
            tracing::warn!(target: "nameguard", session = self.session, "a name changed unseen");
        }
        finding != Finding::Outdated
    }

    /// Stores a write that is about to be sent, which takes the lock. False if the journal is no
    /// longer the one that was judged.
    pub(super) async fn lock(&mut self, entry: &mut Entry) -> Result<bool, StoreFailure> {
        let overtaken = self.journal.entries.last().map(|last| last.answer);
        entry.began = self.journal.after(self.now());
        entry.answer = self.term();
        let mut next = self.journal.clone();
        next.admit(entry.clone());
        // The store's client may have sent the change twice, and reported on the second.
        let is_locked = self.store(Some(next)).await? || self.journal.contains(entry.id);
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
                entry.answer = self.term();
                self.journal.record(&entry, None, entry.began);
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
            sent.file(&mut next, self.date(sent, self.by_now()), self.now());
            if self.store(Some(next)).await? {
                return Ok(());
            }
        }
    }

    /// Takes in a write that the store did not hear of at the time.
    pub(super) fn recall(&mut self, sent: &Sent) {
        let entry = self.date(sent, self.clock.latest(sent.answered));
        let now = self.now();
        sent.file(&mut self.journal, entry, now);
    }

    /// Stores what has been learned, if anything. False if the journal had changed.
    pub(super) async fn save(&mut self) -> Result<bool, StoreFailure> {
        self.store(None).await
    }

    /// Stores what has been learned, whatever else has changed.
    pub(super) async fn commit(&mut self) -> Result<(), StoreFailure> {
        while !self.save().await? {}
        Ok(())
    }

    fn term(&self) -> Answer {
        Answer::Awaited(self.now() + LOCK_TERM)
    }

    fn date(&self, sent: &Sent, answered: Timestamp) -> Entry {
        let mut entry = sent.entry.clone();
        if entry.began == Timestamp::default() {
            entry.began = self.clock.earliest(sent.began) + TIE_BREAK;
        }
        if let Answer::Landed(at) = &mut entry.answer {
            *at = answered.max(entry.began);
        }
        entry
    }

    /// Stores this copy, or `next` in its place. False, with the newer journal taken in, if another
    /// write to the store came first.
    async fn store(&mut self, next: Option<Journal>) -> Result<bool, StoreFailure> {
        let journal = next.as_ref().unwrap_or(&self.journal);
        let (bytes, keep_for) = self.other_projects.encode(Some(journal), self.now());
        if Session::differ(&self.stored, &bytes) {
            let change = Change {
                expected: Session::tag(&self.stored),
                bytes: &bytes,
                keep_for,
            };
            let asked = Instant::now();
            let instead = self.storage.replace(&self.session, change).await?;
            if let Some(snapshot) = instead.filter(|snapshot| snapshot.bytes != bytes) {
                return self.take_in(snapshot, asked).map(|()| false);
            }
            self.stored = bytes.into();
        }
        if let Some(next) = next {
            self.journal = next;
        }
        Ok(true)
    }

    fn take_in(&mut self, snapshot: Snapshot, asked: Instant) -> Result<(), StoreFailure> {
        (self.clock, self.other_projects) = decode(&self.session, &snapshot, asked)?;
        let mut journal = self.other_projects.take(&self.journal.project);
        journal.merge(&self.journal, self.now());
        (self.journal, self.stored) = (journal, snapshot.bytes);
        Ok(())
    }
}

fn decode(
    session: &str,
    snapshot: &Snapshot,
    asked: Instant,
) -> Result<(Clock, Session), StoreFailure> {
    let (time, heard) = (snapshot.now.into(), Instant::now());
    let journals = Session::decode(&snapshot.bytes, time).map_err(|error| {
        tracing::error!(target: "nameguard", session, %error, "cannot read a stored session");
        telemetry::count(telemetry::STORE_ERRORS);
        StoreFailure::Unreadable(error)
    })?;
    Ok((Clock { time, asked, heard }, journals))
}
