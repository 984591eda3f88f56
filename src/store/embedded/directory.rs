//! The files in the data directory. Names are private, so only the owner may read them.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, lchown};
use std::path::{self, Path, PathBuf};

use crate::store::Error;

const DATABASE: &str = "sessions.redb";
const DRAFT: &str = "sessions.redb.new";
const GATEWAY_LOCK: &str = "gateway.lock";

/// Creates the directory and the database, unless they are there.
pub(super) fn create(
    directory: &Path,
    fill: impl FnOnce(File) -> Result<(), redb::Error>,
) -> Result<(), Error> {
    let create = || {
        create_directory(&path::absolute(directory)?)?;
        // A gateway and a `load` may both find no database. One waits here while the other makes it.
        let handle = File::open(directory)?;
        handle.lock()?;
        if has_file(directory)? {
            return Ok(());
        }
        // The file gets its name only once it is whole, so an empty one is never a crash's doing.
        let draft = directory.join(DRAFT);
        unless(ErrorKind::NotFound, fs::remove_file(&draft))?;
        fill(create_file(&draft)?).map_err(io::Error::other)?;
        fs::rename(&draft, directory.join(DATABASE))?;
        // Syncing the directory makes the name as durable as the contents.
        handle.sync_all()
    };
    match has_file(directory) {
        Ok(true) => Ok(()),
        _ => create().map_err(|cause| unusable(directory, &cause)),
    }
}

/// Returns a lock that keeps other gateways out until it is dropped or its process dies.
pub(super) fn claim(directory: &Path) -> Result<File, Error> {
    let path = directory.join(GATEWAY_LOCK);
    let lock = unless(ErrorKind::AlreadyExists, create_file(&path))
        .and_then(|()| File::options().write(true).open(&path))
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

fn create_directory(path: &Path) -> io::Result<()> {
    if let Some(parent) = path.parent().filter(|parent| !parent.exists()) {
        create_directory(parent)?;
    }
    let created = DirBuilder::new().mode(0o700).create(path);
    unless(ErrorKind::AlreadyExists, created.map(|()| hand_over(path)))
}

fn create_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create_new(true).mode(0o600);
    options.open(path).inspect(|_| hand_over(path))
}

/// Gives something new to the owner of the directory that it is in. Otherwise root could create a
/// store in the gateway's directory that the gateway may not open.
fn hand_over(path: &Path) {
    if let Ok(parent) = fs::metadata(path.with_file_name(".")) {
        // It fails for any user but root, who then keeps what they created.
        let _ = lchown(path, Some(parent.uid()), Some(parent.gid()));
    }
}

fn unless<T>(harmless: ErrorKind, outcome: io::Result<T>) -> io::Result<()> {
    match outcome {
        Err(cause) if cause.kind() != harmless => Err(cause),
        _ => Ok(()),
    }
}

fn unusable(directory: &Path, cause: &io::Error) -> Error {
    let remedy = match cause.kind() {
        ErrorKind::PermissionDenied => "; it and its files must belong to the gateway's user",
        _ => "",
    };
    Error::new(format!(
        "cannot use {} as the data directory: {cause}{remedy}",
        directory.display()
    ))
}
