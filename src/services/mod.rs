//! One outside thing each: files, manifests, snapshots, the network, processes, the database.

pub mod archive;
pub mod cache;
pub mod db;
pub mod files;
pub mod host;
pub mod http;
pub mod ledger;
pub mod lockfile;
pub mod manifest;
pub mod process;
pub mod wasm;
