//! The image, the Compose files and the manual's commands, on a Docker engine.
//!
//! `cargo test` leaves this out. `tests/compose/run` builds the images and runs it.

mod alone;
mod engine;
mod fleet;
mod rollout;
mod traffic;
