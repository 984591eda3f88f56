//! The redb file. Other processes may read and write it too, which is how the subcommands work
//! beside a gateway.

use std::path::{Path, PathBuf};

use redb::{ConcurrencyMode, Database, ReadableDatabase, ReadableTable, TableDefinition};
use tower::BoxError;

use super::sessions::{Reading, SESSIONS, Sessions};
use crate::store::Error;

const META: TableDefinition<&str, u32> = TableDefinition::new("meta");
const FORMAT: u32 = 1;

/// The operating system caches the file too, so a larger cache buys little.
const CACHE_BYTES: usize = 16 << 20;

/// A file whose format has been checked.
#[derive(Clone, Debug)]
pub(super) struct DatabaseFile {
    path: PathBuf,
    pub run: u32,
}

impl DatabaseFile {
    /// Starts a new run, as a gateway does.
    pub(super) fn start_run(path: PathBuf) -> Result<(Self, Database), Error> {
        Self::check(path, |path| {
            let database = builder().create(path)?;
            let transaction = database.begin_write()?;
            let mut meta = transaction.open_table(META)?;
            let run = last_run(&meta)? + 1;
            meta.insert("format", FORMAT)?;
            meta.insert("run", run)?;
            drop(meta);
            transaction.open_table(SESSIONS)?;
            transaction.commit()?;
            Ok((run, database))
        })
    }

    pub(super) fn join_run(path: PathBuf) -> Result<(Self, Database), Error> {
        Self::check(path, |path| {
            let database = builder().open(path)?;
            let run = last_run(&database.begin_read()?.open_table(META)?)?;
            Ok((run, database))
        })
    }

    fn check(
        path: PathBuf,
        open: impl FnOnce(&Path) -> Result<(u32, Database), BoxError>,
    ) -> Result<(Self, Database), Error> {
        let (run, database) = open(&path)
            .map_err(|cause| Error::new(format!("cannot open {}: {cause}", path.display())))?;
        Ok((Self { path, run }, database))
    }

    pub(super) fn reopen(&self) -> Result<Database, redb::DatabaseError> {
        builder().open(&self.path)
    }

    /// Takes no write lock, so an export that is suspended halfway holds up no gateway.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Reading) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let Self { path, run } = self.clone();
        let read = move || -> Result<T, BoxError> {
            let database = builder().open_read_only(path)?;
            let table = database.begin_read()?.open_table(SESSIONS)?;
            Ok(call(&Sessions::new(table, run))?)
        };
        let answer = tokio::task::spawn_blocking(read).await;
        answer.map_err(Error::new)?.map_err(Error::new)
    }
}

fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder
        .set_concurrency_mode(ConcurrencyMode::MultiWriter)
        .set_cache_size(CACHE_BYTES);
    builder
}

fn last_run(meta: &impl ReadableTable<&'static str, u32>) -> Result<u32, BoxError> {
    let format = meta.get("format")?.map_or(FORMAT, |format| format.value());
    if format != FORMAT {
        let reads = format!("this nameguard reads format {FORMAT}");
        return Err(format!("it is in format {format}, and {reads}: upgrade it").into());
    }
    Ok(meta.get("run")?.map_or(0, |run| run.value()))
}
