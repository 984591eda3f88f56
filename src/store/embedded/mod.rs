//! The store for a single gateway: a redb file in a directory.

mod database;
mod directory;
mod sessions;
mod writer;

use std::fs::File;
use std::path::Path;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use self::database::DatabaseFile;
use self::writer::{Sweep, Writer};
use super::{Bid, Commit, Error, Grant, Snapshot, Store};

/// A [`Store`] on the local disk. Whatever it acknowledges has been synced.
#[derive(Debug)]
pub struct Embedded {
    file: DatabaseFile,
    writer: Writer,
    _gateway_lock: Option<File>,
}

impl Embedded {
    /// Opens the store for a gateway, creating it if need be. Blocks on the disk.
    ///
    /// Fails while another gateway has the directory. The leases of the one before are free at
    /// once, and their notes are kept.
    pub fn open(directory: &Path) -> Result<Self, Error> {
        let lock = directory::claim(directory)?;
        let (file, database) = DatabaseFile::start_run(directory::create_file(directory)?)?;
        let writer = Writer::start(file.clone(), database, Some(Sweep::from_now()))?;
        Ok(Self {
            file,
            writer,
            _gateway_lock: Some(lock),
        })
    }

    /// Whether the directory may hold a store. If that cannot be told, [`Self::attach`] says why.
    pub fn exists(directory: &Path) -> bool {
        !matches!(directory::has_file(directory), Ok(false))
    }

    /// Opens a store that exists, whether or not a gateway is running on it. Blocks on the disk.
    pub fn attach(directory: &Path) -> Result<Self, Error> {
        let (file, database) = DatabaseFile::join_run(directory::find_file(directory)?)?;
        let writer = Writer::start(file.clone(), database, None)?;
        Ok(Self {
            file,
            writer,
            _gateway_lock: None,
        })
    }
}

#[async_trait]
impl Store for Embedded {
    async fn acquire(&self, session: &str, bid: Bid<'_>) -> Result<Option<Grant>, Error> {
        let Bid {
            token,
            term,
            force,
            note,
        } = bid;
        let (id, note) = (session.to_owned(), note.to_owned());
        let acquire = self.writer.run(move |sessions| {
            sessions.acquire(
                &id,
                Bid {
                    token,
                    term,
                    force,
                    note: &note,
                },
            )
        });
        acquire.await
    }

    async fn commit(&self, session: &str, commit: Commit<'_>) -> Result<bool, Error> {
        let Commit {
            token,
            ledger,
            keep_for,
            renew,
        } = commit;
        let (id, ledger) = (session.to_owned(), ledger.to_owned());
        let commit = self.writer.run(move |sessions| {
            sessions.commit(
                &id,
                Commit {
                    token,
                    ledger: &ledger,
                    keep_for,
                    renew,
                },
            )
        });
        commit.await
    }

    async fn peek(&self, session: &str) -> Result<Snapshot, Error> {
        let id = session.to_owned();
        self.file.read(move |sessions| sessions.peek(&id)).await
    }

    fn scan(&self) -> BoxStream<'_, Result<(String, Bytes), Error>> {
        stream::try_unfold(Some(String::new()), move |from| async move {
            let Some(from) = from else { return Ok(None) };
            let page = self.file.read(move |sessions| sessions.list(&from)).await;
            page.map(|(ledgers, next)| Some((stream::iter(ledgers), next)))
        })
        .try_flatten()
        .boxed()
    }
}
