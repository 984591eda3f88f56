//! Reading every session, a page at a time from each primary in turn.

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use redis::{Cmd, Pipeline, RedisResult};

use super::KEY_PREFIX;
use super::connection::Request;
use super::link::{Links, primaries};
use super::url::{Host, Topology};
use crate::store::Error;

const PAGE: usize = 1000;

type Page = Vec<(String, Bytes)>;

pub(super) fn sessions(links: &Links) -> BoxStream<'_, Result<(String, Bytes), Error>> {
    stream::once(primaries(&links.dialer))
        .map_ok(move |hosts| stream::iter(hosts).flat_map(move |host| pages(links, host)))
        .try_flatten()
        .map_ok(|page| stream::iter(page).map(Ok))
        .try_flatten()
        .boxed()
}

/// A cursor means something only to the server that gave it, so it gets a connection of its own.
fn pages(links: &Links, host: Host) -> impl Stream<Item = Result<Page, Error>> {
    let unread = format!("cannot read the sessions on {host}");
    let node = async move { links.dialer.node(&host).await };
    let pages = move |node| {
        stream::try_unfold((node, Some(0_u64)), move |(mut node, cursor)| async move {
            let Some(cursor) = cursor else {
                return Ok(None);
            };
            let (cursor, keys) = redis::cmd("SCAN")
                .arg((cursor, "MATCH", format!("{KEY_PREFIX}*"), "COUNT", PAGE))
                .query_async(&mut node)
                .await?;
            let next = Some(cursor).filter(|&cursor| cursor != 0);
            RedisResult::Ok(Some((read(links, keys).await?, (node, next))))
        })
    };
    stream::once(node)
        .map_ok(pages)
        .try_flatten()
        .map_err(move |error| Error::new(format!("{unread}: {}", links.dialer.explain(error))))
}

async fn read(links: &Links, keys: Vec<Bytes>) -> RedisResult<Page> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let names = keys.iter().map(|key| &key[..]);
    let request = if links.dialer.url.topology == Topology::Cluster {
        // The client splits this into one command for each slot.
        Request::One(Cmd::mget(Vec::from_iter(names)))
    } else {
        // The server may be a cluster of one shard, which refuses an MGET across slots.
        Request::Several(names.fold(Pipeline::new(), |mut reads, name| {
            reads.get(name);
            reads
        }))
    };
    let values: Vec<Option<Bytes>> = links.query(&request).await?;
    let id = |key: &Bytes| String::from_utf8_lossy(&key[KEY_PREFIX.len()..]).into_owned();
    let sessions = keys.iter().map(id).zip(values);
    Ok(sessions
        .filter_map(|(id, bytes)| Some((id, bytes?)))
        .collect())
}
