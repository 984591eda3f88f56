//! Reads the `NAMEGUARD_*` variables.

use std::env;

use anyhow::bail;

use super::supplied::Supplied;
use crate::cli::pasted::unquoted;

pub(super) fn read() -> anyhow::Result<Vec<Supplied>> {
    let mut supplied = Vec::new();
    for (name, value) in env::vars_os() {
        let name = name.to_string_lossy();
        let Some(key) = name.strip_prefix("NAMEGUARD_") else {
            continue;
        };
        let Some(value) = value.to_str().map(unquoted) else {
            bail!("{name} is not UTF-8");
        };
        // Compose passes an empty string for a variable that nobody set.
        if value.is_empty() || key.starts_with("TEST_") || is_service_link(&name, value) {
            continue;
        }
        supplied.push(Supplied {
            key: key.to_ascii_lowercase(),
            value: value.to_owned(),
            origin: name.into_owned(),
        });
    }
    Ok(supplied)
}

/// Kubernetes gives every pod such variables for a Service called `nameguard` or `nameguard-*`.
fn is_service_link(name: &str, value: &str) -> bool {
    const PROTOCOLS: [&str; 3] = ["TCP", "UDP", "SCTP"];
    let words: Vec<&str> = name.split('_').collect();
    let scheme = value
        .split_once("://")
        .map(|(scheme, _)| scheme.to_ascii_uppercase());
    let is_address = scheme.is_some_and(|scheme| PROTOCOLS.contains(&scheme.as_str()));

    (name.ends_with("_PORT") && is_address)
        || words
            .windows(2)
            .any(|pair| matches!(pair, ["SERVICE", "HOST" | "PORT"]))
        || words
            .windows(3)
            .any(|run| run[0] == "PORT" && PROTOCOLS.contains(&run[2]))
}
