//! A plain reverse proxy as a tower service.
//!
//! Bodies stream both ways with no cap on size or duration. A write that may have reached the
//! upstream is never sent again, and [`Error::is_not_sent`] tells the caller which case it is in.
//! A read with no body is sent once more if a pooled connection closes under it.

mod body;
mod connection;
mod connector;
mod error;
mod headers;
mod pool;
mod service;
pub(crate) mod tcp;
mod upstream;
mod websocket;

pub use self::body::ResponseBody;
pub use self::connection::RequestBody;
pub use self::connector::NoRoots;
pub use self::error::Error;
#[cfg(feature = "cli")]
pub(crate) use self::headers::{MAX_HEADERS, has_unknown_coding, normalize};
pub use self::service::Proxy;
pub use self::upstream::{InvalidUpstream, Upstream};
