//! Snapshots and bundles: their format, writing one, and replaying one.

pub mod format;
pub mod own;
pub mod pin;
pub mod replay;
mod suite;
pub mod trust;
