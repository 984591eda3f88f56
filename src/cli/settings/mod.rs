//! The settings, from flags, variables and a file.

mod environment;
mod file;
mod flags;
mod sources;
mod supplied;

pub(super) use self::flags::{
    AdminPort, LogFormat, Settings, SettingsFile, StoreSettings, UpstreamChoice,
};
pub(super) use self::sources::parse;
