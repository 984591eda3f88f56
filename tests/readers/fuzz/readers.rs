//! Fuzzes the reader that `READER` names: `path`, `query`, `body` or `transcript`.

#![no_main]

#[path = "../properties.rs"]
mod properties;

use std::sync::LazyLock;

static PROPERTY: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("READER").as_deref() {
    Ok("path") => properties::path,
    Ok("query") => properties::query,
    Ok("body") => properties::body,
    Ok("transcript") => properties::transcript,
    _ => panic!("set READER to path, query, body or transcript"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| PROPERTY(bytes));
