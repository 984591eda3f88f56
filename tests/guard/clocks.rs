//! Replicas whose wall clocks are wrong, by way of libfaketime.

use std::fs;
use std::time::SystemTime;

use serde_json::json;
use testkit::Caller;
use testkit::Gateway;
use testkit::record;
use testkit::session::IS_MANUAL;

use crate::rig::Rig;
use crate::store_faults::queue_drains;

const HOURS: [i64; 2] = [1, -1];

async fn replica_off_by(hours: i64, rig: &Rig) -> Gateway {
    let folders = fs::read_dir("/usr/lib")
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let without_root = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/target/test-tools/faketime/lib"
    );
    let library = (folders.chain(["/usr/lib".into(), without_root.into()]))
        .map(|folder| folder.join("faketime/libfaketimeMT.so.1"))
        .find(|library| library.exists())
        .expect("libfaketime, which tests/run installs");
    let env = [
        ("LD_PRELOAD", library.to_str().unwrap()),
        ("FAKETIME", &format!("{hours:+}h")),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
    ];
    let replica = rig.store.gateway_with_env(&rig.server, &[], &env).await;

    let started = replica.event("listening").await["timestamp"].clone();
    let its_time: jiff::Timestamp = started.as_str().unwrap().parse().unwrap();
    let true_time = jiff::Timestamp::try_from(SystemTime::now()).unwrap();
    let error = its_time.duration_since(true_time).as_secs_f64() / 3600.0;
    assert_eq!(error.round() as i64, hours, "its clock was not moved");
    replica
}

#[tokio::test]
async fn a_rename_that_crosses_an_outage_stands_whichever_replica_has_the_wrong_time() {
    for (hours, wrong_goes_first) in HOURS.into_iter().flat_map(|h| [(h, true), (h, false)]) {
        println!("{hours} {wrong_goes_first}");
        let rig = Rig::redis().await;
        let wrong = replica_off_by(hours, &rig).await;
        let (first, second) = match wrong_goes_first {
            true => (&wrong, &rig.gateway),
            false => (&rig.gateway, &wrong),
        };
        let s = rig.session("s");
        s.via(first).rename(Caller::BROWSER, "Older").await;
        first.terminate();

        rig.store.redis().set_read_only(true).await;
        let reply = s.via(second).try_rename(Caller::BROWSER, "Newest").await;
        assert_eq!((reply.status, reply.verdict()), (200, Some("unrecorded")));
        rig.store.redis().set_read_only(false).await;
        queue_drains(second).await;
        s.via(second).keeps("Newest").await;
        assert_eq!(s.names_sent(), ["Older", "Newest"]);
    }
}

#[tokio::test]
async fn a_replica_with_the_wrong_time_respects_the_lock_and_undoes_a_late_write() {
    for hours in HOURS {
        let rig = Rig::redis().await;
        let wrong = replica_off_by(hours, &rig).await;
        let (here, there) = (rig.session("s"), rig.session("s").via(&wrong));
        let mut late = here.leave_unanswered(Caller::AGENT, "Late").await;
        let (person, write) = here.stall(Caller::BROWSER, "Older").await;
        let agent = rig
            .begin_behind_the_lock(&there, Caller::AGENT, "Stale")
            .await;
        write.release();
        here.assert_applied(&person.reply().await, "Older");
        here.assert_refused(&agent.reply().await, IS_MANUAL, "Older");

        there.rename(Caller::BROWSER, "Mine").await;
        rig.gateway.freeze();
        late.commit();
        there.regains("Mine").await;
    }
}

#[tokio::test]
async fn a_marker_needs_a_later_message_on_a_replica_with_the_wrong_time() {
    for hours in HOURS {
        let rig = Rig::redis().await;
        let wrong = replica_off_by(hours, &rig).await;
        let s = rig.session("s").via(&wrong);
        let said = |seconds_from_now: i64, text| {
            let time = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds_from_now);
            s.ingest([record::sent_at(time.into(), record::user_message(text))]);
        };
        said(-60, "A title");
        s.rename(Caller::BROWSER, "Mine").await;
        let marker = s.refuses(Caller::LEGACY_AGENT, "Budget").await.marker();
        let retry = json!({"name": "Budget", "description": marker});
        s.assert_refused(
            &s.edit(Caller::LEGACY_AGENT, retry.clone()).await,
            IS_MANUAL,
            "Mine",
        );
        said(60, "Rename this session to Budget");
        s.assert_applied(&s.edit(Caller::LEGACY_AGENT, retry).await, "Budget");
    }
}
