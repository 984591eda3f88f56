//! Scripted stories of the layer, under paused time so that slow ones cost nothing.

mod api_calls;
mod crowds;
mod embedding;
mod evidence;
mod frozen_store;
mod lapsed_locks;
mod late_titles;
mod log;
mod marker;
mod native;
mod old_journals;
mod refusals;
mod replaced_names;
mod replicas;
pub(crate) mod rig;
mod rolling_deploy;
mod slow_api;
mod standalone;
mod watching;
