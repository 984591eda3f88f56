//! The redb file. Other processes may read and write it too, which is how the subcommands work
//! beside a gateway.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use redb::backends::FileBackend;
use redb::{ReadableTable, TableDefinition};

use super::handle::{Handle, builder};
use super::sessions::SESSIONS;
use crate::store::Error;

const META: TableDefinition<&str, u32> = TableDefinition::new("meta");
const FORMAT: u32 = 1;

/// A file whose format has been checked.
pub(super) struct DatabaseFile {
    path: PathBuf,
    /// `None` after a failure: redb refuses all work until it is opened again.
    handle: Mutex<Option<Arc<Handle>>>,
    damage: OnceLock<String>,
}

impl DatabaseFile {
    pub(super) fn create(empty: File) -> Result<(), redb::Error> {
        let database = builder().create_with_backend(FileBackend::new(empty))?;
        let transaction = database.begin_write()?;
        transaction.open_table(META)?.insert("format", FORMAT)?;
        transaction.open_table(SESSIONS)?;
        transaction.commit()?;
        Ok(database.close()?)
    }

    pub(super) fn open(path: PathBuf) -> Result<Self, Error> {
        let file = Self {
            path,
            handle: Mutex::default(),
            damage: OnceLock::new(),
        };
        let format = file.with(|database| {
            let meta = database.begin_read()?.open_table(META)?;
            Ok(meta.get("format")?.map_or(FORMAT, |format| format.value()))
        })?;
        if format != FORMAT {
            return Err(file.unusable(format!(
                "it is in format {format}, and this nameguard reads format {FORMAT}: upgrade it"
            )));
        }
        Ok(file)
    }

    /// Checks that a gateway could use the file: that it may be written, and that every page has
    /// the right checksum, which an ordinary read takes on trust.
    pub(super) fn verify(&self) -> Result<(), Error> {
        let mut builder = builder();
        builder.set_check_integrity_on_open(true);
        self.with(|handle| {
            handle.writable()?;
            Ok(builder.open_read_only(&self.path)?.close()?)
        })
    }

    /// Runs a call, unless the file is known to be damaged: writing to it could spread that.
    pub(super) fn with<T>(
        &self,
        call: impl FnOnce(&Handle) -> Result<T, redb::Error>,
    ) -> Result<T, Error> {
        if let Some(damage) = self.damage() {
            return Err(damage);
        }
        // redb panics on a page that it did not write.
        let cause = match catch_unwind(AssertUnwindSafe(|| call(&*self.database()?))) {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(cause)) if !is_damage(&cause) => {
                self.handle.lock().take();
                return Err(self.unusable(cause));
            }
            Ok(Err(cause)) => cause.to_string(),
            Err(_) => "a page cannot be read".into(),
        };
        let error = self.damaged(&cause);
        if self.damage.set(cause).is_ok() {
            tracing::error!(%error, "the store is damaged");
        }
        Err(error)
    }

    pub(super) fn damage(&self) -> Option<Error> {
        self.damage.get().map(|cause| self.damaged(cause))
    }

    fn database(&self) -> Result<Arc<Handle>, redb::Error> {
        let mut handle = self.handle.lock();
        let database = match handle.take() {
            Some(database) => database,
            None => Arc::new(Handle::open(&self.path)?),
        };
        Ok(handle.insert(database).clone())
    }

    fn unusable(&self, cause: impl Display) -> Error {
        Error::new(format!("cannot use {}: {cause}", self.path.display()))
    }

    fn damaged(&self, cause: &str) -> Error {
        Error::new(format!(
            "{} is damaged ({cause}): stop the gateway, move the file away, start it again, \
             and `nameguard load` your latest dump",
            self.path.display()
        ))
    }
}

impl fmt::Debug for DatabaseFile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("DatabaseFile").field(&self.path).finish()
    }
}

/// Anything else, such as a full disk, may end by itself.
fn is_damage(error: &redb::Error) -> bool {
    match error {
        redb::Error::Corrupted(_) | redb::Error::TableDoesNotExist(_) => true,
        redb::Error::Io(cause) => matches!(
            cause.kind(),
            ErrorKind::InvalidData | ErrorKind::UnexpectedEof
        ),
        _ => false,
    }
}
