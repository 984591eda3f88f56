//! The 409: the gateway's, and that of Agenta's own guard.

use bytes::Bytes;
use http::{Response, StatusCode};
use serde::Deserialize;

use super::envelope::{self, Detail, Details, Envelope};
use super::marker;
use crate::naming::{Refusal, Standing, trim};

/// The longest `name` that the tool's schema takes. A model would copy a shortened quote as the
/// name, so a longer one is not quoted at all.
const LONGEST_NAME: usize = 120;
/// The longest `replacing_name` that it takes.
const LONGEST_REPLACING_NAME: usize = 400;

/// Every `code` that a refusal can have.
pub(crate) const REFUSAL_CODES: [&str; 3] = [
    code_of(Refusal::IsManual),
    code_of(Refusal::Changed),
    code_of(Refusal::ClearIsManual),
];

/// In every refusal over a name that no person is known to have chosen. Read back from
/// transcripts, so it never changes.
pub(super) const UNPROVEN: &str = "The transcript could not confirm who chose the name";

pub(crate) const fn code_of(refusal: Refusal) -> &'static str {
    match refusal {
        Refusal::IsManual | Refusal::NotAsked => "session_name_is_manual",
        Refusal::Changed => "session_name_changed",
        Refusal::ClearIsManual => "session_name_clear_is_manual",
    }
}

/// The 409. It asks for nothing that the caller's tool cannot send.
pub(crate) fn refuse(refusal: Refusal, standing: Standing<'_>, is_marked: bool) -> Response<Bytes> {
    let (name, is_certain) = (standing.rightful.name(), standing.rightful.is_certain());
    let length = name.chars().count();
    let why = match refusal {
        Refusal::Changed => ", which is not the name and revision that you asked to replace.",
        Refusal::ClearIsManual => ", and clearing that is up to a person.",
        _ if is_certain => ", and a person named it.",
        _ => ", and that name is protected.",
    };
    let message = if length <= LONGEST_NAME {
        ["This session is named \"", name, "\"", why].concat()
    } else {
        [
            "This session has the long name given in details.current_name",
            why,
        ]
        .concat()
    };

    let is_replaceable = refusal != Refusal::ClearIsManual;
    let by_marker = is_replaceable && (!is_marked || length > LONGEST_REPLACING_NAME);
    let mut next_step = String::with_capacity(400);
    next_step.push_str(match refusal {
        Refusal::IsManual => "Keep this name, unless the person has asked you to change it. If they have,",
        Refusal::NotAsked => {
            "Keep this name: the transcript shows no message from the person since they renamed the session. If they later ask for another,"
        }
        Refusal::Changed => "Ask the person whether they still want another name. If they do,",
        Refusal::ClearIsManual => "Leave the name in place. A person who wants none can clear it by hand.",
    });
    if by_marker {
        next_step.push_str(" call again and start description with details.replace_marker.");
        if length <= LONGEST_NAME {
            next_step.push_str(
                " To update only the description, call again with name set to exactly details.current_name.",
            );
        }
    } else if is_replaceable {
        next_step.push_str(
            " call again with replacing_name set to exactly details.current_name and \
             replacing_revision to details.name_revision.",
        );
    }
    if !is_certain {
        next_step.extend([" ", UNPROVEN, "."]);
    }

    let detail = Detail {
        code: code_of(refusal),
        message: &message,
        retryable: false,
        next_step: &next_step,
        details: Some(Details {
            name_revision: standing.revision,
            replace_marker: by_marker.then(|| marker::spell(&standing.marker())),
            current_name: name,
        }),
    };
    envelope::respond(StatusCode::CONFLICT, detail)
}

/// The state over which Agenta's own guard refused a write.
#[derive(Debug, Deserialize)]
pub(crate) struct NativeRefusal {
    /// As Agenta has it, which may be untrimmed.
    pub(super) current_name: String,
    /// The revision by Agenta's count, which is not the gateway's.
    pub(super) name_revision: u64,
}

impl NativeRefusal {
    /// The name that Agenta kept.
    pub(crate) fn kept(&self) -> &str {
        trim(&self.current_name)
    }

    /// `None` for any other answer.
    pub(crate) fn of(answer: &Response<Bytes>) -> Option<Self> {
        #[derive(Deserialize)]
        struct Refused {
            code: String,
            details: NativeRefusal,
        }

        if answer.status() != StatusCode::CONFLICT {
            return None;
        }
        let Envelope::<Refused> { detail } = serde_json::from_slice(answer.body()).ok()?;
        (REFUSAL_CODES.contains(&&*detail.code)).then_some(detail.details)
    }
}
