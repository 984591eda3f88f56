//! How ledgers and notes are stored: a version byte, then postcard.
//!
//! Postcard has no field names, so any change to the stored types needs a new version.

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
    /// They are damaged.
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
    postcard::to_extend(value, bytes).expect("every length is known")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FormatError> {
    let fields = bytes.strip_prefix(&[VERSION]).ok_or(FormatError::Version)?;
    postcard::from_bytes(fields).map_err(|_| FormatError::Damaged)
}

#[cfg(test)]
mod tests {
    use super::super::{Author, Digest, Edit, Origin, Record, Source, Timestamp};
    use super::*;

    /// The first half of the SHA-256 of no bytes.
    const NO_NAME: &[u8] = b"\xe3\xb0\xc4\x42\x98\xfc\x1c\x14\x9a\xfb\xf4\xc8\x99\x6f\xb9\x24";

    /// Later releases must read these very bytes.
    #[test]
    fn version_1_is_read_whole_and_written_back_the_same() {
        let record = b"\x01p\x01r\x05Found\x02\x01\x03\x04\x05\x01\x04Mine\x00\x05";
        let undo = [NO_NAME, b"\x02\x01", NO_NAME, b"\x01\x00\x06\x01\x07\x01"].concat();
        let stored = [&b"1\x01"[..], record, b"\x01", &undo].concat();

        let mut expected = Ledger::default();
        let (row, name, source) = ("r".into(), "Mine".into(), Source::Person);
        let (person_at, used_at) = (Timestamp(4), Timestamp(5));
        let mut found = Record {
            row,
            name,
            source,
            revision: 2,
            person_at,
            used_at,
            replaced: None,
        };
        found.find("Found", used_at);
        found.source = Source::Unproven(Origin::Found);
        expected.records.insert("p".into(), found);
        expected
            .doubts
            .add(Doubt::undo(&Record::default(), Timestamp(6), 7));
        assert_eq!(Ledger::decode(&stored).unwrap(), expected);
        assert_eq!(expected.encode(), stored);

        for (tag, author) in [(0, Author::Person), (1, Author::Browser)] {
            let note = [b"1", NO_NAME, &[tag], b"\x09\x01\x01\x00"].concat();
            let expected = Doubt::new(
                Edit {
                    name: Digest::of(""),
                    author,
                },
                Timestamp(9),
                1,
            );
            assert_eq!(
                (Doubt::decode(&note).unwrap(), expected.encode()),
                (expected, note)
            );
        }
    }

    #[test]
    fn another_version_is_told_from_damage() {
        assert!(matches!(Ledger::decode(b"2{}"), Err(FormatError::Version)));
        assert!(matches!(Ledger::decode(b"1{"), Err(FormatError::Damaged)));
    }
}
