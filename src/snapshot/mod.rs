//! Snapshots and bundles: their format, writing one, and replaying one.

pub mod format;
pub mod pin;
pub mod replay;
