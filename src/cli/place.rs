//! Opens the store that the settings name.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::store::{self, Embedded, Redis, RedisUrl, Store};

/// Where the records are.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Redis(&'a RedisUrl),
    Embedded(&'a Path),
}

impl Place<'_> {
    /// For a gateway: creates an embedded store that is not there.
    pub(super) fn open(self) -> Result<Arc<dyn Store>, store::Error> {
        Ok(match self {
            Self::Redis(url) => Arc::new(Redis::new(url.clone())?),
            Self::Embedded(folder) => Arc::new(Embedded::open(folder)?),
        })
    }

    /// For the other commands, whether or not a gateway is running: creates nothing.
    pub(super) fn attach(self) -> Result<Arc<dyn Store>, store::Error> {
        match self {
            Self::Redis(_) => self.open(),
            Self::Embedded(folder) => Ok(Arc::new(Embedded::attach(folder)?)),
        }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Redis(url) => url.fmt(out),
            Self::Embedded(folder) => folder.display().fmt(out),
        }
    }
}
