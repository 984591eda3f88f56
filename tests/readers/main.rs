//! The readers of paths, queries, bodies and transcripts, on their own.

mod properties;

use std::fs;
use std::path::Path;

use nameguard::agenta::envelope::refuse;
use nameguard::agenta::{Transcript, Unreadable};
use nameguard::naming::{Event, Origin, Outcome, Record, Refusal, Source};
use serde_json::{Value, json};
use testkit::record::{self, Harness};

use crate::properties::read_transcript;

/// The fuzzer starts from these files too. Add whatever it finds.
#[test]
fn every_sample_and_each_of_its_prefixes_keeps_the_properties() {
    let readers = [
        ("path", properties::path as fn(&[u8])),
        ("query", properties::query),
        ("body", properties::body),
        ("transcript", properties::transcript),
    ];
    for (reader, property) in readers {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/readers/samples")
            .join(reader);
        for file in fs::read_dir(folder).unwrap() {
            let sample = fs::read(file.unwrap().path()).unwrap();
            (0..=sample.len()).for_each(|end| property(&sample[..end]));
        }
    }
}

fn answer(records: impl IntoIterator<Item = Value>) -> Vec<u8> {
    let records: Vec<_> = records.into_iter().collect();
    serde_json::to_vec_pretty(&json!({"count": records.len(), "records": records})).unwrap()
}

fn events(records: impl IntoIterator<Item = Value>) -> Vec<Event> {
    let (events, end) = read_transcript(&answer(records), 100);
    assert_eq!(end, Ok(()));
    events
}

fn result(outcome: Outcome) -> Event {
    Event::Result {
        call: "c".into(),
        outcome,
    }
}

#[test]
fn each_harness_spells_the_same_rename() {
    for harness in [Harness::Pi, Harness::Claude, Harness::Codex] {
        let rename = Event::Rename {
            call: "c".into(),
            name: "Budget".into(),
        };
        let records = [
            record::rename_call(harness, "c", "Budget"),
            record::tool_success("c"),
        ];
        assert_eq!(events(records), [rename, result(Outcome::Succeeded)]);
    }
}

#[test]
fn only_a_users_text_is_a_message() {
    let odd = [
        json!({"attributes": null}),
        json!({"record_source": "user", "attributes": {"type": "message", "text": [1]}}),
    ];
    let spoken = [
        record::agent_message("Hello"),
        record::user_message("\"records\":[ ] 🦀"),
    ];
    assert_eq!(
        events(odd.into_iter().chain(spoken)),
        [Event::Message("\"records\":[ ] 🦀".into())]
    );
}

#[test]
fn a_denied_or_deferred_call_did_not_succeed() {
    let denied =
        json!({"attributes": {"type": "tool_result", "id": "c", "isError": false, "denied": true}});
    assert_eq!(
        events([denied, record::tool_failure("c", "deferred")]),
        [result(Outcome::Failed), result(Outcome::Failed)]
    );
}

#[test]
fn the_gateways_own_refusals_are_recognized_as_the_runner_cuts_them() {
    for (source, outcome) in [
        (Source::Person, Outcome::Refused),
        (Source::Unproven(Origin::Found), Outcome::RefusedUnproven),
    ] {
        for refusal in [Refusal::IsManual, Refusal::Changed, Refusal::ClearIsManual] {
            let long_name = Record {
                name: "n".repeat(5000),
                source,
                ..Record::default()
            };
            let body = refuse(refusal, &long_name, true).into_body();
            let output = std::str::from_utf8(&body[..2000]).unwrap();
            assert_eq!(
                events([record::tool_failure("c", output)]),
                [result(outcome)]
            );
        }
    }
}

#[test]
fn a_transcript_that_is_cut_short_is_unreadable_but_tells_of_its_start() {
    let json = answer([
        record::user_message("First"),
        record::user_message("Second"),
    ]);
    let read = read_transcript(&json[..json.len() - 30], 100);
    assert_eq!(
        read,
        (vec![Event::Message("First".into())], Err(Unreadable))
    );
    assert_eq!(read_transcript(b"<html>", 100), (vec![], Err(Unreadable)));
}

#[test]
fn reading_stops_at_32_mib_or_at_a_record_of_4_mib() {
    let megabytes_taken = |start: &str, megabyte: String| {
        let mut transcript = Transcript::default();
        transcript.feed(start.as_bytes(), drop).unwrap();
        (0..40)
            .take_while(|_| transcript.feed(megabyte.as_bytes(), drop).is_ok())
            .count()
    };
    assert_eq!(
        megabytes_taken(
            r#"{"records":["#,
            format!(r#"{{"x":"{}"}},"#, "x".repeat((1 << 20) - 9))
        ),
        31
    );
    assert_eq!(
        megabytes_taken(r#"{"records":[{"x":""#, "x".repeat(1 << 20)),
        3
    );
}
