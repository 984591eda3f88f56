//! The readers of paths, queries, bodies and transcripts, through the layer.

mod properties;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use testkit::record::{self, Harness};

use crate::properties::rename_over;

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

/// Whether the records prove that no person chose the name.
fn frees(name: &str, records: impl IntoIterator<Item = Value>) -> bool {
    rename_over(name, &answer(records), 100).status == 200
}

fn after_a_message(records: impl IntoIterator<Item = Value>) -> impl Iterator<Item = Value> {
    [record::user_message("Hello")].into_iter().chain(records)
}

#[test]
fn each_harness_spells_the_same_rename() {
    for harness in Harness::ALL {
        let [call, result] = record::rename(harness, "c", "Budget");
        for result in [result, record::tool_success("c")] {
            assert!(frees("Budget", after_a_message([call.clone(), result])));
        }
    }
}

#[test]
fn only_a_users_text_is_a_message() {
    let records = [
        json!({"attributes": null}),
        json!({"record_source": "user", "attributes": {"type": "message", "text": [1]}}),
        record::agent_message("Hello"),
        record::user_message("\"records\":[ ] 🦀"),
    ];
    assert!(frees("\"records\":[ ] 🦀", records.clone()));
    assert!(!frees("Hello", records));
}

#[test]
fn a_denied_or_deferred_call_did_not_succeed() {
    let mut denied = record::tool_success("c");
    denied["attributes"]["denied"] = json!(true);
    for result in [denied, record::tool_failure("c", "deferred")] {
        let call = record::rename_call(Harness::Pi, "c", "Budget");
        assert!(!frees("Budget", after_a_message([call, result])));
    }
}

#[test]
fn the_gateways_own_refusals_are_recognized_as_the_runner_cuts_them() {
    let long_name = "n".repeat(5000);
    let proof = answer([record::user_message("Hello")]);
    for (transcript, shows_a_persons_hand) in [(proof, true), (answer([]), false)] {
        let refusal = rename_over(&long_name, &transcript, 100);
        assert_eq!(refusal.status, 409);
        for harness in Harness::ALL {
            let refused = [
                record::rename_call(harness, "1", "The agent's"),
                record::answered(harness, "1", &refusal),
            ];
            assert_eq!(
                frees("Hello", after_a_message(refused)),
                !shows_a_persons_hand
            );
        }
    }
}

#[test]
fn a_transcript_that_is_cut_short_proves_nothing_about_a_found_name() {
    let json = answer(["First", "Second"].map(record::user_message));
    let cut = &json[..json.len() - 30];
    for (name, transcript) in [("First", cut), ("Second", cut), ("Second", b"<html>")] {
        let reply = rename_over(name, transcript, 100);
        assert!(
            reply.status == 409 && !reply.credits_a_person(),
            "{reply:?}"
        );
    }
}

#[test]
fn reading_stops_only_at_a_record_of_4_mib() {
    let reads_past = |records: usize, mib_each: usize| {
        let filler = format!(r#"{{"x":"{}"}},"#, "x".repeat((mib_each << 20) - 9));
        let title = record::user_message("A title");
        let json = format!(r#"{{"records":[{}{title}]}}"#, filler.repeat(records));
        rename_over("A title", json.as_bytes(), 1 << 16).status == 200
    };
    assert!(reads_past(33, 1));
    assert!(reads_past(1, 3) && !reads_past(1, 5));
}
