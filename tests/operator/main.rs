//! What an operator does with the built binary and the files in `config/`.

mod admin;
mod check;
mod export;
mod logs;
mod monitoring;
mod postgres;
mod routing;
mod sessions;
mod settings;
mod support;
