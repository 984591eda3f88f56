//! What came of a call to the API.

use std::time::Duration;

use bytes::Bytes;
use http::{Response, StatusCode};

use crate::agenta::{Kind, NativeRefusal, Problem, read_row, retry_after};
use crate::naming::Row;

/// What came of a read or a header write.
pub(super) struct Reply {
    /// Whether the API may have acted on the request without saying so.
    pub(super) is_unknown: bool,
    /// The row in a successful answer.
    pub(super) row: Option<Row>,
    pub(super) answer: Result<Response<Bytes>, Problem>,
}

/// Why the API gave nothing to go by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum ApiFailure {
    #[error("the API does not accept the key, or its role may not do this")]
    TurnedAway,
    #[error("this release of Agenta lets only the session's owner rename it")]
    NotOwner,
    #[error("the session has been killed or deleted")]
    NoRow,
    /// It may do better after this long.
    #[error("the API keeps failing; `nameguard check` may say why")]
    Unavailable(Duration),
}

impl ApiFailure {
    /// The API's `Retry-After`, or zero.
    pub(super) fn wait(self) -> Duration {
        match self {
            Self::Unavailable(wait) => wait,
            Self::TurnedAway | Self::NotOwner | Self::NoRow => Duration::ZERO,
        }
    }

    /// What an answer that is of no use says about trying again.
    pub(super) fn of(answer: &Result<Response<Bytes>, Problem>) -> Self {
        match answer {
            Ok(answer) if matches!(answer.status().as_u16(), 401 | 403) => Self::TurnedAway,
            Ok(answer) => Self::Unavailable(retry_after(answer.headers())),
            Err(_) => Self::Unavailable(Duration::ZERO),
        }
    }
}

impl From<Result<Response<Bytes>, Problem>> for Reply {
    fn from(answer: Result<Response<Bytes>, Problem>) -> Self {
        let (is_unknown, row) = match &answer {
            Ok(answer) => match answer.status().as_u16() {
                200..300 => read_row(answer.body()).map_or((true, None), |row| (false, row)),
                300..500 => (false, None),
                // A 5xx may come from a proxy in between, or from after the API's commit.
                _ => (true, None),
            },
            Err(problem) => (problem.kind == Kind::PossiblySent, None),
        };
        Self {
            is_unknown,
            row,
            answer,
        }
    }
}

impl Reply {
    pub(super) fn status(&self) -> Option<StatusCode> {
        self.answer.as_ref().ok().map(Response::status)
    }

    /// Whether the API answered that there is no row.
    pub(super) fn is_null(&self) -> bool {
        !self.is_unknown && self.row.is_none() && self.status().is_some_and(|it| it.is_success())
    }

    /// The row, or why there is none to go by.
    pub(super) fn into_row(self) -> Result<Row, ApiFailure> {
        match self.is_null() {
            true => Err(ApiFailure::NoRow),
            false => self.row.ok_or_else(|| ApiFailure::of(&self.answer)),
        }
    }

    pub(super) fn native_refusal(&self) -> Option<NativeRefusal> {
        NativeRefusal::of(self.answer.as_ref().ok()?)
    }
}
