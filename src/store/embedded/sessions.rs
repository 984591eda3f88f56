//! The store's calls, inside one transaction.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use redb::{ReadOnlyTable, ReadableTable, StorageError, Table, TableDefinition, WriteTransaction};

use super::handle::Handle;
use crate::store::{Change, Snapshot};

/// When it expires in Unix milliseconds, a number that only version 0.1 reads, and its bytes.
type Row = (u64, u32, &'static [u8]);

pub(super) const SESSIONS: TableDefinition<&str, Row> = TableDefinition::new("sessions");
const PAGE: usize = 1000;

pub(super) type Reading = Sessions<ReadOnlyTable<&'static str, Row>>;
pub(super) type Writing<'t> = Sessions<Table<'t, &'static str, Row>>;

/// Some sessions, and the id at which the next page starts.
type Page<T> = (Vec<T>, Option<String>);

pub(super) struct Sessions<T> {
    table: T,
    /// Since the Unix epoch.
    now: Duration,
    pub changed: bool,
}

impl<T: ReadableTable<&'static str, Row>> Sessions<T> {
    fn new(table: T) -> Self {
        Self {
            table,
            now: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            changed: false,
        }
    }

    pub(super) fn load(&self, id: &str) -> Result<Snapshot, StorageError> {
        let row = self.table.get(id)?;
        let bytes = row.as_ref().and_then(|row| self.unexpired(row.value()));
        Ok(Snapshot {
            bytes: Bytes::copy_from_slice(bytes.unwrap_or_default()),
            now: SystemTime::UNIX_EPOCH + self.now,
        })
    }

    pub(super) fn list(&self, from: &str) -> Result<Page<(String, Bytes)>, StorageError> {
        self.page(from, |id, bytes| {
            bytes.map(|bytes| (id.to_owned(), Bytes::copy_from_slice(bytes)))
        })
    }

    /// Picks from sessions in order. One that has expired comes without its bytes.
    fn page<P>(
        &self,
        from: &str,
        pick: impl Fn(&str, Option<&[u8]>) -> Option<P>,
    ) -> Result<Page<P>, StorageError> {
        let mut rows = self.table.range(from..)?;
        let mut picked = Vec::new();
        for row in rows.by_ref().take(PAGE) {
            let (id, row) = row?;
            picked.extend(pick(id.value(), self.unexpired(row.value())));
        }
        let next = rows.next().transpose()?;
        Ok((picked, next.map(|(id, _)| id.value().to_owned())))
    }

    fn unexpired<'r>(&self, (expires, _, bytes): (u64, u32, &'r [u8])) -> Option<&'r [u8]> {
        (u128::from(expires) > self.now.as_millis()).then_some(bytes)
    }
}

impl Reading {
    pub(super) fn begin(database: &Handle) -> Result<Self, redb::Error> {
        Ok(Self::new(database.begin_read()?.open_table(SESSIONS)?))
    }
}

impl<'t> Writing<'t> {
    pub(super) fn within(transaction: &'t WriteTransaction) -> Result<Self, redb::Error> {
        Ok(Self::new(transaction.open_table(SESSIONS)?))
    }

    pub(super) fn replace(
        &mut self,
        id: &str,
        change: Change<'_>,
    ) -> Result<Option<Snapshot>, StorageError> {
        let found = self.load(id)?;
        let is_expected = match change.expected {
            [] => found.bytes.is_empty(),
            start => found.bytes.starts_with(start),
        };
        if !is_expected {
            return Ok(Some(found));
        }
        if change.bytes.is_empty() {
            self.remove(id)?;
        } else {
            let keep_for = change.keep_for.unwrap_or(Duration::MAX);
            let expires = self.now.saturating_add(keep_for).as_millis();
            let row = (expires.try_into().unwrap_or(u64::MAX), 0, change.bytes);
            self.table.insert(id, row)?;
            self.changed = true;
        }
        Ok(None)
    }

    /// Removes what has expired in one page, and returns the id at which the next page starts.
    pub(super) fn sweep(&mut self, from: &str) -> Result<Option<String>, StorageError> {
        let (expired, next) =
            self.page(from, |id, bytes| bytes.is_none().then(|| id.to_owned()))?;
        expired.iter().try_for_each(|id| self.remove(id))?;
        Ok(next)
    }

    fn remove(&mut self, id: &str) -> Result<(), StorageError> {
        self.changed |= self.table.remove(id)?.is_some();
        Ok(())
    }
}
