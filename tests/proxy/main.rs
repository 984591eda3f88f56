//! The proxy and its server, through the built binary, with the test playing both caller and API.

mod bad_input;
mod headers;
mod http2;
mod pooling;
mod rig;
mod shutdown;
mod streaming;
mod tls;
mod wire;
mod workers;
