//! What the tests, the demo and the benchmark share. None of it ships in the binary.

mod caller;
pub mod chaos;
pub mod checker;
pub mod client;
mod clock;
mod gateway;
pub mod record;
pub mod redis;
pub mod session;
pub mod standin;
pub mod tls;
mod wait;

pub use caller::{Caller, Scheme};
pub use client::Reply;
pub use clock::Clock;
pub use gateway::Gateway;
pub use wait::{PATIENCE, eventually, patiently};
