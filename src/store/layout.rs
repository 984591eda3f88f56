//! The bytes of one session, the same in both stores.
//!
//! ```text
//! session = lease* ledger?                                      newest lease first
//! lease   = '1' 'L' token:8 life:4 since:6 term:4 length:4 note
//! ledger  = '1' 'D' life:4 bytes
//! ```
//!
//! `1` is the format version, and numbers are little-endian. `since` and `term` are milliseconds.
//! `life` is how many seconds to keep the session while a lease stands, or 0 for good.
//!
//! A bid is put in front of whatever it finds, so a Redis script never reads past the first
//! header, and the notes of holders that never committed pile up by themselves.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, TryGetError};

use super::{Commit, Error, Grant, NOTE_LIFE, Snapshot};

const LEASE: [u8; 2] = *b"1L";
const LEDGER: [u8; 2] = *b"1D";
const SINCE_BYTES: usize = 6;

#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    #[error("the data is in format {0}, and this nameguard reads format 1: upgrade it")]
    Newer(char),
    #[error("the data is damaged, or was not written by nameguard")]
    Foreign,
}

impl From<TryGetError> for Unreadable {
    fn from(_: TryGetError) -> Self {
        Self::Foreign
    }
}

impl From<Unreadable> for Error {
    fn from(cause: Unreadable) -> Self {
        Self::new(cause)
    }
}

#[derive(Debug, Default)]
pub(super) struct Session {
    /// Oldest first, so the holder's is the last.
    pub leases: Vec<Lease>,
    /// `None` if there is no ledger.
    pub life: Option<u32>,
    pub ledger: Bytes,
}

#[derive(Debug)]
pub(super) struct Lease {
    pub token: u64,
    /// Unix milliseconds.
    pub since: u64,
    pub term: Duration,
    pub note: Bytes,
}

impl Lease {
    /// A clock that was set back cannot hold the lease for more than one further term.
    pub(super) fn time_left(&self, now: u64) -> Duration {
        let held = Duration::from_millis(now.abs_diff(self.since));
        self.term.saturating_sub(held)
    }
}

impl Session {
    pub(super) fn decode(mut bytes: Bytes) -> Result<Self, Unreadable> {
        let mut session = Self::default();
        while !bytes.is_empty() {
            check_format(&bytes)?;
            match bytes.try_get_u16()?.to_be_bytes() {
                LEASE => {
                    let token = bytes.try_get_u64_le()?;
                    let _life = bytes.try_get_u32_le()?;
                    let since = bytes.try_get_uint_le(SINCE_BYTES)?;
                    let term = Duration::from_millis(bytes.try_get_u32_le()?.into());
                    let length = bytes.try_get_u32_le()? as usize;
                    if length > bytes.len() {
                        return Err(Unreadable::Foreign);
                    }
                    let note = bytes.split_to(length);
                    session.leases.push(Lease {
                        token,
                        since,
                        term,
                        note,
                    });
                }
                LEDGER => {
                    session.life = Some(bytes.try_get_u32_le()?);
                    session.ledger = std::mem::take(&mut bytes);
                }
                _ => return Err(Unreadable::Foreign),
            }
        }
        session.leases.reverse();
        Ok(session)
    }

    pub(super) fn is_held_by(&self, token: u64) -> bool {
        self.leases.last().is_some_and(|lease| lease.token == token)
    }

    /// What this token finds, whether or not its own lease is in the session yet.
    pub(super) fn grant(mut self, token: u64) -> Grant {
        self.leases.pop_if(|lease| lease.token == token);
        Grant {
            took_over: !self.leases.is_empty(),
            abandoned: notes(self.leases),
            ledger: self.ledger,
        }
    }

    pub(super) fn snapshot(self, now: u64) -> Snapshot {
        Snapshot {
            lease: self.leases.last().map(|lease| lease.time_left(now)),
            notes: notes(self.leases),
            ledger: self.ledger,
        }
    }
}

fn notes(leases: Vec<Lease>) -> Vec<Bytes> {
    let notes = leases.into_iter().map(|lease| lease.note);
    notes.filter(|note| !note.is_empty()).collect()
}

/// Needs only the start of a session's bytes.
pub(super) fn check_format(bytes: &[u8]) -> Result<(), Unreadable> {
    match bytes.first() {
        None | Some(b'1') => Ok(()),
        Some(&version @ b'2'..=b'9') => Err(Unreadable::Newer(version.into())),
        Some(_) => Err(Unreadable::Foreign),
    }
}

/// How a session starts while this token holds its lease.
pub(super) fn holder(token: u64) -> [u8; 10] {
    let mut holder = [0; 10];
    holder[..2].copy_from_slice(&LEASE);
    holder[2..].copy_from_slice(&token.to_le_bytes());
    holder
}

/// The end of a lease, from `term` on.
pub(super) fn terms(term: Duration, note: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(8 + note.len());
    bytes.put_u32_le(millis(term));
    bytes.put_u32_le(note.len() as u32);
    bytes.put_slice(note);
    bytes
}

pub(super) fn lease(lease: &Lease, life: u32) -> Vec<u8> {
    let mut bytes = holder(lease.token).to_vec();
    bytes.put_u32_le(life);
    bytes.put_uint_le(lease.since, SINCE_BYTES);
    bytes.extend(terms(lease.term, &lease.note));
    bytes
}

/// Empty for an empty ledger.
pub(super) fn ledger(commit: &Commit<'_>) -> Vec<u8> {
    if commit.ledger.is_empty() {
        return Vec::new();
    }
    let life = life(commit).to_le_bytes();
    [&LEDGER[..], &life, commit.ledger].concat()
}

/// The `life` of a session that has no ledger.
pub(super) const SHORTEST_LIFE: u32 = NOTE_LIFE.as_secs() as u32;

pub(super) fn life(commit: &Commit<'_>) -> u32 {
    match commit.keep_for {
        _ if commit.ledger.is_empty() => SHORTEST_LIFE,
        Some(time) => time.as_secs().clamp(SHORTEST_LIFE.into(), u32::MAX.into()) as u32,
        None => 0,
    }
}

pub(super) fn millis(term: Duration) -> u32 {
    term.as_millis().try_into().unwrap_or(u32::MAX)
}

/// One page of a scan.
pub(super) type Ledgers = Vec<Result<(String, Bytes), Error>>;

/// What a scan yields for a session: nothing if it has no ledger.
pub(super) fn listed(id: &str, bytes: Bytes) -> Option<Result<(String, Bytes), Error>> {
    match Session::decode(bytes) {
        Ok(session) if session.ledger.is_empty() => None,
        Ok(session) => Some(Ok((id.to_owned(), session.ledger))),
        Err(cause) => Some(Err(Error::new(format!("session {id:?}: {cause}")))),
    }
}
