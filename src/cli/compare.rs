//! `wasmdig compare`.

use std::str::FromStr;

use anyhow::{Result, bail, ensure};

use super::{
    Gate,
    app::App,
    run::print_plan,
    runtime_args::{AsOfArgs, VersionArgs},
    selection::{MeasureArgs, WorkloadArgs},
    usage,
};
use crate::{
    analysis::{comparison::Comparison, figures::Change},
    commands::{compare, dry_run},
    measure::{context::Settings, experiment::Experiment},
    model::{
        feature::FeatureSet,
        names::some_of,
        record::NATIVE,
        selection::{RuntimeSpec, parse_percent},
    },
    report::{comparison, words},
    sys::progress::Progress,
};

/// `NAME[@VERSION][:MODE][:FEATURE_SET]`.
#[derive(Clone)]
struct SideArg(RuntimeSpec, Option<FeatureSet>);

impl FromStr for SideArg {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match text
            .rsplit_once(':')
            .map(|(spec, set)| (spec, FeatureSet::parse_buildable(set)))
        {
            Some((spec, Ok(set))) => Ok(Self(spec.parse()?, Some(set))),
            Some((spec, Err(error))) if spec.contains(':') || text.contains('+') => Err(error),
            _ => Ok(Self(text.parse()?, None)),
        }
    }
}

/// Compare two versions, modes or feature sets, side by side in one run
///
/// The ratio is the time of B over that of A, so above 1 means that B is slower.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig compare wasmtime@34 wasmtime@46 --quick
  wasmdig compare wasmtime@46:cranelift wasmtime@46:winch --module app.wasm
  wasmdig compare wasmtime@46:lime1 wasmtime@46:lime1+simd128+wide_arithmetic --quick
  wasmdig compare wasmtime wasmtime@pr --local wasmtime@pr=./wasmtime --fail-if-slower 3%")]
pub struct Args {
    /// NAME[@VERSION][:MODE][:FEATURE_SET], or `native`
    a: SideArg,
    /// The same, for the other side
    b: SideArg,
    /// Exit with status 3 if B is slower beyond doubt and by this much, or fails a benchmark that A runs
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_if_slower: Option<f64>,
    /// Show what would be downloaded and measured, and how long it would take
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    as_of: AsOfArgs,
    #[command(flatten)]
    versions: VersionArgs,
    #[command(flatten)]
    work: WorkloadArgs,
    #[command(flatten)]
    measure: MeasureArgs,
}

/// One value for both sides, or one each.
fn each<T: Copy>(values: &[T], flag: &str) -> Result<[Option<T>; 2]> {
    ensure!(
        values.len() <= 2,
        usage(format!(
            "{flag} takes one value for both sides, or two: A's and then B's"
        ))
    );
    Ok([values.first().copied(), values.last().copied()])
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        // In the order typed, since the first date is A's.

        let (dates, sets) = (
            each(&self.as_of.as_typed(app)?, "--as-of")?,
            each(&self.work.feature_sets()?, "--features")?,
        );
        let supplier = app.supplier()?;
        let mut sets = [self.a.1.or(sets[0]), self.b.1.or(sets[1])];
        if sets.iter().any(Option::is_some) {
            sets = sets.map(|set| set.or(Some(FeatureSet::Baseline)));
        }
        let mut workload = self
            .work
            .workload(&supplier, &Vec::from_iter(sets.into_iter().flatten()))?;
        let settings = self.measure.settings(&workload)?;
        ensure!(
            self.fail_if_slower.is_none() || settings.rounds > 1,
            usage("--fail-if-slower needs an interval, so at least 2 --rounds")
        );
        let side = |SideArg(spec, _): &SideArg, index: usize| -> Result<compare::Side> {
            let request = (spec.name != NATIVE).then(|| {
                self.versions.request(
                    &supplier,
                    spec,
                    dates[index].unwrap_or(supplier.policy.today),
                )
            });
            Ok((request.transpose()?, sets[index]))
        };
        let sides = [side(&self.a, 0)?, side(&self.b, 1)?];
        if self.dry_run {
            let requests: Vec<_> = sides
                .into_iter()
                .filter_map(|(request, _)| request)
                .collect();
            let native = requests.len() < 2;
            let mut experiment = Experiment {
                workload,
                requests,
                reference: None,
                settings: Settings {
                    again: true,
                    ..settings
                },
            };
            return print_plan(
                app,
                &dry_run::plan(
                    &supplier,
                    &app.db_to_read()?,
                    &app.host()?.host,
                    &mut experiment,
                    native,
                )?,
            );
        }
        let compared = compare::compare(
            &app.measure_context(&supplier)?,
            &mut workload,
            &sides,
            &settings,
        )?;
        let names = compared.sides.each_ref().map(|(engine, set)| match set {
            FeatureSet::Native => engine.label(),
            _ if workload.suite.is_prebuilt() => engine.label(),
            _ => format!("{}:{set}", engine.label()),
        });
        let (names, comparison) = (names.each_ref().map(String::as_str), &compared.comparison);
        let blocks = comparison::comparison_blocks(
            names,
            &compared.stands_for,
            comparison,
            compared.control.as_ref(),
        );
        let printed = app.print_either(
            blocks,
            comparison::comparison_rows(
                names,
                &compared.stands_for,
                comparison,
                &compared.run.run_id,
            ),
        );
        // A reader that has left, such as `head`, must not turn a failed gate into success.
        self.judge(app, comparison).and(printed)
    }

    fn judge(&self, app: &App, comparison: &Comparison) -> Result<()> {
        let broken = comparison.broken();
        ensure!(
            self.fail_if_slower.is_none() || broken.is_empty(),
            Gate(format!("B fails {}, which A runs", some_of(&broken, 5)))
        );
        let Some(overall) = comparison.overall else {
            bail!(
                "nothing could be compared, as too few benchmarks ran on both sides; the view `failures` says why"
            )
        };
        let Some(limit) = self.fail_if_slower else {
            return Ok(());
        };
        let [change, most] = [overall.ratio(), 1.0 + limit].map(words::percent);
        ensure!(
            !comparison.is_slower_by(limit),
            Gate(format!(
                "B is slower: {change} in time, against a limit of {most}"
            ))
        );
        if let Some(high) = Change::of(Some(overall))
            .high
            .filter(|high| *high > 1.0 + limit)
        {
            let high = words::percent(high);
            app.terminal.warn(&format!("the gate passed, but a change of {high} is not ruled out; --precision narrows the interval"));
        }
        Ok(())
    }
}
