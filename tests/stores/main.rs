//! The stores, against real servers and files.

mod contract;
mod damage;
mod deployments;
mod embedded;
mod failover;
mod fleet;
mod redis;
mod redis_url;
mod support;
mod tls;
