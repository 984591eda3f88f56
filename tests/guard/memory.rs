//! Floods and huge input leave the gateway small, and a person can still rename.

use std::cell::Cell;
use std::convert::Infallible;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::json;
use testkit::record::{self, Harness};
use testkit::standin::{On, Route, Transcripts};
use testkit::{Caller, Gateway, Scheme, client, eventually};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::rig::Rig;
use testkit::session::Session;

const MOST_MEMORY: u64 = 150_000_000;
const STRANGER: Caller = Caller::PYTHON.with(Scheme::Anonymous);

struct Wave {
    connections: usize,
    writes_each: usize,
    name_length: usize,
}

/// More callers than the gateway lets wait for one session unchecked.
const CROWD: Wave = Wave {
    connections: 140,
    writes_each: 4,
    name_length: 10,
};
/// Every name is new: if the gateway kept them, they would come to 24 MB.
const BULK: Wave = Wave {
    connections: 8,
    writes_each: 50,
    name_length: 60_000,
};

on_redis!(
    a_person_renames_through_a_flood,
    a_person_renames_through_a_flood_that_the_api_answers_with_5xx,
    a_50_mb_transcript_is_judged_in_little_memory,
);
on_embedded!(a_person_renames_through_a_flood);

async fn a_person_renames_through_a_flood(rig: Rig) {
    withstand(&rig).await;
}

async fn a_person_renames_through_a_flood_that_the_api_answers_with_5xx(rig: Rig) {
    let _fault = rig.api.every(On::any(), |mut call| {
        let headers = &call.call().headers;
        if headers.contains_key("authorization") || headers.contains_key("cookie") {
            call.release();
        } else {
            call.fail(500);
        }
    });
    withstand(&rig).await;
}

async fn withstand(rig: &Rig) {
    rig.api.stop_logging();
    let s = rig.session("s");
    s.rename(Caller::BROWSER, "Before").await;
    rename_through(CROWD, &s, "In the crowd").await;
    let warm_up = Wave {
        writes_each: 15,
        ..BULK
    };
    rename_through(warm_up, &s, "While buffers grow").await;
    let memory = rig.gateway.peak_rss();
    rename_through(BULK, &s, "Mine").await;

    let grown = rig.gateway.peak_rss().saturating_sub(memory);
    assert!(grown < 16 << 20, "grew by {grown} bytes");
    let size = rig.store.load(&s).await.len();
    assert!(size < 16 << 10, "{size} bytes in the store");
    s.replace("Asked for", &s.keeps("Mine").await).await;
}

async fn rename_through(wave: Wave, s: &Session, name: &str) {
    let answered = Cell::new(0);
    let flood = (0..wave.connections).map(async |connection| {
        let caller = [Caller::AGENT, Caller::BROWSER][connection % 2].with(Scheme::Anonymous);
        for write in 0..wave.writes_each {
            let name = format!("{connection} {write} {}", "n".repeat(wave.name_length));
            let reply = s.try_rename(caller, &name).await;
            assert!(matches!(reply.status, 401 | 500 | 503), "{reply:?}");
            answered.update(|count| count + 1);
        }
    });
    let person = async {
        eventually("the flood to build up", async || {
            answered.get() > wave.connections
        })
        .await;
        s.rename(Caller::BROWSER, name).await;
    };
    tokio::join!(join_all(flood), person);
}

async fn a_50_mb_transcript_is_judged_in_little_memory(rig: Rig) {
    let s = rig.session("s");
    s.user_says("A title");
    s.ingest(record::rename(Harness::Pi, "1", "Chosen"));
    rig.api.write_around("s", "Chosen");
    rig.api.set_transcripts(Transcripts::Huge);
    let before = rig.gateway.peak_rss();
    s.rename(Caller::LEGACY_AGENT, "The agent's").await;
    let grown = rig.gateway.peak_rss().saturating_sub(before);
    assert!(grown < 40 << 20, "grew by {grown} bytes");
    assert_eq!(rig.api.count(Route::Transcript), 1);
}

#[track_caller]
fn assert_small(gateway: &Gateway) {
    let peak = gateway.peak_rss();
    println!("peak memory: {} MB", peak / 1_000_000);
    assert!(peak < MOST_MEMORY);
}

