//! Snapshots and bundles: their format, writing one, and replaying one. Also what a home keeps in
//! order to find a workload again.

pub mod format;
pub mod own;
pub mod pin;
pub mod replay;
mod secrets;
pub mod stored;
mod suite;
pub mod trust;
pub mod workloads;
