use super::ends::EVENT_STREAM;
use super::rig::{Rig, pass_seconds};
use crate::server::lifecycle::MAX_HALF_CLOSED;

#[tokio::test]
async fn a_half_closed_caller_gets_its_answer_for_as_long_as_that_keeps_coming() {
    let rig = Rig::start().await;
    let (mut caller, mut api) = rig.pending_get().await;
    caller.half_close().await;
    pass_seconds(50.0).await;
    api.send_head(EVENT_STREAM).await;
    assert_eq!(caller.head().await.status(), 200);
    for event in ["data: 1\n\n", ""] {
        pass_seconds(50.0).await;
        api.send_chunk(event).await;
        assert_eq!(caller.chunk().await, event);
    }
    assert_eq!(caller.rest().await, "");
}

#[tokio::test]
async fn a_caller_that_has_gone_is_let_go_after_a_minute_with_nothing_to_send_it() {
    let rig = Rig::start().await;
    for has_answer_begun in [false, true] {
        let (caller, mut api) = rig.pending_get().await;
        drop(caller);
        pass_seconds(0.1).await;
        if has_answer_begun {
            api.send_head(EVENT_STREAM).await;
        }
        pass_seconds(61.0).await;
        assert!(api.is_closed());
    }
}

#[tokio::test]
async fn a_caller_that_leaves_an_idle_event_stream_is_let_go_at_once() {
    let rig = Rig::start().await;
    for start in ["GET /watch HTTP/1.1", "POST /run HTTP/1.1"] {
        let (mut caller, mut api, _) = rig.relay(&[start, "host: a"]).await;
        api.send_head(EVENT_STREAM).await;
        caller.head().await;
        drop(caller);
        pass_seconds(0.1).await;
        assert!(api.is_closed(), "{start}");
    }
}

#[tokio::test]
async fn a_flood_of_hang_ups_holds_only_so_many_requests() {
    let rig = Rig::start().await;
    let mut requests = Vec::new();
    for _ in 0..MAX_HALF_CLOSED + 10 {
        requests.push(rig.pending_get().await.1);
    }
    pass_seconds(0.1).await;
    requests.retain_mut(|api| !api.is_closed());
    assert_eq!(requests.len(), MAX_HALF_CLOSED);
}
