//! Many callers with no credential, all on one session.

use std::cell::Cell;

use futures_util::future::join_all;
use testkit::standin::On;
use testkit::{Caller, Scheme, eventually};

use crate::rig::Rig;
use crate::session::Session;

/// More than the gateway lets wait for one session unchecked.
const CONNECTIONS: usize = 140;
const WRITES_EACH: usize = 4;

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
    rename_through_a_wave(&s, "During the first").await;
    let memory = rig.gateway.peak_rss();
    rename_through_a_wave(&s, "During the second").await;

    let grown = rig.gateway.peak_rss() - memory;
    assert!(grown < 16 << 20, "grew by {grown} bytes");
    let stored = rig.store.peek(&s).await;
    let size = stored.ledger.len() + stored.notes.concat().len();
    assert!(size < 16 << 10, "{size} bytes in the store");
    s.replace("Asked for", &s.keeps("During the second").await)
        .await;
}

/// Each name in the wave is new: if the gateway kept them, they would come to 22 MB.
async fn rename_through_a_wave(s: &Session, name: &str) {
    let answered = Cell::new(0);
    let flood = (0..CONNECTIONS).map(async |connection| {
        let caller = [Caller::AGENT, Caller::BROWSER][connection % 2].with(Scheme::Anonymous);
        for write in 0..WRITES_EACH {
            let name = format!("{name} {connection} {write} {}", "n".repeat(40_000));
            let reply = s.try_rename(caller, &name).await;
            assert!(matches!(reply.status, 401 | 500 | 503), "{reply:?}");
            answered.update(|count| count + 1);
        }
    });
    let person = async {
        eventually("the flood to build up", async || {
            answered.get() > CONNECTIONS
        })
        .await;
        s.rename(Caller::BROWSER, name).await;
    };
    tokio::join!(join_all(flood), person);
}
