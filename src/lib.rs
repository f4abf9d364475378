//! wasmdig measures the WebAssembly runtimes of any date side by side.
//!
//! This library exists for the `wasmdig` program alone, and promises no Rust API. Each module is one
//! subject; `docs/architecture.md` shows which may import which.

mod analysis;
mod cli;
mod commands;
mod engine;
mod launcher;
mod load;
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

/// Runs the command line, unless the program was started as its own supervisor or launcher.
pub fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    if arguments
        .next()
        .is_some_and(|name| name == supervisor::NAME)
    {
        return supervisor::serve().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    if arguments
        .next()
        .is_some_and(|first| first == launcher::FLAG)
    {
        return launcher::main(arguments);
    }
    cli::main()
}
