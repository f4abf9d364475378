//! wasmdig as the launcher of the library in a Wasmtime wheel, which has no program of its own.
//!
//! ```text
//! wasmdig --wasmtime-launcher-1 LIBRARY VERSION compile [SETTING]... MODULE OUTPUT
//! wasmdig --wasmtime-launcher-1 LIBRARY VERSION run [SETTING | --dir HOST GUEST | --env NAME VALUE]...
//!                                                   COMPILED [ARG]...
//! ```
//!
//! Settings are spelt as the `wasmtime` program spells them, so a manifest needs one set of flags.
//! The setting `--component` says that the module is a command component.

mod c_api;
mod component;
mod invocation;
mod settings;
mod wasmtime;

use std::{ffi::OsString, process::ExitCode};

use self::{invocation::Invocation, wasmtime::Trap};

/// The first argument of the launcher. Recipes contain it, so it is part of every result's
/// identity: a change to what the launcher measures needs a new number, beside this one.
pub const FLAG: &str = "--wasmtime-launcher-1";

/// What the `wasmtime` program gives for a trap, which is the status of an aborted process.
const EXIT_TRAP: u8 = 134;

/// Runs the launcher on the arguments that follow [`FLAG`].
pub fn main(arguments: impl Iterator<Item = OsString>) -> ExitCode {
    match Invocation::parse(arguments).and_then(|invocation| wasmtime::launch(&invocation)) {
        Ok(status) => ExitCode::from(status),
        Err(error) => {
            eprintln!("Error: {error:#}");
            if error.is::<Trap>() {
                ExitCode::from(EXIT_TRAP)
            } else {
                ExitCode::FAILURE
            }
        }
    }
}
