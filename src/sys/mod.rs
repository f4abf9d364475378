//! The operating system and the network: the cache, files, archives, processes, HTTP and this host.

pub mod archive;
pub mod cache;
pub mod code;
pub mod cores;
pub mod file_system;
pub mod files;
pub mod git;
pub mod host;
pub mod http;
pub mod pages;
pub mod parallel;
pub mod perf;
pub mod process;
pub mod progress;
pub mod redact;
pub mod shell;
pub mod workspace;
