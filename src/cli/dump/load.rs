//! Merging a dump into the store.

use std::io::{self, BufRead, IsTerminal, Read};

use anyhow::{Context, bail, ensure};
use futures_util::future::join_all;

use super::line::Line;
use crate::cli::place::Place;
use crate::cli::progress::Progress;
use crate::cli::sessions::Sessions;
use crate::cli::settings::StoreSettings;
use crate::naming::{Session, Timestamp};
use crate::store::Embedded;

/// Far above any session, whose names are bounded.
const LINE_LIMIT: u64 = 64 << 20;
/// Sessions that are merged at once share round trips and syncs.
const BATCH: usize = 128;

pub(in crate::cli) async fn load(settings: StoreSettings) -> anyhow::Result<()> {
    let place = settings.store.place();
    ensure!(
        !io::stdin().is_terminal(),
        "give it a dump on stdin, as in `nameguard load < names.jsonl`"
    );
    let mut dump = Reader::new(io::stdin().lock());
    // What is no dump must not leave an empty store, which other commands would take for the real one.
    let mut next = Ok(dump.next()?);
    // A new store can be filled before its gateway starts.
    let store = match place {
        Place::Embedded(folder) if !Embedded::exists(folder) => place.open()?,
        _ => place.attach()?,
    };
    let (sessions, progress) = (Sessions { place, store }, Progress::new());
    sessions.load("").await?;
    while matches!(next, Ok(Some(_))) {
        let mut batch = Vec::new();
        while batch.len() < BATCH
            && let Ok(Some(session)) = next
        {
            batch.push(session);
            next = dump.next();
        }
        let merges = batch
            .iter()
            .map(|(id, dumped)| merge(&sessions, id, dumped));
        let gaps = join_all(merges)
            .await
            .into_iter()
            .map(|it| progress.cover(it));
        // The store is down, rather than one session damaged.
        if gaps.filter(Option::is_none).count() == BATCH {
            break;
        }
    }
    progress.tell(format_args!(
        "sessions loaded into {place}: {}",
        progress.sessions()
    ));
    next?;
    progress.finish("load")
}

/// The store's entries stay, and no revision goes back.
async fn merge(sessions: &Sessions<'_>, id: &str, dumped: &[u8]) -> anyhow::Result<()> {
    let merged = sessions.update(id, |session, now| {
        let (mut session, dumped) = (session?, Session::decode(dumped, now)?);
        let mut is_changed = false;
        for copy in dumped.journals.iter().filter(|it| !it.entries.is_empty()) {
            let stored = session.take(&copy.project);
            let mut journal = stored.clone();
            // Unlike a gateway's copy, a dump is meant to bring back what was erased.
            journal.forgotten_at = Timestamp::default();
            journal.merge(copy, now);
            journal.revision = journal.revision.max(copy.revision);
            is_changed |= journal != stored;
            session.journals.push(journal);
        }
        Ok((is_changed.then_some(session), ()))
    });
    merged.await.with_context(|| format!("session {id}"))
}

struct Reader<R> {
    input: R,
    line: u64,
    /// The sessions since the start or the last end, and whether an end came after them.
    sessions: u64,
    has_ended: bool,
}

impl<R: BufRead> Reader<R> {
    fn new(input: R) -> Self {
        Self {
            input,
            line: 0,
            sessions: 0,
            has_ended: false,
        }
    }

    /// The next session's id and bytes. Dumps may follow one another.
    fn next(&mut self) -> anyhow::Result<Option<(String, Vec<u8>)>> {
        self.read().with_context(|| format!("line {}", self.line))
    }

    fn read(&mut self) -> anyhow::Result<Option<(String, Vec<u8>)>> {
        loop {
            self.line += 1;
            let mut text = Vec::new();
            let length = (&mut self.input)
                .take(LINE_LIMIT)
                .read_until(b'\n', &mut text)?;
            let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
            match text.trim_ascii() {
                _ if length == 0 && self.has_ended => return Ok(None),
                _ if length == 0 => {
                    bail!("the last line is missing: the dump was cut short, or failed")
                }
                _ if length as u64 == LINE_LIMIT => bail!("it is longer than 64 MiB"),
                [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
                    bail!("it is in UTF-16; save the dump as UTF-8")
                }
                [0x1f, 0x8b, ..] => bail!("it is compressed; pass it through gunzip"),
                [] => continue,
                _ => {}
            }
            let line = serde_json::from_slice(text).ok();
            match line.context("it is cut short or damaged, or is not from `nameguard dump`")? {
                Line::Session(dumped) => {
                    (self.sessions, self.has_ended) = (self.sessions + 1, false);
                    let bytes = dumped.bytes()?;
                    return Ok(Some((dumped.session_id, bytes)));
                }
                Line::End { sessions } => {
                    let read = std::mem::take(&mut self.sessions);
                    ensure!(
                        read == sessions,
                        "it counts {sessions} sessions, and {read} came before it"
                    );
                    self.has_ended = true;
                }
            }
        }
    }
}
