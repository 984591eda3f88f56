//! The store's calls, inside one transaction.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use redb::{ReadOnlyTable, ReadableTable, StorageError, Table, TableDefinition};

use crate::store::layout::{self, Lease, Ledgers, Session};
use crate::store::{Bid, Commit, Error, Grant, Snapshot};

/// When it expires in Unix milliseconds, the run that wrote it, and its bytes.
type Row = (u64, u32, &'static [u8]);

pub(super) const SESSIONS: TableDefinition<&str, Row> = TableDefinition::new("sessions");
const PAGE: usize = 1000;

impl From<StorageError> for Error {
    fn from(cause: StorageError) -> Self {
        Self::new(cause)
    }
}

pub(super) type Reading = Sessions<ReadOnlyTable<&'static str, Row>>;
pub(super) type Writing<'t> = Sessions<Table<'t, &'static str, Row>>;

pub(super) struct Sessions<T> {
    table: T,
    /// Counts the gateways that have opened the store. An earlier one's leases are overdue.
    run: u32,
    now: u64,
    pub changed: bool,
}

impl<T: ReadableTable<&'static str, Row>> Sessions<T> {
    pub(super) fn new(table: T, run: u32) -> Self {
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_millis() as u64;
        Self {
            table,
            run,
            now,
            changed: false,
        }
    }

    pub(super) fn peek(&self, id: &str) -> Result<Snapshot, Error> {
        Ok(self.read(id)?.0.snapshot(self.now))
    }

    /// Returns a page of ledgers, and the id at which the next page starts.
    pub(super) fn list(&self, from: &str) -> Result<(Ledgers, Option<String>), Error> {
        let mut ledgers = Vec::new();
        let next = self.page(from, |id, bytes| {
            ledgers.extend(bytes.and_then(|bytes| layout::listed(id, bytes.to_vec().into())));
        })?;
        Ok((ledgers, next))
    }

    /// Visits sessions in order. One that has expired comes without its bytes.
    fn page(
        &self,
        from: &str,
        mut visit: impl FnMut(&str, Option<&[u8]>),
    ) -> Result<Option<String>, StorageError> {
        let mut rows = self.table.range(from..)?;
        for row in rows.by_ref().take(PAGE) {
            let (id, row) = row?;
            let (expires, _, bytes) = row.value();
            visit(id.value(), (expires > self.now).then_some(bytes));
        }
        Ok(rows
            .next()
            .transpose()?
            .map(|(id, _)| id.value().to_owned()))
    }

    fn read(&self, id: &str) -> Result<(Session, Bytes), Error> {
        let row = self.table.get(id)?;
        let row = row.as_ref().map(|row| row.value());
        let Some((_, run, bytes)) = row.filter(|&(expires, ..)| expires > self.now) else {
            return Ok(Default::default());
        };
        let bytes = Bytes::copy_from_slice(bytes);
        let mut session = Session::decode(bytes.clone())?;
        if let Some(lease) = session.leases.last_mut().filter(|_| run < self.run) {
            lease.term = Duration::ZERO;
        }
        Ok((session, bytes))
    }
}

impl Writing<'_> {
    pub(super) fn acquire(&mut self, id: &str, bid: Bid<'_>) -> Result<Option<Grant>, Error> {
        let (session, found) = self.read(id)?;
        if !session.is_held_by(bid.token) {
            let time_left = session.leases.last().map(|lease| lease.time_left(self.now));
            if !bid.force && time_left > Some(Duration::ZERO) {
                return Ok(None);
            }
            let note = Bytes::copy_from_slice(bid.note);
            let lease = Lease {
                token: bid.token,
                since: self.now,
                term: bid.term,
                note,
            };
            self.hold(
                id,
                &lease,
                session.life.unwrap_or(layout::SHORTEST_LIFE),
                &found,
            )?;
        }
        Ok(Some(session.grant(bid.token)))
    }

    pub(super) fn commit(&mut self, id: &str, commit: Commit<'_>) -> Result<bool, Error> {
        let (mut session, _) = self.read(id)?;
        let Some(lease) = session.leases.pop_if(|lease| lease.token == commit.token) else {
            return Ok(false);
        };
        let ledger = layout::ledger(&commit);
        match commit.renew {
            Some(term) => {
                let lease = Lease {
                    since: self.now,
                    term,
                    ..lease
                };
                self.hold(id, &lease, layout::life(&commit), &ledger)?;
            }
            None if ledger.is_empty() => self.remove(id)?,
            None => self.write(id, &ledger, commit.keep_for)?,
        }
        Ok(true)
    }

    /// Removes what has expired in one page, and returns the id at which the next page starts.
    pub(super) fn sweep(&mut self, from: &str) -> Result<Option<String>, StorageError> {
        let mut expired = Vec::new();
        let next = self.page(from, |id, bytes| {
            expired.extend(bytes.is_none().then(|| id.to_owned()));
        })?;
        expired.iter().try_for_each(|id| self.remove(id))?;
        Ok(next)
    }

    fn hold(
        &mut self,
        id: &str,
        lease: &Lease,
        life: u32,
        rest: &[u8],
    ) -> Result<(), StorageError> {
        let bytes = [&layout::lease(lease, life), rest].concat();
        self.write(
            id,
            &bytes,
            (life != 0).then(|| Duration::from_secs(life.into())),
        )
    }

    fn write(
        &mut self,
        id: &str,
        bytes: &[u8],
        keep_for: Option<Duration>,
    ) -> Result<(), StorageError> {
        let expires =
            keep_for.and_then(|time| (time.as_millis() + u128::from(self.now)).try_into().ok());
        self.changed = true;
        self.table
            .insert(id, (expires.unwrap_or(u64::MAX), self.run, bytes))
            .map(drop)
    }

    fn remove(&mut self, id: &str) -> Result<(), StorageError> {
        self.changed = true;
        self.table.remove(id).map(drop)
    }
}
