//! The store's contract, in memory and on tokio's clock.

use std::collections::HashMap;
use std::sync::Mutex;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use nameguard::store::{Bid, Commit, Error, Grant, Snapshot, Store};
use tokio::time::Instant;

pub(crate) type Data = HashMap<String, Session>;

#[derive(Clone, Default)]
pub(crate) struct Session {
    ledger: Bytes,
    /// Those who never committed, and last the holder: token, end of term, note.
    holders: Vec<(u64, Instant, Bytes)>,
}

#[derive(Default)]
pub(crate) struct Memory(pub(crate) Mutex<Data>);

#[async_trait]
impl Store for Memory {
    async fn acquire(&self, session: &str, bid: Bid<'_>) -> Result<Option<Grant>, Error> {
        let mut data = self.0.lock().unwrap();
        let Session { ledger, holders } = data.entry(session.to_owned()).or_default();
        match holders.last() {
            Some((token, ..)) if *token == bid.token => {}
            Some((_, until, _)) if !bid.force && *until > Instant::now() => return Ok(None),
            _ => holders.push((
                bid.token,
                Instant::now() + bid.term,
                Bytes::copy_from_slice(bid.note),
            )),
        }
        let abandoned: Vec<_> = holders[..holders.len() - 1]
            .iter()
            .map(|(.., note)| note.clone())
            .collect();
        Ok(Some(Grant {
            ledger: ledger.clone(),
            took_over: !abandoned.is_empty(),
            abandoned,
        }))
    }

    async fn commit(&self, session: &str, commit: Commit<'_>) -> Result<bool, Error> {
        let mut data = self.0.lock().unwrap();
        let Session { ledger, holders } = data.entry(session.to_owned()).or_default();
        let Some((token, _, note)) = holders.pop_if(|(token, ..)| *token == commit.token) else {
            return Ok(false);
        };
        *ledger = Bytes::copy_from_slice(commit.ledger);
        *holders = Vec::from_iter(
            commit
                .renew
                .map(|term| (token, Instant::now() + term, note)),
        );
        Ok(true)
    }

    async fn peek(&self, _: &str) -> Result<Snapshot, Error> {
        unreachable!("the guard does not peek")
    }

    fn scan(&self) -> BoxStream<'_, Result<(String, Bytes), Error>> {
        unreachable!("the guard does not scan")
    }
}
