//! The gateway is stopped, gently or not.

use std::cell::RefCell;

use futures_util::future::join_all;
use http::Method;
use http_body_util::BodyExt;
use testkit::{Caller, client, eventually, patiently};
use tokio::net::TcpStream;

use crate::rig::Rig;

on_both_stores!(
    sigterm_finishes_a_rename_and_closes_a_stream,
    sigterm_settles_what_is_watched,
    every_acknowledged_stamp_survives_kill_9,
    sigterm_exits_in_time_though_the_api_never_answers,
);

async fn sigterm_finishes_a_rename_and_closes_a_stream(mut rig: Rig) {
    // Longer than the test waits, so an exit shows that nothing held the gateway up.
    rig.restart_with(&["--grace", "120s"]).await;
    let s = rig.session("s");
    s.user_says("Mine");
    let watch = Caller::BROWSER.request(Method::GET, "/api/sessions/watch", "");
    let stream = client::open(rig.gateway.addr, watch).await.unwrap();
    assert_eq!(stream.status(), 200);
    let (person, write) = s.stall(Caller::BROWSER, "Mine").await;

    rig.gateway.terminate();
    stops_accepting(&rig).await;
    write.release();
    s.assert_applied(&person.reply().await, "Mine");
    // Cut short or ended in good order: either way the browser reconnects.
    drop(patiently("the stream to close", stream.collect()).await);
    assert!(rig.gateway.exited().await.success());

    rig.gateway.restart().await;
    s.via(&rig.gateway).keeps("Mine").await;
}

async fn sigterm_settles_what_is_watched(mut rig: Rig) {
    let s = rig.session("s");
    let mut late = s.leave_unanswered(Caller::AGENT, "Late").await;
    s.rename(Caller::BROWSER, "Mine").await;
    late.commit();
    rig.gateway.terminate();
    assert!(rig.gateway.exited().await.success());
    assert_eq!(s.name(), "Mine");
}

async fn every_acknowledged_stamp_survives_kill_9(mut rig: Rig) {
    let (api, gateway) = (rig.api.clone(), rig.gateway.addr);
    let acknowledged = RefCell::new(Vec::new());
    let writers = (0..8).map(async |writer| {
        for number in 0..1000 {
            let id = format!("{writer}-{number}");
            // So that the transcript would not protect the name: only the gateway's record can.
            api.ingest(&id, [testkit::record::user_message("Mine")]);
            let rename = client::try_send(gateway, Caller::BROWSER.rename(&id, "Mine"));
            let Ok(reply) = rename.await else { return };
            assert_eq!(reply.status, 200);
            // On a busy machine, a store that took over a second leaves a rename `unrecorded`.
            if reply.verdict() == Some("applied") {
                acknowledged.borrow_mut().push(id);
            }
        }
    });
    let killer = async {
        let is_busy = async || acknowledged.borrow().len() >= 100;
        eventually("a hundred renames", is_busy).await;
        rig.gateway.kill();
    };
    tokio::join!(join_all(writers), killer);

    rig.gateway.restart().await;
    for id in acknowledged.take() {
        assert_eq!(rig.session(id).keeps("Mine").await.1, 1);
    }
}

async fn sigterm_exits_in_time_though_the_api_never_answers(mut rig: Rig) {
    rig.restart_with(&["--grace", "1s"]).await;
    let s = rig.session("s");
    s.user_says("Mine");
    let (_person, write) = s.stall(Caller::BROWSER, "Mine").await;
    rig.gateway.terminate();
    assert!(rig.gateway.exited().await.success());

    write.release();
    rig.gateway.restart().await;
    s.via(&rig.gateway).keeps("Mine").await;
}

#[tokio::test]
async fn sigterm_records_what_is_queued_if_redis_is_back_in_time() {
    let mut rig = Rig::redis().await;
    let s = rig.session("s");
    s.user_says("Mine");
    rig.store.redis().kill().await;
    let reply = s.try_rename(Caller::BROWSER, "Mine").await;
    assert_eq!(reply.verdict(), Some("unrecorded"));
    rig.gateway.terminate();
    stops_accepting(&rig).await;
    rig.store.redis().restart().await;
    assert!(rig.gateway.exited().await.success());

    rig.gateway.restart().await;
    s.via(&rig.gateway).keeps("Mine").await;
}

async fn stops_accepting(rig: &Rig) {
    let is_closed = async || TcpStream::connect(rig.gateway.addr).await.is_err();
    eventually("the gateway to stop accepting", is_closed).await;
}
