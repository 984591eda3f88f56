//! The image, the Compose script and the manual's commands, on a Docker engine.
//!
//! `cargo test` leaves this out. `tests/compose/run` builds the images and runs it.

mod advice;
mod agenta;
mod alone;
mod engine;
mod fleet;
mod rollout;
mod takeover;
mod traffic;
