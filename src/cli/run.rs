//! `wasmdig run` and `wasmdig backfill`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::{
    app::App,
    runtime_args::AsOfArgs,
    selection::{LockedArgs, SelectionArgs},
    usage,
};
use crate::{
    analysis::comparison::Repeat,
    commands::{dry_run, dry_run::PlannedStep, run, run::Outcome},
    measure::experiment::Experiment,
    model::{
        date,
        date::{Every, Period},
        selection::Shard,
    },
    report::{
        run::{Asked, Summary},
        table::{Block, Table},
        words,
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
    /// The day of the year to take
    #[arg(long, value_name = "MM-DD", default_value = "06-23", value_parser = date::parse_day_of_year)]
    on: (i8, i8),
    /// How often to take a release
    #[arg(long, ignore_case = true, default_value = "year")]
    every: Every,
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
        let experiment = replay.map_or_else(
            || selection.experiment(&supplier, when),
            |replay| selection.replay(&supplier, &replay),
        )?;
        self.common
            .run(app, &supplier, experiment, self.against.as_deref())
    }
}

impl Backfill {
    pub fn run(self, app: &App) -> Result<()> {
        let today = app.today()?;
        let span = Period::parse_span(&self.span, today).map_err(usage)?;
        let when = match self.every {
            Every::Year => When::Dates(span.every(12, self.on, today)),
            Every::Quarter => When::Dates(span.every(3, self.on, today)),
            Every::Month => When::Dates(span.every(1, self.on, today)),
            Every::Release => When::EveryRelease(span),
        };
        let (month, day) = self.on;
        let advice = format!(
            "no date in `{}` falls on {month:02}-{day:02}; widen the span, or choose another day with --on",
            self.span
        );
        ensure!(
            !matches!(&when, When::Dates(dates) if dates.is_empty()),
            usage(advice)
        );
        let supplier = app.supplier()?;
        let experiment = self.common.selection.experiment(&supplier, when)?;
        self.common.run(app, &supplier, experiment, None)
    }
}

pub fn dry_run(app: &App, supplier: &Supplier, experiment: &mut Experiment) -> Result<()> {
    print_plan(
        app,
        &dry_run::plan(
            supplier,
            &app.db_to_read()?,
            &app.host()?.host,
            experiment,
            true,
        )?,
    )
}

pub fn print_plan(app: &App, steps: &[PlannedStep]) -> Result<()> {
    let fields = "runtime, version, mode, as_of, stand_in, wanted_version, feature_set, source, state, download, download_bytes, \
        processes, estimated_s, message";
    app.print(Table::of(fields, steps))?;
    let downloads = words::count(
        steps.iter().filter(|step| step.download.is_some()).count(),
        "download",
    );
    let bytes: u64 = steps.iter().filter_map(|step| step.download_bytes).sum();
    let size = if bytes > 0 {
        format!(" of at least {}", words::size(bytes as f64))
    } else {
        String::new()
    };
    let processes = words::count(
        steps.iter().map(|step| step.processes as usize).sum(),
        "process",
    );
    let time = words::wait(steps.iter().map(|step| step.estimated_s as f64).sum());
    app.terminal.note(&format!(
        "{downloads}{size}, and {processes}: about {time} of measuring, after any builds"
    ));
    Ok(())
}

/// A row for each runtime, date and feature set, in the order asked.
fn asked(experiment: &Experiment, outcome: &Outcome) -> Vec<Asked> {
    let (mut rows, mut resolved_runtimes) = (Vec::<Asked>::new(), outcome.resolved_runtimes.iter());
    for request in &experiment.requests {
        let resolved = request.exists().then(|| resolved_runtimes.next()).flatten();
        let points = resolved.map_or(vec![None], |one| {
            outcome
                .feature_sets
                .iter()
                .map(|set| Some((one.identity.clone(), *set)))
                .collect()
        });
        let dated = request
            .dates
            .iter()
            .map(|(date, wanted)| (Some(*date), Some(wanted.as_str())));
        for (as_of, wanted) in
            dated.chain(request.dates.is_empty().then_some((None, request.wanted())))
        {
            let row = |point: &Option<_>| Asked {
                runtime: request.runtime.name().to_owned(),
                mode: request.mode.clone(),
                as_of,
                version: wanted.map(str::to_owned),
                point: point.clone(),
            };
            let new: Vec<Asked> = points
                .iter()
                .map(row)
                .filter(|row| !rows.contains(row))
                .collect();
            rows.extend(new);
        }
    }
    rows
}

fn repeats_table(repeats: &[Repeat]) -> Table {
    let mut table = Table::new("runtime, version, features, original, replay, change, reproduced");
    for one in repeats {
        let (runtime, [original, replay]) = (
            words::engine(&one.runtime, &one.mode),
            [one.original, one.replay].map(words::times),
        );
        table.push([
            runtime,
            one.version.clone(),
            one.feature_set.to_string(),
            original,
            replay,
            words::change(one.change),
            one.reproduced.into(),
        ]);
    }
    table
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
            return dry_run(app, supplier, &mut experiment);
        }
        let original = against
            .map(|path| Db::open_untouched(path, app.terminal.clone()))
            .transpose()?;
        let context = app.measure_context(supplier)?;
        let outcome = run::run(&context, &mut experiment)?;
        let (db, series) = (&context.db, &outcome.series);
        let (host, shared) = (
            &context.host.host,
            experiment.settings.snapshot.is_some() && experiment.settings.shard != Shard::WHOLE,
        );
        let label = if shared {
            db.reading(|| db.label_of(&series.id(), host))?
        } else {
            host.clone()
        };
        let figures = db.reading(|| db.figures(&series.id(), &label))?;
        let summary = Summary::new(series, &figures, asked(&experiment, &outcome));
        let replayed = outcome.run.as_ref().filter(|run| run.snapshot.is_some());
        let repeats = replayed.map_or(Ok(Vec::new()), |run| {
            replay::repeats(db, original.as_ref().unwrap_or(db), series, run)
        })?;
        if original.is_some() && repeats.is_empty() {
            app.terminal.warn("the database given with --against has no finished run of this selection, so nothing was compared");
        }
        let mut blocks = summary.blocks();
        if !repeats.is_empty() {
            blocks.extend([
                Block::Text("Slowdown in this replay against the run that it repeats:".into()),
                Block::Table(repeats_table(&repeats)),
            ]);
        }
        app.print_either(blocks, summary.flat(&repeats))?;
        if !outcome.measured && summary.has_times() {
            app.terminal
                .note("these figures were stored already; --again measures afresh");
        }
        outcome
            .errors
            .iter()
            .for_each(|error| app.terminal.error(error));
        ensure!(
            outcome.errors.is_empty(),
            "{} failed, and the rest was measured",
            words::count(outcome.errors.len(), "install")
        );
        ensure!(
            summary.has_times(),
            "nothing could be measured, for the reasons above; `wasmdig doctor` checks the sources, and --nearest allows stand-ins"
        );
        Ok(())
    }
}
