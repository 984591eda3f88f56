//! The server on real sockets, under a clock that moves only when a test moves it.

mod admin;
#[allow(dead_code, reason = "shared with the tests of the binary")]
#[path = "../../../tests/proxy/ends.rs"]
mod ends;
mod half_close;
mod pooling;
mod rig;
mod shutdown;
mod timeouts;
#[allow(dead_code, reason = "shared with the tests of the binary")]
#[path = "../../../tests/proxy/wire.rs"]
mod wire;
