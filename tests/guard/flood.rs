//! Many callers with no credential, all on one session.

use std::cell::Cell;

use futures_util::future::join_all;
use testkit::standin::On;
use testkit::{Caller, Scheme, eventually};

use crate::rig::Rig;
use crate::session::Session;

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

on_both_stores!(
    a_person_renames_through_a_flood,
    a_person_renames_through_a_flood_that_the_api_answers_with_5xx,
);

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
    let stored = rig.store.peek(&s).await;
    let size = stored.ledger.len() + stored.notes.concat().len();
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
