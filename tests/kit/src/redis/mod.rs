//! Real `redis-server` processes on free loopback ports. Each is killed when it is dropped.
//!
//! `NAMEGUARD_TEST_REDIS_SERVER` names another program to run, such as `valkey-server`.

mod cluster;
mod security;
mod sentinel;
mod server;

pub use self::cluster::Cluster;
pub use self::security::{ACL_RULES, PASSWORD, USER};
pub use self::sentinel::Sentinel;
pub use self::server::Redis;

fn host_list<'a>(servers: impl IntoIterator<Item = &'a Redis>) -> String {
    let hosts = servers
        .into_iter()
        .map(|server| format!("127.0.0.1:{}", server.port()));
    hosts.collect::<Vec<_>>().join(",")
}
