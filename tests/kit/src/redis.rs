//! Real Redis servers on free loopback ports.
