//! The files in the data directory. Names are private, so only the owner may read them.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::store::Error;

const DATABASE: &str = "sessions.redb";
const DRAFT: &str = "sessions.redb.new";
const GATEWAY_LOCK: &str = "gateway.lock";

/// Returns a lock that keeps other gateways out until it is dropped or its process dies.
pub(super) fn claim(directory: &Path) -> Result<File, Error> {
    let created = DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(directory);
    let lock = created
        .and_then(|()| private_file(&directory.join(GATEWAY_LOCK)))
        .map_err(|cause| unusable(directory, &cause))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::Error(cause)) => Err(unusable(directory, &cause)),
        Err(TryLockError::WouldBlock) => Err(Error::new(format!(
            "another gateway is running on {}; replicas must share a Redis",
            directory.display()
        ))),
    }
}

/// The file gets its name only once it is whole, so an empty one is never a crash's doing.
pub(super) fn create_file(
    directory: &Path,
    fill: impl FnOnce(&Path) -> Result<(), redb::Error>,
) -> Result<(), Error> {
    let draft = directory.join(DRAFT);
    let create = || {
        private_file(&draft)?.set_len(0)?;
        fill(&draft).map_err(io::Error::other)?;
        std::fs::rename(&draft, directory.join(DATABASE))?;
        // Syncing the directory makes the name as durable as the contents.
        File::open(directory)?.sync_all()
    };
    create().map_err(|cause| unusable(directory, &cause))
}

pub(super) fn has_file(directory: &Path) -> io::Result<bool> {
    directory.join(DATABASE).try_exists()
}

pub(super) fn find_file(directory: &Path) -> Result<PathBuf, Error> {
    match has_file(directory) {
        Ok(true) => Ok(directory.join(DATABASE)),
        Ok(false) => Err(Error::new(format!(
            "there is no store in {}",
            directory.display()
        ))),
        Err(cause) => Err(unusable(directory, &cause)),
    }
}

fn private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)
}

fn unusable(directory: &Path, cause: &io::Error) -> Error {
    Error::new(format!(
        "cannot use {} as the data directory: {cause}",
        directory.display()
    ))
}
