//! What must hold for any bytes. The fuzzer and the tests beside it both call these.

#[path = "../simulation/memory.rs"]
mod memory;

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream;
use http::{Request, Response, Uri};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use nameguard::NameGuardLayer;
use testkit::session::Session;
use testkit::standin::{Route, StandIn};
use testkit::{Caller, Reply};
use tower::{Layer, ServiceExt, service_fn};

const PATH: &[u8] = b"/api/sessions/streams/header";
const QUERY: &[u8] = b"session_id=s1";
const BODY: &[u8] = br#"{"name":"New"}"#;

pub(crate) fn path(path: &[u8]) {
    nothing_is_written_unjudged(path, QUERY, BODY);
}

pub(crate) fn query(query: &[u8]) {
    nothing_is_written_unjudged(PATH, query, BODY);
}

pub(crate) fn body(body: &[u8]) {
    nothing_is_written_unjudged(PATH, QUERY, body);
}

/// Holds the guard's reading of a request against the stand-in's, which shares no code with it.
fn nothing_is_written_unjudged(path: &[u8], query: &[u8], body: &[u8]) {
    let Ok(uri) = Uri::try_from([path, b"?", query].concat()) else {
        return;
    };
    let body = Bytes::copy_from_slice(body);
    let mut request = Caller::PYTHON.rename("", "").map(|_| Full::new(body));
    *request.uri_mut() = uri;

    paused(async {
        let (alone, guarded) = (StandIn::legacy(), StandIn::legacy());
        Session::behind(alone.clone(), &alone, "")
            .send(request.clone())
            .await;
        let entrance = Session::behind(guard().layer(guarded.clone()), &guarded, "");
        let reply = entrance.send(request).await;

        let written = names_in(&guarded);
        let was_judged = reply.verdict() == Some("applied");
        assert_eq!(!written.is_empty(), was_judged, "{reply:?}");
        if reply.verdict() != Some("rejected") {
            assert_eq!(written, names_in(&alone), "{reply:?}");
        }
    });
}

/// Each session that has been given a name, and that name as Python trims it.
fn names_in(api: &StandIn) -> Vec<(String, String)> {
    let is_blank = |c: char| c.is_whitespace() || ('\u{1c}'..='\u{1f}').contains(&c);
    let writes = api
        .calls()
        .into_iter()
        .filter(|call| call.route == Route::Write);
    let mut sessions: Vec<_> = writes.filter_map(|call| call.session()).collect();
    sessions.dedup();
    let named = |session: String| {
        let name = api.name(&session)?.trim_matches(is_blank).to_owned();
        Some((session, name))
    };
    sessions.into_iter().filter_map(named).collect()
}

/// However the network cuts a transcript up, it gives the same verdict.
pub(crate) fn transcript(json: &[u8]) {
    let verdict = |chunk_size| {
        let reply = rename_over("N", json, chunk_size);
        assert!(matches!(reply.status, 200 | 409), "{reply:?}");
        (reply.status, reply.credits_a_person())
    };
    let whole = verdict(json.len().max(1));
    assert_eq!([verdict(1), verdict(7)], [whole; 2]);
}

/// The answer to an agent that finds this name, when the API gives this transcript in such chunks.
pub(crate) fn rename_over(name: &str, transcript: &[u8], chunk_size: usize) -> Reply {
    let chunks: Vec<_> = transcript
        .chunks(chunk_size)
        .map(Bytes::copy_from_slice)
        .collect();
    paused(async {
        let api = StandIn::legacy();
        api.write_around("s1", name);
        let upstream = api.clone();
        let upstream = service_fn(move |request: Request<_>| {
            let (api, chunks) = (upstream.clone(), chunks.clone());
            async move {
                if !request.uri().path().ends_with("/records/query") {
                    return api.oneshot(request).await;
                }
                let frames = chunks.into_iter().map(Frame::data).map(Ok::<_, Infallible>);
                Ok(Response::new(
                    StreamBody::new(stream::iter(frames)).boxed_unsync(),
                ))
            }
        });
        let s = Session::behind(guard().layer(upstream), &api, "s1");
        s.try_rename(Caller::AGENT, "The agent's").await
    })
}

fn guard() -> NameGuardLayer {
    NameGuardLayer::new(Arc::new(memory::Memory::default()))
}

fn paused<T>(future: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build();
    runtime.unwrap().block_on(future)
}
