//! The store for a single gateway: a redb file in a directory.

mod database;
mod directory;
mod handle;
mod sessions;
mod writer;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use self::database::DatabaseFile;
use self::sessions::Reading;
use self::writer::{Sweep, Writer};
use super::{Change, Error, Snapshot, Store};

/// A [`Store`] on the local disk. Whatever it acknowledges or shows has been synced.
#[derive(Debug)]
pub struct Embedded {
    file: Arc<DatabaseFile>,
    writer: Writer,
    _gateway_lock: Option<File>,
}

impl Embedded {
    /// Opens the store for a gateway, creating it if need be. Blocks on the disk.
    ///
    /// Fails while another gateway has the directory, and if the file is damaged.
    pub fn open(directory: &Path) -> Result<Self, Error> {
        Self::create(directory)?;
        let lock = directory::claim(directory)?;
        let file = DatabaseFile::open(directory::find_file(directory)?)?;
        file.verify()?;
        Self::start(file, Some(lock))
    }

    /// Creates an empty store, unless the directory has one. Blocks on the disk.
    pub(crate) fn create(directory: &Path) -> Result<(), Error> {
        directory::create(directory, DatabaseFile::create)
    }

    /// Whether the directory may hold a store. If that cannot be told, [`Self::attach`] says why.
    #[cfg(feature = "cli")]
    pub(crate) fn exists(directory: &Path) -> bool {
        !matches!(directory::has_file(directory), Ok(false))
    }

    /// Opens a store that exists, whether or not a gateway is running on it. Blocks on the disk.
    ///
    /// If this user may only read the file, the store refuses every write.
    pub fn attach(directory: &Path) -> Result<Self, Error> {
        Self::start(DatabaseFile::open(directory::find_file(directory)?)?, None)
    }

    /// Reads the whole file, and fails if any of it is damaged. Blocks on the disk.
    #[cfg(feature = "cli")]
    pub(crate) fn verify(&self) -> Result<(), Error> {
        self.file.verify()
    }

    fn start(file: DatabaseFile, gateway_lock: Option<File>) -> Result<Self, Error> {
        let file = Arc::new(file);
        let sweep = gateway_lock.is_some().then(Sweep::from_now);
        Ok(Self {
            writer: Writer::start(file.clone(), sweep)?,
            file,
            _gateway_lock: gateway_lock,
        })
    }

    /// Takes no write lock, so a slow reader holds up no gateway.
    async fn read<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Reading) -> Result<T, redb::StorageError> + Send + 'static,
    ) -> Result<T, Error> {
        let file = self.file.clone();
        let read = move || file.with(|database| Ok(call(&Reading::begin(database)?)?));
        tokio::task::spawn_blocking(read)
            .await
            .map_err(Error::new)?
    }
}

#[async_trait]
impl Store for Embedded {
    async fn load(&self, session: &str) -> Result<Snapshot, Error> {
        let id = session.to_owned();
        self.read(move |sessions| sessions.load(&id)).await
    }

    async fn replace(&self, session: &str, change: Change<'_>) -> Result<Option<Snapshot>, Error> {
        self.writer.replace(session, change).await
    }

    fn scan(&self) -> BoxStream<'_, Result<(String, Bytes), Error>> {
        stream::try_unfold(Some(String::new()), move |from| async move {
            let Some(from) = from else { return Ok(None) };
            let page = self.read(move |sessions| sessions.list(&from)).await;
            page.map(|(page, next)| Some((stream::iter(page).map(Ok), next)))
        })
        .try_flatten()
        .boxed()
    }

    fn damage(&self) -> Option<Error> {
        self.file.damage()
    }
}
