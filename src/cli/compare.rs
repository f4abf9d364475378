//! `wasmdig compare`.

use std::str::FromStr;

use anyhow::{Result, bail, ensure};

use super::{
    Gate,
    app::App,
    plan,
    runtime_args::{AsOfArgs, VersionArgs},
    selection::{MeasureArgs, WorkloadArgs},
    usage,
};
use crate::{
    analysis::{comparison::Comparison, figures::Change},
    commands::{
        compare::{self, Side},
        dry_run,
    },
    model::{
        date::Date,
        feature::FeatureSet,
        names::some_of,
        record::NATIVE,
        selection::{RuntimeSpec, parse_percent},
    },
    report::{comparison::NamedComparison, words},
    runtime::supplier::Supplier,
    sys::progress::Progress,
};

/// `NAME[@VERSION][:MODE][:FEATURE_SET]`.
#[derive(Clone)]
struct SideArg {
    spec: RuntimeSpec,
    feature_set: Option<FeatureSet>,
}

impl FromStr for SideArg {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let split = text.rsplit_once(':');
        let (spec, feature_set) =
            match split.map(|(spec, set)| (spec, FeatureSet::parse_buildable(set))) {
                Some((spec, Ok(set))) => (spec, Some(set)),
                // A single last part that is no feature set is a mode, unless it has a `+`.
                Some((spec, Err(error))) if spec.contains(':') || text.contains('+') => {
                    return Err(error);
                }
                _ => (text, None),
            };
        Ok(Self {
            spec: spec.parse()?,
            feature_set,
        })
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
    /// Also exit with status 3 if a slowdown past that limit cannot be ruled out
    #[arg(long, requires = "fail_if_slower")]
    strict: bool,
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
    /// Each side's feature set. Once one side has one, the other's default is the baseline.
    fn feature_sets(&self) -> Result<[Option<FeatureSet>; 2]> {
        let [for_a, for_b] = each(&self.work.feature_sets()?, "--features")?;
        let sets = [self.a.feature_set.or(for_a), self.b.feature_set.or(for_b)];
        let default = sets
            .iter()
            .any(Option::is_some)
            .then_some(FeatureSet::Baseline);
        Ok(sets.map(|set| set.or(default)))
    }

    fn side(
        &self,
        supplier: &Supplier,
        spec: &RuntimeSpec,
        date: Option<Date>,
        feature_set: Option<FeatureSet>,
    ) -> Result<Side> {
        let date = date.unwrap_or(supplier.policy.today);
        let request = (spec.name != NATIVE).then(|| self.versions.request(supplier, spec, date));
        Ok(Side {
            request: request.transpose()?,
            feature_set,
        })
    }

    pub fn run(self, app: &App) -> Result<()> {
        // The dates are taken in the order typed, since the first is A's.
        let dates = each(&self.as_of.as_typed(app)?, "--as-of")?;
        let sets = self.feature_sets()?;
        let supplier = app.supplier()?;
        let mut workload = self
            .work
            .workload(&supplier, &Vec::from_iter(sets.into_iter().flatten()))?;
        let settings = self.measure.settings(&workload)?;
        ensure!(
            self.fail_if_slower.is_none() || settings.rounds > 1,
            usage("--fail-if-slower needs an interval, so at least 2 --rounds")
        );
        let sides = [
            self.side(&supplier, &self.a.spec, dates[0], sets[0])?,
            self.side(&supplier, &self.b.spec, dates[1], sets[1])?,
        ];
        if self.dry_run {
            let db = app.db_to_read()?;
            let host = app.host()?.host;
            let steps =
                dry_run::plan_comparison(&supplier, &db, &host, &mut workload, &sides, &settings)?;
            return plan::print(app, &steps);
        }
        let context = app.measure_context(&supplier)?;
        let compared = compare::compare(&context, &mut workload, &sides, &settings)?;
        let names = compared.sides.each_ref().map(|(engine, set)| match set {
            FeatureSet::Native => engine.label(),
            _ if workload.suite.is_prebuilt() => engine.label(),
            _ => format!("{}:{set}", engine.label()),
        });
        let named = NamedComparison {
            names: names.each_ref().map(String::as_str),
            stands_for: &compared.stands_for,
            comparison: &compared.comparison,
        };
        app.print_either(
            named.blocks(compared.control.as_ref()),
            named.rows(&compared.run.run_id),
        )?;
        self.judge(app, &compared.comparison)
    }

    fn judge(&self, app: &App, comparison: &Comparison) -> Result<()> {
        let interrupted = comparison.interrupted();
        ensure!(
            interrupted.is_empty(),
            "{} was interrupted each time it ran, so the comparison is incomplete; run the same \
             command again",
            some_of(&interrupted, 5)
        );
        let broken = comparison.broken();
        ensure!(
            self.fail_if_slower.is_none() || broken.is_empty(),
            Gate(format!("B fails {}, which A runs", some_of(&broken, 5)))
        );
        let Some(overall) = comparison.overall else {
            bail!(
                "nothing could be compared, as too few benchmarks ran on both sides; the view \
                 `failures` says why"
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
        let doubt = match Change::of(Some(overall)).high {
            Some(high) if high <= 1.0 + limit => return Ok(()),
            Some(high) => format!("a change of {} is not ruled out", words::percent(high)),
            None => "its interval has no upper end".to_owned(),
        };
        let doubt = format!("{doubt}; --precision narrows the interval");
        ensure!(
            !self.strict,
            Gate(format!("B may be past the limit of {most}: {doubt}"))
        );
        app.terminal.warn(&format!("the gate passed, but {doubt}"));
        Ok(())
    }
}
