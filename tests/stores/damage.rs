//! An embedded store whose file was damaged from outside.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use futures_util::TryStreamExt;
use futures_util::future::join_all;
use nameguard::store::{Embedded, Error, Store};

use crate::support::*;

const PAGE: usize = 4096;
const SESSIONS: usize = 60;

fn journal(n: usize) -> String {
    format!("{n:03}").repeat(300)
}

async fn filled(directory: &Path) -> Embedded {
    let store = Embedded::open(directory).unwrap();
    join_all((0..SESSIONS).map(async |n| put(&store, &n.to_string(), &journal(n)).await)).await;
    store
}

#[track_caller]
fn assert_names_the_way_back(error: &Error) {
    let text = error.to_string();
    assert!(
        text.contains("sessions.redb is damaged") && text.contains("nameguard load"),
        "{text}"
    );
}

#[tokio::test]
async fn any_zeroed_page_stops_the_start_or_held_nothing() {
    let original = tempfile::tempdir().unwrap();
    let _store = filled(original.path()).await;
    let whole = fs::read(original.path().join("sessions.redb")).unwrap();
    let pages = whole.chunks(PAGE).enumerate();
    let mut refused = 0;
    for (page, _) in pages.filter(|(_, bytes)| bytes.iter().any(|&byte| byte != 0)) {
        let directory = tempfile::tempdir().unwrap();
        let mut bytes = whole.clone();
        bytes[page * PAGE..][..PAGE].fill(0);
        fs::write(directory.path().join("sessions.redb"), bytes).unwrap();
        match Embedded::open(directory.path()) {
            Ok(store) => {
                put(&store, "new", "x").await;
                let kept = scan(&store).await;
                let is_whole = (0..SESSIONS).all(|n| kept[&n.to_string()] == journal(n));
                assert!(is_whole, "page {page}");
            }
            Err(error) => {
                assert_names_the_way_back(&error);
                refused += 1;
            }
        }
    }
    assert!(refused >= SESSIONS * journal(0).len() / PAGE, "{refused}");
}

#[tokio::test]
async fn a_store_that_meets_damage_says_so_from_then_on_and_writes_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let _gateway = filled(directory.path()).await;
    // It has not read the page yet, so it has no copy.
    let store = Embedded::attach(directory.path()).unwrap();
    let path = directory.path().join("sessions.redb");
    let file = File::options().write(true).open(&path).unwrap();
    for (page, bytes) in fs::read(&path).unwrap().chunks(PAGE).enumerate() {
        if bytes.windows(9).any(|bytes| bytes == b"007007007") {
            file.write_all_at(&[0; PAGE], (page * PAGE) as u64).unwrap();
        }
    }
    assert!(store.damage().is_none());

    assert_names_the_way_back(&store.replace("7", change("007", "x")).await.unwrap_err());
    let before = fs::read(&path).unwrap();
    for error in [
        store.damage().unwrap(),
        store.load("50").await.unwrap_err(),
        store.replace("new", change("", "x")).await.unwrap_err(),
        store.scan().try_collect::<Vec<_>>().await.unwrap_err(),
    ] {
        assert_names_the_way_back(&error);
    }
    assert!(fs::read(&path).unwrap() == before);
}

#[tokio::test]
async fn a_file_that_was_cut_short_is_not_taken_for_a_new_store() {
    let original = tempfile::tempdir().unwrap();
    let _store = filled(original.path()).await;
    let whole = fs::read(original.path().join("sessions.redb")).unwrap();
    for length in [0, 5, PAGE, 5 * PAGE] {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("sessions.redb");
        fs::write(&path, &whole[..length]).unwrap();
        for open in [Embedded::open, Embedded::attach] {
            assert_names_the_way_back(&open(directory.path()).unwrap_err());
        }
        assert_eq!(fs::metadata(&path).unwrap().len(), length as u64);
    }
}

#[tokio::test]
async fn a_crash_while_the_store_is_created_does_not_stop_the_next_start() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("sessions.redb.new"), "half").unwrap();
    put(&Embedded::open(directory.path()).unwrap(), "s", "x").await;
}
