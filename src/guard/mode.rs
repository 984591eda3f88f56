//! All that `observe` mode changes. It reads, judges, locks and records just as `enforce` does.

use crate::naming::{Replacing, Standing};

/// Whether the guard acts on its verdicts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Mode {
    /// Refuse automatic renames that would replace a person's name
    #[default]
    Enforce,
    /// Forward everything, and log and count what would be refused
    Observe,
}

impl Mode {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Enforce => "enforce",
            Self::Observe => "observe",
        }
    }

    /// Whether the gateway may answer a write itself, in place of forwarding it.
    pub(super) fn may_stop(self) -> bool {
        self == Self::Enforce
    }

    /// Whether it may send the API a write that no caller sent: one that it has reworded, the empty
    /// write that makes a row, or a put-back.
    pub(super) fn may_write(self) -> bool {
        self == Self::Enforce
    }

    /// The revision that a pair must have. An observer gives out none, so a caller's is from
    /// Agenta's own guard, which will check it.
    pub(super) fn revision(self, standing: &Standing<'_>, replacing: &Replacing) -> u64 {
        match self {
            Self::Enforce => standing.revision,
            Self::Observe => replacing.revision.unwrap_or(standing.revision),
        }
    }
}
