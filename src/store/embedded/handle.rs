//! An open redb file, which this process may be allowed only to read.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use redb::backends::InMemoryBackend;
use redb::{
    ConcurrencyMode, Database, DatabaseError, ReadTransaction, ReadableDatabase, StorageBackend,
    WriteTransaction,
};

/// The operating system caches the file too, so a larger cache buys little.
const CACHE_BYTES: usize = 16 << 20;

pub(super) enum Handle {
    Writable(Database),
    ReadOnly {
        database: Box<dyn ReadableDatabase + Send + Sync>,
        /// Why the file cannot be written.
        obstacle: ErrorKind,
    },
}

impl Handle {
    pub(super) fn open(path: &Path) -> Result<Self, redb::Error> {
        let obstacle = File::options().write(true).open(path).err();
        match obstacle.map(|cause| cause.kind()) {
            Some(obstacle @ (ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)) => {
                let database = open_read_only(path)?;
                Ok(Self::ReadOnly { database, obstacle })
            }
            _ => Ok(Self::Writable(builder().open(path)?)),
        }
    }

    pub(super) fn begin_read(&self) -> Result<ReadTransaction, redb::Error> {
        Ok(match self {
            Self::Writable(database) => database.begin_read()?,
            Self::ReadOnly { database, .. } => database.begin_read()?,
        })
    }

    pub(super) fn begin_write(&self) -> Result<WriteTransaction, redb::Error> {
        Ok(self.writable()?.begin_write()?)
    }

    pub(super) fn writable(&self) -> io::Result<&Database> {
        match self {
            Self::Writable(database) => Ok(database),
            Self::ReadOnly { obstacle, .. } => {
                Err(io::Error::new(*obstacle, "this user may only read it"))
            }
        }
    }
}

fn open_read_only(path: &Path) -> Result<Box<dyn ReadableDatabase + Send + Sync>, redb::Error> {
    match builder().open_read_only(path) {
        // A copy that was taken while a gateway ran was never closed, and redb must write to such
        // a file before it can read it. Let it write to a second copy, in memory.
        Err(DatabaseError::RepairAborted) => {
            let (bytes, copy) = (fs::read(path)?, InMemoryBackend::new());
            let length = bytes.len() as u64;
            let filled = copy.set_len(length).and_then(|()| copy.write(0, &bytes));
            filled.map_err(io::Error::other)?;
            Ok(Box::new(Database::builder().create_with_backend(copy)?))
        }
        opened => Ok(Box::new(opened?)),
    }
}

pub(super) fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder
        .set_concurrency_mode(ConcurrencyMode::MultiWriter)
        .set_cache_size(CACHE_BYTES);
    builder
}
