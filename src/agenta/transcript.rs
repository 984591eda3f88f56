//! Turns the answer of `POST /sessions/records/query` into events, one record at a time.

use memchr::memmem;

use super::Unreadable;
use super::record::Record;
use crate::naming::{Event, Timestamp};

/// Only one record is held at a time, so a transcript may be of any length.
const RECORD_LIMIT: usize = 4 << 20;

/// The records of a transcript that is still arriving.
#[derive(Debug, Default)]
pub(crate) struct Records {
    unread: Vec<u8>,
    /// A partial record is tried again only once it has doubled, which keeps the work linear.
    retry_at: usize,
    position: Position,
}

#[derive(Debug, Default, PartialEq, Eq)]
enum Position {
    #[default]
    Before,
    Inside,
    After,
}

impl Records {
    /// Takes the next bytes, and tells of the records that they complete.
    pub(crate) fn feed(
        &mut self,
        bytes: &[u8],
        mut hear: impl FnMut(Event, Timestamp),
    ) -> Result<(), Unreadable> {
        for piece in bytes.chunks(64 << 10) {
            self.unread.extend_from_slice(piece);
            if self.unread.len() >= self.retry_at.min(RECORD_LIMIT) {
                self.read_records(&mut hear);
            }
            if self.unread.len() > RECORD_LIMIT {
                return Err(Unreadable);
            }
        }
        Ok(())
    }

    /// Tells of the last records, and whether that was the whole transcript.
    pub(crate) fn finish(
        mut self,
        mut hear: impl FnMut(Event, Timestamp),
    ) -> Result<(), Unreadable> {
        self.read_records(&mut hear);
        if self.position == Position::After {
            Ok(())
        } else {
            Err(Unreadable)
        }
    }

    fn read_records(&mut self, hear: &mut impl FnMut(Event, Timestamp)) {
        let mut rest = &self.unread[..];
        if self.position == Position::Before
            && let Some(records) = start_of_records(rest)
        {
            (rest, self.position) = (records, Position::Inside);
        }
        while self.position == Position::Inside {
            match rest.trim_ascii_start() {
                [b']', ..] => self.position = Position::After,
                [b',', next @ ..] => rest = next,
                next => {
                    let mut records =
                        serde_json::Deserializer::from_slice(next).into_iter::<Record>();
                    // A malformed record looks like a partial one, until the end or the limit.
                    let Some(Ok(record)) = records.next() else {
                        break;
                    };
                    if let Some(event) = record.event() {
                        hear(event, record.time());
                    }
                    rest = &next[records.byte_offset()..];
                }
            }
        }
        let unread = if self.position == Position::After {
            0
        } else {
            rest.len()
        };
        self.unread.drain(..self.unread.len() - unread);
        self.retry_at = 2 * unread;
    }
}

fn start_of_records(json: &[u8]) -> Option<&[u8]> {
    const KEY: &[u8] = b"\"records\"";
    let after_key = &json[memmem::find(json, KEY)? + KEY.len()..];
    after_key
        .trim_ascii_start()
        .strip_prefix(b":")?
        .trim_ascii_start()
        .strip_prefix(b"[")
}
