//! What the tests, the demo and the benchmark share. None of it ships in the binary.

pub mod redis;
