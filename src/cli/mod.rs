//! The command line: a file per verb. Only this layer prints, reads the environment, or knows today's date.

mod app;
mod bisect;
mod cache;
mod compare;
mod doctor;
mod exec;
mod install;
mod manual;
mod merge;
mod modules;
mod pin;
mod releases;
mod report;
mod resolve;
mod run;
mod runs;
mod runtime_args;
mod runtimes;
mod selection;
mod sql;
mod terminal;

use std::{io, process::ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};

use self::app::{App, Globals};
use crate::{report::table::Format, sys::progress::Progress};

/// Are WebAssembly runtimes getting faster, for your workload?
///
/// wasmdig finds the release of each runtime that was current on any date, installs it, measures it
/// beside the others, and keeps every result in SQLite.
#[derive(Parser)]
#[command(
    name = "wasmdig",
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  wasmdig backfill 2024..2026 --quick --nearest
  wasmdig compare wasmtime@34 wasmtime@46 --module app.wasm
  wasmdig sql 'SELECT runtime, year, slowdown FROM trend'

Exit status: 0 done, even if some benchmarks failed; 1 error, or nothing could be measured; 2 usage; 3 a gate failed."
)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Verb {
    Backfill(run::Backfill),
    Run(run::Run),
    Compare(compare::Args),
    Bisect(bisect::Args),
    Report(report::Args),
    Sql(sql::Args),
    Runs(runs::Args),
    Merge(merge::Args),
    Pin(pin::Args),
    Runtimes(runtimes::Args),
    Releases(releases::Args),
    Resolve(resolve::Args),
    Install(install::Args),
    Exec(exec::Args),
    Cache(cache::Args),
    Doctor(doctor::Args),
    Completions(manual::Completions),
    Man(manual::Man),
}

/// A check that the user asked for has failed: exit status 3.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Gate(String);

/// Flags that do not go together, or a value that cannot be read: exit status 2, as for clap's own errors.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

fn usage(error: impl std::fmt::Display) -> anyhow::Error {
    Usage(format!("{error:#}")).into()
}

fn dispatch(verb: Verb, app: &App) -> Result<()> {
    match verb {
        Verb::Backfill(args) => args.run(app),
        Verb::Run(args) => args.run(app),
        Verb::Compare(args) => args.run(app),
        Verb::Bisect(args) => args.run(app),
        Verb::Report(args) => args.run(app),
        Verb::Sql(args) => args.run(app),
        Verb::Runs(args) => args.run(app),
        Verb::Merge(args) => args.run(app),
        Verb::Pin(args) => args.run(app),
        Verb::Runtimes(args) => args.run(app),
        Verb::Releases(args) => args.run(app),
        Verb::Resolve(args) => args.run(app),
        Verb::Install(args) => args.run(app),
        Verb::Exec(args) => args.run(app),
        Verb::Cache(args) => args.run(app),
        Verb::Doctor(args) => args.run(app),
        Verb::Completions(args) => args.run(),
        Verb::Man(args) => args.run(),
    }
}

pub fn main() -> ExitCode {
    let Cli { verb, globals } = Cli::parse();
    let app = App::new(globals);
    let checked = match verb {
        Verb::Report(_) => Ok(()),
        _ if app.format() != Format::Html => Ok(()),
        _ => Err(usage(
            "only `report` writes HTML; choose table, markdown, csv or json",
        )),
    };
    let Err(error) = checked.and_then(|()| dispatch(verb, &app)) else {
        return ExitCode::SUCCESS;
    };
    // Whoever reads the output, such as `head`, has had enough.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    app.terminal.error(&error);
    let full = |cause: &(dyn std::error::Error + 'static)| {
        cause
            .downcast_ref::<io::Error>()
            .is_some_and(|cause| cause.kind() == io::ErrorKind::StorageFull)
    };
    if error.chain().any(full) {
        app.terminal
            .note("free some space and run the same command again; nothing stored was lost");
    }
    ExitCode::from(match error {
        _ if error.is::<Gate>() => 3,
        _ if error.is::<Usage>() => 2,
        _ => 1,
    })
}
