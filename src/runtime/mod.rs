//! Runtimes: their manifests, their releases, and installing one from the first source that has it.

pub mod catalog;
pub mod cpu;
mod digest;
pub mod first_use;
pub mod install;
pub mod manifest;
pub mod pinned;
pub mod private;
pub mod programs;
pub mod recipe;
pub mod resolve;
pub mod sources;
mod stand_in;
pub mod supplier;
pub mod tool;
pub mod variant;
