//! Reading a dump, as it was saved.
//!
//! A dump that was saved from a terminal has the command's messages in it. They are passed over,
//! which is safe because the last line says how many sessions there must be.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;

use super::line::Line;
use crate::cli::progress::Progress;

/// Far above any session, whose names are bounded.
const LINE_LIMIT: u64 = 64 << 20;
const GZIP: [u8; 2] = [0x1f, 0x8b];

/// Yields each session's id and bytes, and tells `progress` of each line that is damaged.
/// Dumps may follow one another.
pub(super) struct Reader<'a, R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    progress: &'a Progress,
    lines: u64,
    /// The sessions, whole or damaged, since the start or the last count.
    uncounted: u64,
    has_met_count: bool,
}

impl<'a, R: Read> Reader<'a, R> {
    pub(super) fn new(input: R, progress: &'a Progress) -> anyhow::Result<Self> {
        let mut input = BufReader::new(DecodeReaderBytes::new(input));
        let start = input.fill_buf().context("cannot read stdin")?;
        ensure!(
            !start.is_empty(),
            "nothing came on stdin; give it a dump, as in `nameguard load < names.jsonl`, \
             and give `docker exec` or `kubectl exec` the flag -i"
        );
        ensure!(
            !start.starts_with(&GZIP),
            "the dump is compressed; pass it through gunzip"
        );
        Ok(Self {
            input,
            progress,
            lines: 0,
            uncounted: 0,
            has_met_count: false,
        })
    }

    /// The next session, or `None` at the end of the input.
    pub(super) fn next(&mut self) -> anyhow::Result<Option<(String, Vec<u8>)>> {
        while let Some(line) = self.read_line().context("cannot read stdin")? {
            match self.parse(&line) {
                Ok(None) => {}
                Ok(session) => return Ok(session),
                Err(why) => (self.progress).leave_out(format_args!("line {}: {why}", self.lines)),
            }
        }
        match (self.uncounted, self.has_met_count) {
            (0, true) => Ok(None),
            (0, false) => bail!("what came on stdin is not from `nameguard dump`"),
            _ => bail!("the last line is missing: the dump was cut short, or failed"),
        }
    }

    /// Keeps only the start of a line that is too long.
    fn read_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        let mut start = (&mut self.input).take(LINE_LIMIT);
        if start.read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        if !line.ends_with(b"\n") {
            self.input.skip_until(b'\n')?;
        }
        self.lines += 1;
        Ok(Some(line))
    }

    fn parse(&mut self, line: &[u8]) -> anyhow::Result<Option<(String, Vec<u8>)>> {
        // Each of several joined dumps may start with a byte order mark.
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if !text.trim_ascii_start().starts_with(b"{") {
            return Ok(None);
        }
        let dumped = match serde_json::from_slice(text) {
            Ok(Line::End { sessions }) => return self.compare_count(sessions).map(|()| None),
            Ok(Line::Session(dumped)) => Ok(dumped),
            Err(_) if line.len() as u64 == LINE_LIMIT => Err("it is longer than 64 MiB"),
            Err(_) => Err("it is cut short or damaged, or is not from `nameguard dump`"),
        };
        self.uncounted += 1;
        let dumped = dumped.map_err(anyhow::Error::msg)?;
        let bytes = dumped.bytes()?;
        Ok(Some((dumped.session_id, bytes)))
    }

    fn compare_count(&mut self, sessions: u64) -> anyhow::Result<()> {
        self.has_met_count = true;
        let read = std::mem::take(&mut self.uncounted);
        ensure!(
            read == sessions,
            "it counts {sessions} sessions, and {read} came before it"
        );
        Ok(())
    }
}
