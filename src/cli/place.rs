//! Opens the store that the settings name.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::store::{self, Embedded, Redis, RedisUrl, Store};

/// Where the journals are.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Redis(&'a RedisUrl),
    Embedded(&'a Path),
}

impl Place<'_> {
    /// For a gateway: creates an embedded store that is not there.
    pub(super) fn open(self) -> Result<Arc<dyn Store>, store::Error> {
        Ok(match self {
            Self::Redis(url) => Arc::new(redis(url)?),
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

/// The library leaves the choice of a TLS provider to the program.
pub(super) fn redis(url: &RedisUrl) -> Result<Redis, store::Error> {
    #[expect(deprecated, reason = "ring lacks only post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Redis::new(url.clone())
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Redis(url) => url.fmt(out),
            Self::Embedded(folder) => folder.display().fmt(out),
        }
    }
}
