//! Suites: their manifests, the part that was selected, and building it into programs.

pub mod adapt;
pub mod build;
pub mod calls;
pub mod componentize;
pub mod http;
pub mod identity;
pub mod inspect;
pub mod manifest;
pub mod module;
pub mod names;
pub mod pairing;
pub mod preopened;
pub mod script;
pub mod source;
pub mod spec;
pub mod workload;
