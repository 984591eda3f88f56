//! The embedded store: its files, and the processes that share them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use futures_util::future::join_all;
use nameguard::store::Embedded;
use redb::{ConcurrencyMode, Database, ReadableDatabase, ReadableTableMetadata, TableDefinition};
use testkit::patiently;

use crate::support::*;

fn raw(directory: &Path) -> Database {
    let mut builder = Database::builder();
    builder.set_concurrency_mode(ConcurrencyMode::MultiWriter);
    builder.open(directory.join("sessions.redb")).unwrap()
}

fn rows(database: &Database) -> u64 {
    let sessions = TableDefinition::<(), ()>::new("sessions");
    database
        .begin_read()
        .unwrap()
        .open_untyped_table(sessions)
        .unwrap()
        .len()
        .unwrap()
}

/// A copy of a file that is still open is what `kill -9` would leave.
#[tokio::test]
async fn a_crash_keeps_what_was_acknowledged() {
    let (directory, crashed) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let store = Embedded::open(directory.path()).unwrap();
    put(&store, "s", "kept").await;
    fs::copy(
        directory.path().join("sessions.redb"),
        crashed.path().join("sessions.redb"),
    )
    .unwrap();

    let store = Embedded::open(crashed.path()).unwrap();
    assert_eq!(load(&store, "s").await, "kept");
}

#[test]
fn a_second_gateway_is_told_of_the_first() {
    let directory = tempfile::tempdir().unwrap();
    let _first = Embedded::open(directory.path()).unwrap();
    let error = Embedded::open(directory.path()).unwrap_err().to_string();
    assert!(error.contains("another gateway is running"), "{error}");
}

#[tokio::test]
async fn a_visitor_and_the_gateway_see_each_others_writes_at_once() {
    let directory = tempfile::tempdir().unwrap();
    let gateway = Embedded::open(directory.path()).unwrap();
    let visitor = Embedded::attach(directory.path()).unwrap();
    for round in 0..10 {
        for (writer, reader, who) in [(&gateway, &visitor, 'g'), (&visitor, &gateway, 'v')] {
            let bytes = format!("{round}{who}");
            put(writer, "s", &bytes).await;
            assert_eq!(load(reader, "s").await, bytes);
            assert_eq!(replace(reader, "s", change("", "x")).await.unwrap(), bytes);
        }
    }
}

#[tokio::test]
async fn a_visitor_does_not_keep_a_gateway_from_starting() {
    let directory = tempfile::tempdir().unwrap();
    put(&Embedded::open(directory.path()).unwrap(), "s", "old").await;
    let visitor = Embedded::attach(directory.path()).unwrap();
    // A child that another test is spawning holds a copy of the old lock for a moment.
    let mut gateway = None;
    eventually("a gateway to start", async || {
        gateway = Embedded::open(directory.path()).ok();
        gateway.is_some()
    })
    .await;
    put(&gateway.unwrap(), "s", "new").await;
    assert_eq!(load(&visitor, "s").await, "new");
}

#[tokio::test]
async fn reading_does_not_need_the_write_lock() {
    let directory = tempfile::tempdir().unwrap();
    let gateway = Embedded::open(directory.path()).unwrap();
    put(&gateway, "s", "kept").await;
    let visitor = Embedded::attach(directory.path()).unwrap();
    let _writing = raw(directory.path()).begin_write().unwrap();
    assert_eq!(patiently("a scan", scan(&visitor)).await["s"], "kept");
    assert_eq!(patiently("a load", load(&visitor, "s")).await, "kept");
}

#[test]
fn a_visitor_creates_nothing() {
    let directory = tempfile::tempdir().unwrap();
    for path in [directory.path().to_owned(), directory.path().join("absent")] {
        let error = Embedded::attach(&path).unwrap_err().to_string();
        assert!(error.contains("there is no store in"), "{error}");
    }
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
}

#[test]
fn only_the_owner_may_read_the_files() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("new/data");
    let _store = Embedded::open(&directory).unwrap();
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&directory), 0o700);
    let files: Vec<_> = fs::read_dir(&directory)
        .unwrap()
        .map(|file| mode(&file.unwrap().path()))
        .collect();
    assert_eq!(files, [0o600; 2]);
}

#[test]
fn a_file_that_is_not_a_store_is_named_and_left_untouched() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("sessions.redb");
    fs::write(&file, "not a database").unwrap();
    for path in [directory.path(), &file] {
        let error = Embedded::open(path).unwrap_err().to_string();
        assert!(error.contains("sessions.redb"), "{error}");
    }
    assert_eq!(fs::read(&file).unwrap(), b"not a database");
}

#[test]
fn a_newer_format_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::create(directory.path().join("sessions.redb")).unwrap();
    let transaction = database.begin_write().unwrap();
    transaction
        .open_table(TableDefinition::<&str, u32>::new("meta"))
        .unwrap()
        .insert("format", 2)
        .unwrap();
    transaction.commit().unwrap();
    database.close().unwrap();
    for open in [Embedded::open, Embedded::attach] {
        let error = open(directory.path()).unwrap_err().to_string();
        assert!(error.contains("format 2"), "{error}");
    }
}

#[tokio::test]
async fn expired_sessions_are_swept_from_the_file() {
    let (directory, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let store = Embedded::open(directory.path()).unwrap();
    put(&store, "kept", "x").await;
    join_all(
        (0..2500).map(async |n| put_for(&store, &format!("s{n}"), "x", Some(Duration::ZERO)).await),
    )
    .await;
    fs::copy(
        directory.path().join("sessions.redb"),
        copy.path().join("sessions.redb"),
    )
    .unwrap();

    let database = raw(copy.path());
    assert_eq!(rows(&database), 2501);
    let _store = Embedded::open(copy.path()).unwrap();
    eventually("the sweep", async || rows(&database) == 1).await;
}

#[tokio::test]
async fn a_call_that_changes_nothing_writes_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let store = Embedded::open(directory.path()).unwrap();
    put(&store, "s", "kept").await;
    let file = || fs::read(directory.path().join("sessions.redb")).unwrap();
    let before = file();
    assert_eq!(load(&store, "s").await, "kept");
    assert!(replace(&store, "s", change("other", "x")).await.is_some());
    assert!(replace(&store, "absent", change("", "")).await.is_none());
    assert_eq!(scan(&store).await.len(), 1);
    assert!(file() == before);
}
