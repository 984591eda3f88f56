//! The stores, against real servers and files.

mod contract;
mod embedded;
mod failover;
mod fleet;
mod redis;
mod redis_url;
mod support;
