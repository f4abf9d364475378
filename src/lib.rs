//! wasmdig measures the WebAssembly runtimes of any date side by side.
//!
//! This library exists for the `wasmdig` program alone, and promises no Rust API. Each module is one
//! subject; `docs/architecture.md` shows which may import which.

mod analysis;
mod cli;
mod commands;
mod engine;
mod manifest;
mod measure;
mod model;
mod report;
mod runtime;
mod snapshot;
mod store;
mod suite;
mod sys;
#[cfg(test)]
mod testing;

use std::process::ExitCode;

use sys::process::supervisor;

/// Runs the command line, or the process supervisor if the program was started under that name.
pub fn main() -> ExitCode {
    if std::env::args_os()
        .next()
        .is_some_and(|name| name == supervisor::NAME)
    {
        return supervisor::serve().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    cli::main()
}
