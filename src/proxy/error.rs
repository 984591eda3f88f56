//! Why a request got no answer.

use std::io;

/// Why a request got no answer from the upstream.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No byte of the request left this process.
    #[error("could not connect to the upstream")]
    NotSent(#[source] io::Error),
    /// The request's own body broke off or was malformed.
    #[error("the request's body broke off")]
    BrokenBody(#[source] hyper::Error),
    /// The connection failed after the request began to leave.
    #[error("the upstream gave no answer")]
    NoAnswer(#[source] hyper::Error),
    /// The upstream answered 101 to a request that was no WebSocket handshake.
    #[error("the upstream switched protocols unasked")]
    UnaskedUpgrade,
    /// The upstream's answer has a transfer coding other than `chunked`, which nobody asked for.
    #[error("the upstream used a Transfer-Encoding other than chunked")]
    UnknownCoding,
}

impl Error {
    /// True only if the upstream cannot have seen the request, so that sending it again is safe.
    pub fn is_not_sent(&self) -> bool {
        matches!(self, Self::NotSent(_))
    }

    pub(super) fn possibly_sent(error: hyper::Error) -> Self {
        if error.is_user() {
            Self::BrokenBody(error)
        } else {
            Self::NoAnswer(error)
        }
    }
}
