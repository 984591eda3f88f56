//! The gateway's two ports: the listeners, their workers, and how they stop.
//!
//! A `listener` hands each connection to a `worker`. There `connection` runs hyper on it under a
//! `watchdog`, and hyper calls `service` for each request.

mod activity;
mod admin;
mod answer;
mod connection;
mod lifecycle;
mod listener;
mod recorder;
mod refusals;
mod service;
mod socket;
#[cfg(test)]
mod tests;
mod watchdog;
mod worker;

pub(crate) use self::admin::Admin;
pub(crate) use self::listener::{Server, bind};
pub(crate) use self::recorder::record_metrics;
pub(crate) use self::worker::runtime;
