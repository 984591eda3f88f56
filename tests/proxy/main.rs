//! The proxy and its server, through the built binary, with the test playing both caller and API.
//!
//! Whatever depends on time is tested in `src/server/tests`, under a clock that the test moves.

mod bad_input;
mod ends;
mod half_close;
#[cfg(target_os = "linux")]
mod header_flood;
mod headers;
mod http2;
#[cfg(target_os = "linux")]
mod large_bodies;
mod pooling;
mod rig;
mod shutdown;
mod streaming;
mod tls;
#[allow(dead_code, reason = "shared with the server's own tests")]
mod wire;
mod workers;