#[tokio::test]
async fn strangers_that_send_large_renames_and_hang_up_hold_little() {
    const CALLERS: usize = 50;
    const ROUNDS: usize = 40;
    let rig = Rig::embedded().await;
    rig.api.stop_logging();
    // Each caller has a session of their own, and hangs up once the API has their call.
    let arrivals = Arc::new([(); CALLERS].map(|()| Notify::new()));
    let announced = arrivals.clone();
    let _slow = rig.api.every(On::any(), move |call| {
        match call
            .call()
            .session()
            .and_then(|id| id.parse::<usize>().ok())
        {
            Some(caller) => {
                announced[caller].notify_one();
                call.release_after(Duration::from_secs(4));
            }
            None => call.release(),
        }
    });
    let (sent, most_files) = (Cell::new(0), Cell::new(0));
    let flood = (0..CALLERS).map(async |caller| {
        // 30 KB of target and 60 KB of body.
        let target = format!("{caller}&x={}", "x".repeat(30_000));
        let request = STRANGER.rename(&target, &"n".repeat(60_000));
        for _ in 0..ROUNDS {
            tokio::select! {
                _turned_away = client::try_send(rig.gateway.addr, request.clone()) => {}
                () = arrivals[caller].notified() => {}
            }
            sent.update(|sent| sent + 1);
            if caller == 0 {
                let files = fs::read_dir(format!("/proc/{}/fd", rig.gateway.pid()));
                most_files.update(|most| most.max(files.unwrap().count()));
            }
        }
    });
    let s = rig.session("s");
    let person = async {
        let is_halfway = async || sent.get() > CALLERS * ROUNDS / 2;
        eventually("the flood to build up", is_halfway).await;
        s.rename(Caller::BROWSER, "Mine").await;
    };
    tokio::join!(join_all(flood), person);

    let reached = rig.api.count(Route::Read);
    println!("{reached} reads, {} open files at most", most_files.get());
    assert!(reached > CALLERS && most_files.get() < 1024);
    assert_small(&rig.gateway);
}

#[tokio::test]
async fn strangers_that_never_finish_their_renames_hold_little() {
    const CONNECTIONS: usize = 25;
    const STREAMS: usize = 199;
    let rig = Rig::embedded().await;
    // Streams that have sent all that they will, or been turned away.
    let settled = Arc::new(AtomicUsize::new(0));
    let mut flood = JoinSet::new();
    for _ in 0..CONNECTIONS {
        let socket = TokioIo::new(TcpStream::connect(rig.gateway.addr).await.unwrap());
        let (mut sender, connection) = http2::handshake(TokioExecutor::new(), socket)
            .await
            .unwrap();
        flood.spawn(async { drop(connection.await) });
        for _ in 0..STREAMS {
            let last_chunk = Counted(settled.clone());
            let chunks = stream::iter(0..15).map(move |_| {
                let _held_until_the_end = &last_chunk;
                Ok::<_, Infallible>(Frame::data(Bytes::from_static(&[b' '; 4_000])))
            });
            let mut request = STRANGER
                .rename("s", "")
                .map(|_| StreamBody::new(chunks.chain(stream::pending())));
            *request.uri_mut() = format!("http://agenta{}", request.uri()).parse().unwrap();
            let answer = sender.send_request(request);
            flood.spawn(async { drop(answer.await) });
        }
    }
    let has_settled = async || settled.load(SeqCst) == CONNECTIONS * STREAMS;
    eventually("the flood to be sent", has_settled).await;
    rig.session("s").rename(Caller::BROWSER, "Mine").await;
    assert_small(&rig.gateway);
}

/// Counts when it is dropped.
struct Counted(Arc<AtomicUsize>);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_add(1, SeqCst);
    }
}

#[tokio::test]
async fn large_renames_in_a_store_outage_hold_little_and_all_reach_the_api() {
    let rig = Rig::redis().await;
    rig.api.stop_logging();
    rig.store.redis().kill().await;
    let body = Bytes::from(json!({"name": "n".repeat(60_000)}).to_string());
    let people = (0..20).map(async |person| {
        for number in 0..250 {
            let s = rig.session(format!("{person}-{number}"));
            let reply = s
                .send(
                    Caller::BROWSER
                        .rename(&s.id, "")
                        .map(|_| body.clone().into()),
                )
                .await;
            assert_eq!((reply.status, reply.verdict()), (200, Some("unrecorded")));
            // Or the stand-in would be the one to grow.
            rig.api.delete(&s.id);
        }
    });
    join_all(people).await;
    assert_small(&rig.gateway);
    let dropped = rig.gateway.metric("nameguard_dropped_repairs_total", &[]);
    assert!(dropped.await > 0.0, "300 MB of names cannot all be held");
}
