//! The guard, through the built binary and real stores, in front of the stand-in API.

#[macro_use]
mod rig;

mod access;
mod bad_input;
#[cfg(target_os = "linux")]
mod clocks;
mod envelope;
mod forwarding;
mod interruptions;
mod late_writes;
mod legacy_callers;
#[cfg(target_os = "linux")]
mod memory;
mod observe;
mod python_client;
mod replicas;
mod rolling_deploy;
mod rule;
mod shutdown;
mod spellings;
mod store_faults;
mod telemetry;
