//! What an operator does with the built binary and the files in `config/`.

mod admin;
mod audit;
mod backup;
mod check;
mod export;
#[cfg(target_os = "linux")]
mod files;
mod format1;
mod logs;
mod monitoring;
mod postgres;
mod restore;
mod routing;
mod sessions;
mod settings;
mod support;
#[cfg(target_os = "linux")]
mod tickets;
