//! The command line.
#[allow(dead_code)]
mod server;
