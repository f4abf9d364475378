//! `wasmdig run` and `wasmdig backfill`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::{
    app::App,
    closing, plan,
    runtime_args::{AsOfArgs, SpanArgs},
    selection::{LockedArgs, SelectionArgs, may_add_total},
};
use crate::{
    analysis::repeat::Repeat,
    commands::run::{self, Outcome},
    measure::{context::MeasureContext, experiment::Experiment},
    model::{date::Date, selection::Shard},
    report::{
        run::{Asked, Summary, repeat_blocks},
        table::Table,
    },
    runtime::{
        resolve::{RuntimeRequest, When},
        supplier::Supplier,
    },
    snapshot::replay,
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
pub struct Run {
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
pub struct Backfill {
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

impl Run {
    pub fn run(self, app: &App) -> Result<()> {
        let when = When::Dates(self.as_of.dates(app)?);
        if let Some(missing) = self.against.as_ref().filter(|path| !path.is_file()) {
            bail!(
                "there is no database {} to compare with; check --against",
                missing.display()
            );
        }
        let (supplier, replay) = app.supplier_with(self.locked.locked.as_deref())?;
        let selection = &self.common.selection;
        let experiment = match replay {
            Some(replay) => selection.replay(&supplier, &replay)?,
            None => selection.experiment(&supplier, when)?,
        };
        self.common
            .run(app, &supplier, experiment, self.against.as_deref())
    }
}

impl Backfill {
    pub fn run(self, app: &App) -> Result<()> {
        let when = self.steps.across(app, &self.span)?;
        let supplier = app.supplier()?;
        let experiment = self.common.selection.experiment(&supplier, when)?;
        self.common.run(app, &supplier, experiment, None)
    }
}

/// Each date with the version that it calls for, or with no dates the one version that is `wanted`.
pub fn dated_or_not<'a>(
    dates: impl Iterator<Item = (&'a Date, &'a String)>,
    wanted: Option<&'a str>,
) -> Vec<(Option<Date>, Option<&'a str>)> {
    let dated: Vec<_> = dates
        .map(|(date, wanted)| (Some(*date), Some(wanted.as_str())))
        .collect();
    if dated.is_empty() {
        vec![(None, wanted)]
    } else {
        dated
    }
}

/// A row for each runtime, date and feature set, in the order asked.
fn asked(experiment: &Experiment, outcome: &Outcome) -> Vec<Asked> {
    let mut rows = Vec::new();
    let mut resolved = outcome.resolved_runtimes.iter();
    for request in &experiment.requests {
        let mut points = vec![None];
        if request.exists()
            && let Some(resolved) = resolved.next()
        {
            let on_set = |set: &_| Some((resolved.identity.clone(), *set));
            points = outcome.feature_sets.iter().map(on_set).collect();
        }
        let dates = request.dates.iter().map(|(date, wanted)| (date, wanted));
        for (as_of, wanted) in dated_or_not(dates, request.wanted()) {
            for point in &points {
                let row = Asked {
                    runtime: request.runtime.name().to_owned(),
                    mode: request.mode.clone(),
                    as_of,
                    version: wanted.map(str::to_owned),
                    point: point.clone(),
                };
                if !rows.contains(&row) {
                    rows.push(row);
                }
            }
        }
    }
    rows
}

/// The figures of this host, or those that its shard of a snapshot adds up to with other hosts'.
fn summary(
    context: &MeasureContext,
    experiment: &Experiment,
    outcome: &Outcome,
) -> Result<Summary> {
    let MeasureContext { db, host, .. } = context;
    let Experiment { settings, .. } = experiment;
    let series = &outcome.series;
    let id = series.id();
    db.reading(|| {
        let figures = if settings.snapshot.is_some() && settings.shard != Shard::WHOLE {
            db.figures(&id, &db.label_of(&id, &host.host)?)?
        } else {
            db.figures(&id, &host.host)?
        };
        let changes = |shown: &[_]| db.changes_among(series, &|place| shown.contains(place));
        Summary::new(series.clone(), figures, asked(experiment, outcome), changes)
    })
}

/// A replay against the run that it repeats, which is in `original` or else in `db`.
fn repeats(app: &App, db: &Db, original: Option<&Db>, outcome: &Outcome) -> Result<Vec<Repeat>> {
    let Some(run) = outcome.run.as_ref().filter(|run| run.snapshot.is_some()) else {
        return Ok(Vec::new());
    };
    let repeats = replay::repeats(db, original.unwrap_or(db), &outcome.series, run)?;
    if original.is_some() && repeats.is_empty() {
        app.terminal.warn(
            "the database given with --against has no finished run of this selection, so nothing \
             was compared",
        );
    }
    Ok(repeats)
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
        if self.dry_run {
            return plan::print_for(app, supplier, &mut experiment);
        }
        let original = against
            .map(|path| Db::open_untouched(path, app.terminal.clone()))
            .transpose()?;
        let context = app.measure_context(supplier)?;
        let asked_for = experiment.settings.clone();
        let mut blocks = Vec::new();
        let mut tables = Vec::new();
        let mut done = Vec::new();
        for settings in asked_for.each_measure(experiment.workload.usual_measures()) {
            experiment.settings = settings;
            let outcome = run::run(&context, &mut experiment)?;
            let own = summary(&context, &experiment, &outcome)?;
            let repeats = repeats(app, &context.db, original.as_ref(), &outcome)?;
            let mut total = None;
            if own.mixes_compilation() && may_add_total(app, &asked_for, &experiment.workload) {
                experiment.settings = asked_for.companion();
                let outcome = run::run(&context, &mut experiment)?;
                total = Some(summary(&context, &experiment, &outcome)?);
            }
            blocks.extend(own.blocks(total.as_ref()));
            blocks.extend(repeat_blocks(outcome.series.measure, &repeats));
            tables.push(own.flat(&repeats));
            done.push((outcome, own));
        }
        app.print_either(blocks, Table::stacked(tables))?;
        closing::judge(app, &done)
    }
}
