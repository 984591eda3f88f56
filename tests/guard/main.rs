//! The guard, through the built binary and real stores, in front of the stand-in API.

#[macro_use]
mod rig;
mod session;

mod access;
mod bad_input;
mod envelope;
mod flood;
mod forwarding;
mod interruptions;
mod late_writes;
mod legacy_callers;
mod observe;
mod python_client;
mod replicas;
mod rolling_deploy;
mod rule;
mod shutdown;
mod spellings;
mod store_faults;
mod telemetry;
