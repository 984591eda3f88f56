//! A line of a dump.
//!
//! A session's line holds its bytes as they were stored, so any later release can read it.

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Line {
    Session(Dumped),
    /// The last line, which tells a whole dump from a cut one.
    End {
        sessions: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Dumped {
    pub(super) session_id: String,
    data: String,
    checksum: String,
}

impl Dumped {
    pub(super) fn new(session_id: String, bytes: &[u8]) -> Self {
        Self {
            checksum: checksum(&session_id, bytes),
            data: STANDARD.encode(bytes),
            session_id,
        }
    }

    pub(super) fn bytes(&self) -> anyhow::Result<Vec<u8>> {
        let bytes = STANDARD.decode(&self.data).ok().context("it is damaged")?;
        ensure!(
            checksum(&self.session_id, &bytes) == self.checksum,
            "it is damaged"
        );
        Ok(bytes)
    }
}

fn checksum(session_id: &str, bytes: &[u8]) -> String {
    let hash = Sha256::new().chain_update(session_id).chain_update(bytes);
    STANDARD.encode(&hash.finalize()[..9])
}
