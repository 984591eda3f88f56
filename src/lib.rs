//! Keeps a stale automatic rename from replacing the name that a person gave an Agenta session.

pub mod store;

pub mod proxy;

pub mod cli;
