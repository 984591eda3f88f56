//! What the stand-in plays from Agenta's source, and no captured exchange holds it to.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Listing, Project, StandIn};
use crate::session::Session;
use crate::{Caller, Reply};

fn session(api: &StandIn, id: &str) -> Session {
    api.heartbeat(id, "A title");
    Session::behind(api.clone(), api, id)
}

async fn post(s: &Session, caller: Caller, path: &str, body: Value) -> Reply {
    s.send(caller.request(Method::POST, path, body.to_string()))
        .await
}

#[tokio::test(start_paused = true)]
async fn all_projects_draw_on_one_bucket_that_refills_evenly() {
    let api = StandIn::legacy();
    api.limit_rate(480);
    let s = session(&api, "s");
    let read = async |project| s.send(Caller::SCRIPT.of(project).read("s")).await;
    let remaining = |reply: Reply| reply.header("x-ratelimit-remaining").map(str::to_owned);
    assert_eq!(remaining(read(Project::A).await).unwrap(), "479");
    for _ in 0..480 {
        assert_eq!(read(Project::B).await.status, 200);
    }
    let over = read(Project::A).await;
    assert_eq!((over.status, over.header("retry-after")), (429, Some("1")));
    assert_eq!(api.throttled(), 1);
    sleep(Duration::from_secs(10)).await;
    assert_eq!(remaining(read(Project::A).await).unwrap(), "78");
}

#[tokio::test]
async fn an_early_listing_is_cut_at_its_limit_and_does_not_say_so() {
    let api = StandIn::legacy();
    api.set_listing(Listing::Early);
    let [s, ..] = ["a", "b", "c"].map(|id| session(&api, id));
    let list = async |body| post(&s, Caller::SCRIPT, "/api/sessions/query", body).await;
    let page = list(json!({"include_total": true, "windowing": {"limit": 2}})).await;
    let page = page.json();
    assert_eq!(page["count"], 2);
    assert!(page["windowing"].is_null() && page["total"].is_null());
    assert_eq!(list(json!({})).await.json()["count"], 3);
}

#[tokio::test]
async fn with_sharing_a_key_sees_no_private_session_and_renames_none() {
    let api = StandIn::legacy();
    let [private, shared] = ["private", "shared"].map(|id| session(&api, id));
    private.user_says("A title");
    api.add_sharing();
    api.make_private("private");

    for (caller, sees) in [(Caller::SCRIPT, false), (Caller::BROWSER, true)] {
        let listed = post(&shared, caller, "/api/sessions/query", json!({})).await;
        assert_eq!(listed.json()["count"], 1 + u8::from(sees));
        assert!(listed.json()["sessions"][0]["visibility"].is_string());
        let read = private.send(caller.read("private")).await;
        assert_eq!((read.status, read.name().is_some()), (200, sees));
        let query = json!({"session_id": "private"});
        let records = post(&private, caller, "/api/sessions/records/query", query).await;
        assert_eq!(records.json()["count"], u8::from(sees));
        for s in [&private, &shared] {
            let status = s.try_rename(caller, "Mine").await.status;
            assert_eq!(status, if sees { 200 } else { 404 });
        }
    }
}
