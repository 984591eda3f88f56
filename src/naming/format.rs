//! How ledgers and notes are stored: a version byte, then JSON.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Doubt, Ledger};

const VERSION: u8 = b'1';

/// Stored bytes that this release cannot read, and so must not overwrite.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    /// A later release wrote them.
    #[error("the session is stored in a format that this release does not know; upgrade nameguard")]
    Version,
    /// They are damaged. The parser's message is left out, as it may quote a name.
    #[error("the session's stored data is damaged; `nameguard forget` erases it")]
    Damaged,
}

impl Ledger {
    /// The bytes to store, which are none for a ledger with nothing in it.
    pub fn encode(&self) -> Vec<u8> {
        if *self == Self::default() {
            Vec::new()
        } else {
            encode(self)
        }
    }

    /// Reads what [`Self::encode`] wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        if bytes.is_empty() {
            Ok(Self::default())
        } else {
            decode(bytes)
        }
    }
}

impl Doubt {
    /// The note to leave with a lease.
    pub fn encode(&self) -> Vec<u8> {
        encode(self)
    }

    /// Reads a lease's note.
    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        decode(bytes)
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    bytes.push(VERSION);
    serde_json::to_writer(&mut bytes, value).expect("every key is a string");
    bytes
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FormatError> {
    let json = bytes.strip_prefix(&[VERSION]).ok_or(FormatError::Version)?;
    serde_json::from_slice(json).map_err(|_| FormatError::Damaged)
}
