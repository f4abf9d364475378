//! `wasmdig run` and `wasmdig backfill`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::{
    answer,
    app::App,
    closing,
    locked::LockedArgs,
    plan,
    runtime_args::{AsOfArgs, SpanArgs},
    selection::SelectionArgs,
};
use crate::{
    commands::{dry_run, executor::Executor, run},
    measure::experiment::Experiment,
    model::selection::Shard,
    runtime::{
        resolve::{RuntimeRequest, When},
        supplier::Supplier,
    },
    store::Db,
    sys::progress::Progress,
};

pub const NO_RELEASE: &str =
    "n/a: there was no release by then, or in that span; `wasmdig releases NAME` lists them";

/// Measure the selected runtimes, store the results and print them
///
/// What is stored already is not measured again, and an interrupted run resumes.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig run --quick --nearest
  wasmdig run -r wasmtime@34,wasmtime@46 --features baseline,lime1+simd128+wide_arithmetic
  wasmdig run -r wasmtime,node --module app.wasm --expect app.txt -- --size 1000
  wasmdig run --locked wasmdig.lock --shard 1/4")]
pub struct RunArgs {
    #[command(flatten)]
    as_of: AsOfArgs,
    #[command(flatten)]
    common: RunOptions,
    #[command(flatten)]
    locked: LockedArgs,
    /// The database that holds the run being repeated [default: this one]
    #[arg(
        long,
        value_name = "DB",
        requires = "locked",
        help_heading = "Snapshots"
    )]
    against: Option<PathBuf>,
}

/// Measure past years: `run` over a span of dates
///
/// Only what is missing is measured, beside the reference. With nothing missing, the stored table is printed.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig backfill 2024..2026 --quick --nearest
  wasmdig backfill 2025-06..today -r wasmtime --every release --quick
  wasmdig backfill 2019.. --dry-run")]
pub struct BackfillArgs {
    /// FROM..TO, FROM.. or one period, in years, months or days
    span: String,
    #[command(flatten)]
    steps: SpanArgs,
    #[command(flatten)]
    common: RunOptions,
}

#[derive(clap::Args)]
struct RunOptions {
    #[command(flatten)]
    selection: SelectionArgs,
    /// Measure one part of the benchmarks; `merge` joins the parts
    #[arg(long, value_name = "I/N", help_heading = "Measuring")]
    shard: Option<Shard>,
    /// Show what would be downloaded and measured, and how long it would take
    #[arg(long, help_heading = "Measuring")]
    dry_run: bool,
}

impl RunArgs {
    pub fn run(self, app: &App) -> Result<()> {
        let when = When::Dates(self.as_of.dates(app)?);
        if let Some(missing) = self.against.as_ref().filter(|path| !path.is_file()) {
            bail!(
                "there is no database {} to compare with; check --against",
                missing.display()
            );
        }
        let (supplier, replay) = self.locked.open(app, self.common.dry_run)?;
        let selection = &self.common.selection;
        let experiment = match &replay {
            Some(replay) => selection.replay(&supplier, replay)?,
            None => selection.experiment(&supplier, when)?,
        };
        self.common
            .run(app, &supplier, experiment, self.against.as_deref())
    }
}

impl BackfillArgs {
    pub fn run(self, app: &App) -> Result<()> {
        let when = self.steps.across(app, &self.span)?;
        let supplier = app.supplier()?;
        let experiment = self.common.selection.experiment(&supplier, when)?;
        self.common.run(app, &supplier, experiment, None)
    }
}

impl RunOptions {
    fn run(
        &self,
        app: &App,
        supplier: &Supplier,
        mut experiment: Experiment,
        against: Option<&Path>,
    ) -> Result<()> {
        experiment.settings.shard = self.shard.unwrap_or(Shard::WHOLE);
        ensure!(
            experiment.requests.iter().any(RuntimeRequest::exists),
            NO_RELEASE
        );
        let dry_run = |executor: Executor| dry_run::of_run(executor, &experiment);
        if self.dry_run {
            return plan::print_dry_run(app, supplier, dry_run);
        }
        let original = against
            .map(|path| Db::open_untouched(path, app.terminal.clone()))
            .transpose()?;
        let context = plan::begin(app, supplier, dry_run)?;
        let outcomes = run::run(&context, &mut experiment, original.as_ref())?;
        // A replay's files are its snapshot's to find.
        if experiment.settings.snapshot.is_none() {
            let all = outcomes.asked.iter().chain(&outcomes.added_total);
            let (library, suite) = (&supplier.catalog.library, &experiment.workload.suite);
            let series = all.map(|outcome| &outcome.series);
            if let Err(error) = app.own_workloads()?.remember(library, suite, series) {
                app.terminal.warn(&format!(
                    "`wasmdig update` will not find this workload: {error:#}"
                ));
            }
        }
        let shown = answer::print(app, &context, &experiment, &outcomes)?;
        closing::judge(app, &outcomes.asked, &shown)
    }
}
