//! One step each, in the order of the flow:
//!
//! ```text
//! sources → resolve → install ─┐
//!            workload → build ─┴→ engine → measure → (database) → analysis → render
//! ```

pub mod analysis;
pub mod build;
pub mod context;
pub mod engine;
mod identity;
pub mod install;
pub mod measure;
pub mod render;
pub mod resolve;
pub mod sources;
pub mod workload;
