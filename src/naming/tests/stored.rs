use std::time::Duration;

use super::{BROWSER, START, Story};
use crate::naming::Writer::{Agent, AutoTitle, Found, Person, PutBack};
use crate::naming::{Answer, Entry, FormatError, Journal, Proof, Session, Timestamp};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Later releases must read these very bytes. Every variant of every stored enum is in them.
#[test]
fn format_2_is_read_whole_and_written_back_the_same() {
    let writers = [Person, Agent, AutoTitle, BROWSER, Found, PutBack];
    let proofs = {
        use Proof::*;
        [
            Title, CutTitle, Renamed, Overwrote, Disputed, Asked, Typed, Stamped,
        ]
    };
    let answers = {
        use Answer::*;
        [
            Awaited(Timestamp(9)),
            Missing,
            Seen(Timestamp(9)),
            Landed(Timestamp(9)),
            Rejected,
        ]
    };
    let answer_bytes: [&[u8]; 5] = [&[0, 9], &[1], &[2, 9], &[3, 9], &[4]];
    let mut stored = b"2tag-tag-\x01\x01p\x01r\x00\x07\x08".to_vec();
    let mut journal = Journal::default();
    (journal.project, journal.row, journal.revision) = ("p".into(), "r".into(), 7);
    for (n, proof) in (0..).zip(proofs) {
        let (writer, answer) = (usize::from(n % 6), usize::from(n % 5));
        let mut entry = Entry::new(writers[writer], "N");
        (entry.id, entry.proof, entry.replaces) = (n.into(), Some(proof), Some(5));
        (entry.stamps, entry.began, entry.answer) = (true, Timestamp(6), answers[answer]);
        entry.user = Some(uuid::Uuid::from_bytes([n; 16]));
        journal.entries.push(entry);
        stored.extend([n, 1, b'N', 0, n % 6]);
        stored.extend((writers[writer] == BROWSER).then_some(0));
        stored.extend(
            [
                &[1, n, 1, 5, 0, 1, 6],
                answer_bytes[answer],
                &[1, 16],
                &[n; 16],
            ]
            .concat(),
        );
    }
    stored.extend([0, 0, 0, 0]);

    let session = Session::decode(&stored, Timestamp(10)).unwrap();
    assert_eq!(session.journals, [journal]);
    assert!(!Session::differ(
        &stored,
        &session.encode(None, Timestamp(10)).0
    ));
}

#[test]
fn another_version_is_told_from_damage() {
    let decode = |bytes| Session::decode(bytes, START);
    assert!(matches!(decode(b"3{}"), Err(FormatError::Version('3'))));
    for damaged in [
        &b"2"[..],
        b"2tag-tag-\x05",
        b"1L",
        b"1D\0\0\0\x001{",
        b"hello",
    ] {
        assert!(
            matches!(decode(damaged), Err(FormatError::Damaged)),
            "{damaged:?}"
        );
    }
}

#[test]
fn a_protected_name_is_kept_for_good_and_any_other_for_thirty_idle_days() {
    for (writer, life) in [(Person, None), (BROWSER, None), (Agent, Some(30 * DAY))] {
        let mut story = Story::new();
        story.write(writer, "Name");
        let encode = |now| Session::default().encode(Some(&story.journal), now);
        assert_eq!(encode(story.now).1, life);
        assert_eq!(encode(story.now + 31 * DAY).0.is_empty(), life.is_some());
    }
}
