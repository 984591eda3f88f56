//! What must hold for any bytes. The fuzzer and the tests beside it both call these.

use bytes::Bytes;
use http::{Request, Uri};
use nameguard::LegacyAgent;
use nameguard::agenta::{Rename, Transcript, Unreadable, is_header_write};
use nameguard::naming::{Event, trim};
use testkit::Caller;
use testkit::standin::{Route, StandIn};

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

/// Holds the gateway's reading of a request against the stand-in's, which shares no code with it.
fn nothing_is_written_unjudged(path: &[u8], query: &[u8], body: &[u8]) {
    let Ok(uri) = Uri::try_from([path, b"?", query].concat()) else {
        return;
    };
    let (mut head, _) = Caller::PYTHON.rename("", "").into_parts();
    head.uri = uri;
    let body = Bytes::copy_from_slice(body);

    let as_it_came = written_by(Request::from_parts(head.clone(), body.clone()));
    if !is_header_write(&head.method, head.uri.path()) {
        return assert_eq!(as_it_came, None, "a rename would pass the gateway by");
    }
    match Rename::parse(&mut head, &body, LegacyAgent::default()) {
        Err(_refused) => {}
        Ok(None) => assert_eq!(
            as_it_came, None,
            "a rename would be taken for a write with no name"
        ),
        Ok(Some((caller, rename))) => {
            let judged = (caller.session().to_owned(), rename.name().to_owned());
            let forwarded = written_by(rename.judged(&caller, rename.author));
            assert_eq!(
                forwarded.is_some(),
                as_it_came.is_some(),
                "the API would turn down only one of the two"
            );
            assert!(
                [forwarded, as_it_came]
                    .into_iter()
                    .flatten()
                    .all(|written| written == judged)
            );
            for own_call in [caller.read(), caller.touch(), caller.transcript()] {
                assert_eq!(written_by(own_call), None);
            }
        }
    }
}

/// The session and the trimmed name that an empty API would write.
fn written_by(request: Request<Bytes>) -> Option<(String, String)> {
    let api = StandIn::legacy();
    api.respond(request);
    let session = api
        .calls()
        .pop()
        .filter(|call| call.route == Route::Write)?
        .session()?;
    let name = api.name(&session)?;
    Some((session, trim(&name).to_owned()))
}

/// However the network cuts a transcript up, it reads the same.
pub(crate) fn transcript(json: &[u8]) {
    let whole = read_transcript(json, json.len().max(1));
    for size in [1, 7] {
        assert_eq!(read_transcript(json, size), whole);
    }
}

pub(crate) fn read_transcript(
    json: &[u8],
    chunk_size: usize,
) -> (Vec<Event>, Result<(), Unreadable>) {
    let (mut transcript, mut events) = (Transcript::default(), Vec::new());
    let fed = json
        .chunks(chunk_size)
        .try_for_each(|chunk| transcript.feed(chunk, |event| events.push(event)));
    let end = fed.and_then(|()| transcript.finish(|event| events.push(event)));
    (events, end)
}
