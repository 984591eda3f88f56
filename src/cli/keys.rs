//! The settings of the commands that call the API with an operator's keys.

use std::io::Read;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, bail, ensure};
use clap::{Args, ValueHint};

use super::pasted::unquoted;
use super::sessions::Sessions;
use super::settings::{StoreSettings, UpstreamChoice};
use crate::agenta::ApiKey;
use crate::guard::Operator;
use crate::proxy::Proxy;

const VARIABLE: &str = "AGENTA_API_KEY";

#[derive(Args)]
pub(super) struct ApiSettings {
    #[command(flatten)]
    upstream: UpstreamChoice,

    /// A file of API keys, one a line, for several projects, or - for stdin [default: the key in AGENTA_API_KEY]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    api_keys: Option<PathBuf>,

    #[command(flatten)]
    store: StoreSettings,
}

/// A key, and what messages call it.
pub(super) struct Key {
    pub(super) secret: ApiKey,
    pub(super) label: String,
}

impl ApiSettings {
    /// The operator makes at most `rate` calls a second.
    pub(super) fn connect(
        &self,
        rate: Option<NonZeroU32>,
    ) -> anyhow::Result<(Sessions<'_>, Operator)> {
        let upstream = self.upstream.required()?.clone();
        let sessions = Sessions::attach(self.store.store.place())?;
        let operator = Operator::new(sessions.store.clone(), Proxy::new(upstream)?, rate);
        Ok((sessions, operator))
    }

    pub(super) fn keys(&self) -> anyhow::Result<Vec<Key>> {
        match (&self.api_keys, env::var(VARIABLE)) {
            (Some(file), _) => read(file),
            (None, Ok(text)) if !text.trim().is_empty() => {
                Ok(vec![parse(&text, format!("the key in {VARIABLE}"))?])
            }
            (None, _) => bail!(
                "no API key is given; set {VARIABLE}, or name a file with one a line in --api-keys"
            ),
        }
    }
}

fn read(file: &Path) -> anyhow::Result<Vec<Key>> {
    let (bytes, source) = if file == "-" {
        let mut bytes = Vec::new();
        let read = io::stdin().read_to_end(&mut bytes);
        (read.map(|_| bytes), "stdin".to_owned())
    } else {
        (fs::read(file), file.display().to_string())
    };
    // The message leaves out what was given, which may be a key typed in place of the file.
    let bytes = bytes.context("cannot read the file in --api-keys")?;
    // This follows a byte order mark, as Windows writes one.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let lines = text
        .lines()
        .flat_map(|line| line.split('\r'))
        .map(|line| line.split('#').next().unwrap_or_default());
    let lines = (1..).zip(lines).filter(|(_, line)| !line.trim().is_empty());
    let label = |number| format!("the key on line {number} of {source}");
    let keys = lines.map(|(number, line)| parse(line, label(number)));
    let keys: Vec<_> = keys.collect::<Result<_, _>>()?;
    ensure!(!keys.is_empty(), "{source} has no API key");
    Ok(keys)
}

fn parse(text: &str, label: String) -> anyhow::Result<Key> {
    // A line of an env file or of a shell script. No key has an equals sign.
    let value = match unquoted(text).split_once('=') {
        None => text,
        Some((name, value)) if name.trim_start_matches("export ").trim() == VARIABLE => value,
        // Its value may be some other secret, which must not be sent to the API.
        Some(_) => bail!("{label} sets a variable other than {VARIABLE}"),
    };
    let secret = ApiKey::parse(unquoted(value));
    let secret = secret.with_context(|| format!("{label} has a character that no key has"))?;
    Ok(Key { secret, label })
}
