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

#[cfg(test)]
mod tests {
    use super::super::{Author, Digest, Origin, Source};
    use super::*;

    /// Every field of version 1. Later releases must read these very bytes.
    const LEDGER: &str = concat!(
        r#"1{"records":{"p":{"row":"r","name":"Found","source":{"unproven":"found"},"revision":3,"#,
        r#""person_at":4,"used_at":5,"replaced":{"name":"Mine","source":"person","noticed_at":5}}},"#,
        r#""doubts":[{"edit":{"name":302652579918965577886386472538583578916,"#,
        r#""author":{"automatic":{"name":1,"revision":2}}},"arrived":6,"sender":7,"repair":true},"#,
        r#"{"edit":{"name":8,"author":"browser"},"arrived":9,"sender":null}]}"#,
    );

    #[test]
    fn version_1_is_read_whole_and_written_back_the_same() {
        let ledger = Ledger::decode(LEDGER.as_bytes()).unwrap();
        assert_eq!(ledger.records["p"].source, Source::Unproven(Origin::Found));
        assert_eq!(
            ledger.doubts.iter().next().unwrap().edit.name,
            Digest::of("")
        );
        assert_eq!(String::from_utf8(ledger.encode()).unwrap(), LEDGER);

        let note = br#"1{"edit":{"name":8,"author":"person"},"arrived":9,"sender":1}"#;
        let doubt = Doubt::decode(note).unwrap();
        assert_eq!(
            (doubt.edit.author, doubt.encode()),
            (Author::Person, note.to_vec())
        );
    }

    #[test]
    fn another_version_is_told_from_damage() {
        assert!(matches!(Ledger::decode(b"2{}"), Err(FormatError::Version)));
        assert!(matches!(Ledger::decode(b"1{"), Err(FormatError::Damaged)));
    }
}
