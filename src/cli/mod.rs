//! The command line, with a file for each verb. Only this layer prints, reads the environment, or
//! knows today's date.

mod answer;
mod app;
mod bisect;
mod cache;
mod closing;
mod compare;
mod doctor;
mod exec;
mod explain;
mod history;
mod ignored;
mod install;
mod load;
mod locked;
mod manual;
mod merge;
mod modules;
mod pin;
mod plan;
mod profile;
mod publish;
mod releases;
mod report;
mod reproduction;
mod resolve;
mod run;
mod runs;
mod runtime_args;
mod runtimes;
mod selection;
mod sides;
mod sql;
mod terminal;
mod update;
mod usage;
mod variants;

use std::{io, process::ExitCode};

use anyhow::{Result, ensure};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::{
    app::{App, Globals},
    usage::{UsageError, usage},
};
use crate::{
    commands::gate::GateFailure,
    report::table::Format,
    sys::{process, progress::Progress},
};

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

Exit status: 0 done, even if some benchmarks failed; 1 error, or nothing could be measured; \
2 usage; 3 a gate failed."
)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Verb {
    Backfill(run::BackfillArgs),
    Run(run::RunArgs),
    Update(update::Args),
    Compare(compare::Args),
    Bisect(bisect::Args),
    Profile(profile::Args),
    Explain(explain::Args),
    Report(report::Args),
    Publish(publish::Args),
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

/// Each cache entry that is in use keeps a lock file open.
const OPEN_FILES: u64 = 10_240;

fn dispatch(verb: Verb, app: &App) -> Result<()> {
    match verb {
        Verb::Backfill(args) => args.run(app),
        Verb::Run(args) => args.run(app),
        Verb::Update(args) => args.run(app),
        Verb::Compare(args) => args.run(app),
        Verb::Bisect(args) => args.run(app),
        Verb::Profile(args) => args.run(app),
        Verb::Explain(args) => args.run(app),
        Verb::Report(args) => args.run(app),
        Verb::Publish(args) => args.run(app),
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
        Verb::Completions(args) => args.run(app),
        Verb::Man(args) => args.run(app),
    }
}

fn run(name: &str, verb: Verb, app: &App) -> Result<()> {
    ignored::check_globals(name, &app.typed)?;
    ensure!(
        app.format() != Format::Html || matches!(verb, Verb::Report(_)),
        usage("only `report` writes HTML; choose table, markdown, csv or json")
    );
    // `sql` may wait for a query to be typed, so it reports on its own work.
    if !matches!(verb, Verb::Sql(_)) {
        app.report_long_silences();
    }
    dispatch(verb, app)
}

fn is_disk_full(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::StorageFull)
}

pub fn main() -> ExitCode {
    let mut matches = Cli::command().get_matches();
    let Cli { verb, globals } =
        Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let (name, typed) = matches.remove_subcommand().expect("a verb is required");
    process::allow_open_files(OPEN_FILES);
    let app = App::new(globals, typed);
    let Err(error) = run(&name, verb, &app) else {
        return ExitCode::SUCCESS;
    };
    app.terminal.error(&error);
    if is_disk_full(&error) {
        app.terminal
            .note("free some space and run the same command again; nothing stored was lost");
    }
    ExitCode::from(match error {
        _ if error.is::<GateFailure>() => 3,
        _ if error.is::<UsageError>() => 2,
        _ => 1,
    })
}
