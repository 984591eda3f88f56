use arcstr::ArcStr;
use serde::Deserialize;

use super::Unreadable;
use crate::naming::{Row, trim};

/// Reads the answer to a read or a header write. There is no row if the session is absent or killed.
pub(crate) fn read_row(json: &[u8]) -> Result<Option<Row>, Unreadable> {
    #[derive(Deserialize)]
    struct Answer {
        // Required, so that some other service's `{}` is not taken for a missing row.
        #[serde(deserialize_with = "Option::deserialize")]
        stream: Option<Stream>,
    }

    let answer: Answer = {
        // Checking the text once is cheaper than checking each of its strings.
        let json = str::from_utf8(json).map_err(|_| Unreadable)?;
        serde_json::from_str(json).map_err(|_| Unreadable)?
    };
    Ok(answer.stream.map(Row::from))
}

#[derive(Deserialize)]
pub(super) struct Stream {
    id: ArcStr,
    project_id: ArcStr,
    name: Option<String>,
    updated_by_id: Option<String>,
    created_by_id: Option<String>,
}

impl From<Stream> for Row {
    fn from(stream: Stream) -> Self {
        Self {
            id: stream.id,
            project: stream.project_id,
            // A legacy API stores names untrimmed.
            name: stream.name.map(|name| trim(&name).into()),
            user: (stream.updated_by_id.or(stream.created_by_id)).and_then(|id| id.parse().ok()),
        }
    }
}
