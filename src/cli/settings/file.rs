//! Reads the settings file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use toml::{Spanned, Value};

use super::supplied::Supplied;
use crate::cli::terminal::Escaped;

const MAX_BYTES: u64 = 1 << 20;

pub(super) fn read(path: &Path) -> anyhow::Result<Vec<Supplied>> {
    let file = path.display().to_string();
    ensure!(
        !file.contains("://"),
        "the settings file must be a path, not a URL"
    );
    let text = text(path).with_context(|| format!("cannot read {file}"))?;
    let line_starts: Vec<usize> = text
        .match_indices('\n')
        .map(|(offset, _)| offset + 1)
        .collect();
    let line = |offset: usize| line_starts.partition_point(|&start| start <= offset) + 1;

    // The error's own display quotes the line, which may hold a password.
    let table: BTreeMap<Spanned<String>, Value> = toml::from_str(&text).map_err(|error| {
        let number = line(error.span().unwrap_or_default().start);
        let hint = text.lines().nth(number - 1).and_then(left_by_paste);
        anyhow!("{file}, line {number}: {}", hint.unwrap_or(error.message()))
    })?;

    let mut supplied = Vec::new();
    for (key, value) in table {
        let number = line(key.span().start);
        let origin = format!("`{}` ({file}, line {number})", Escaped(key.get_ref()));
        let key = key.get_ref().to_ascii_lowercase().replace('-', "_");
        let value = match value {
            Value::String(text) => text.trim().to_owned(),
            Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => value.to_string(),
            Value::Table(_) => bail!("{origin}: the file has no sections; put each key at the top"),
            Value::Array(_) | Value::Datetime(_) => {
                bail!("{origin}: expected a string or a number")
            }
        };
        ensure!(
            key != "config",
            "{origin}: a settings file cannot name another"
        );
        ensure!(
            !value.contains(char::REPLACEMENT_CHARACTER),
            "{origin}: save the file as UTF-8"
        );
        if !value.is_empty() {
            supplied.push(Supplied { key, value, origin });
        }
    }
    Ok(supplied)
}

fn text(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "it is over 1 MiB, too large for a settings file"
    );
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Names what a paste from a web page or a word processor left in a line.
fn left_by_paste(line: &str) -> Option<&'static str> {
    if line.trim_start().starts_with("```") {
        return Some("it is the fence of a Markdown code block; remove it");
    }
    let before_comment = line.split('#').next()?;
    before_comment
        .chars()
        .find_map(|character| match character {
            '\u{2018}'..='\u{201f}' => Some("it has curly quotes; use straight ones"),
            _ if character.is_whitespace() && !character.is_ascii() => {
                Some("it has a no-break or other special space; use a plain one")
            }
            _ => None,
        })
}
