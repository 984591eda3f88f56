use std::time::Duration;

use super::{BROWSER, START, Story};
use crate::naming::Writer::{Agent, AutoTitle, Found, Person, PutBack};
use crate::naming::candidates::LastRead;
use crate::naming::name::Digest;
use crate::naming::{Entry, FormatError, Journal, Proof, Session, Status, Timestamp};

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
    let statuses: [(Status, &[u8]); 5] = [
        (Status::InFlight(Timestamp(31)), &[0, 31]),
        (Status::Unanswered, &[1]),
        (Status::Seen(Timestamp(32)), &[2, 32]),
        (Status::Rejected, &[4]),
        (Status::Landed(Timestamp(33)), &[3, 33]),
    ];
    let mut journal = Journal {
        project: "p".into(),
        row: "r".into(),
        row_since: Timestamp(11),
        revision: 7,
        entries: Vec::new(),
        last_read: LastRead {
            began: Timestamp(12),
            showed: Some(Digest([13; 16])),
        },
        trimmed_until: Timestamp(14),
        audited: Timestamp(15),
        forgotten_at: Timestamp(16),
    };
    let mut stored = b"2tag-tag-\x01\x01p\x01r\x0b\x07\x09".to_vec();
    for (n, proof) in (0..).zip(proofs) {
        let (writer, (status, status_bytes)) =
            (writers[usize::from(n % 6)], statuses[usize::from(n % 5)]);
        let mut entry = Entry::new(writer, "N");
        (entry.id, entry.proof, entry.replaces) = (n.into(), Some(proof), Some(5));
        (entry.stamps, entry.began, entry.status) = (true, Timestamp((20 + n).into()), status);
        entry.user = Some(uuid::Uuid::from_bytes([n; 16]));
        journal.entries.push(entry);
        stored.extend([n, 1, b'N', 0, n % 6]);
        stored.extend((writer == BROWSER).then_some(0));
        stored.extend(
            [
                &[1, n, 1, 5, 0, 1, 20 + n],
                status_bytes,
                &[1, 16],
                &[n; 16],
            ]
            .concat(),
        );
    }
    journal.entries.push(Entry {
        id: 8,
        digest: Some(Digest([17; 16])),
        observed: true,
        began: Timestamp(28),
        status: Status::ExplainedBy(3),
        ..Entry::new(Found, "")
    });
    stored.extend([&[8, 0, 1][..], &[17; 16], &[4, 0, 1, 3, 1, 0, 28, 4, 0]].concat());
    stored.extend([&[12, 1][..], &[13; 16], &[14, 15, 16]].concat());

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

/// Format 1's bytes for one record. Its sources are a person, automatic, and a legacy browser.
fn format_1(name: &str, source: &[u8], person_at: u8) -> Journal {
    let head = b"1D\0\0\0\x001\x01\x07project\x03row";
    let rest = [1, person_at, person_at + 1, 0, 0];
    let bytes = [
        head,
        &[name.len() as u8][..],
        name.as_bytes(),
        source,
        &rest,
    ]
    .concat();
    Session::decode(&bytes, START).unwrap().take("project")
}

#[test]
fn a_record_that_the_older_release_has_replaced_meanwhile_leaves_no_mark() {
    for (source, person_at, is_protected) in [(0, 20, true), (0, 10, true), (1, 10, false)] {
        let mut stale = format_1("Hello", &[2, 0], 10);
        let mut stored = format_1("Newer", &[source], person_at);
        stored.merge(&stale, START);
        stale.prove(stale.entries[0].id, Proof::Title);
        stored.merge(&stale, START);
        let rightful = stored.rightful();
        assert_eq!(
            (rightful.name(), rightful.is_protected()),
            ("Newer", is_protected)
        );
    }
}

#[test]
fn a_verdict_on_a_record_that_is_unchanged_is_kept() {
    let mut stored = format_1("Hello", &[2, 0], 10);
    let mut judged = format_1("Hello", &[2, 0], 10);
    judged.prove(judged.entries[0].id, Proof::Title);
    stored.merge(&judged, START);
    assert!(!stored.rightful().is_protected());
}
