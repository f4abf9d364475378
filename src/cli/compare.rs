//! `wasmdig compare`.

use std::str::FromStr;

use anyhow::{Result, ensure};

use super::{
    app::App,
    gate::GateArgs,
    plan,
    runtime_args::{AsOfArgs, VersionArgs},
    selection::{MeasureArgs, WorkloadArgs, may_add_total},
    usage,
};
use crate::{
    commands::{
        compare::{self, Compared, Side},
        dry_run,
    },
    measure::{context::Settings, experiment::build_ahead},
    model::{date::Date, feature::FeatureSet, record::NATIVE, selection::RuntimeSpec},
    report::{
        comparison::NamedComparison,
        measures,
        table::{Block, Table},
    },
    runtime::supplier::Supplier,
    suite::workload::Workload,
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
/// The ratio is B's value over A's, so a time above 1 means that B is slower.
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
    #[command(flatten)]
    gate: GateArgs,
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
        self.gate.check(&settings)?;
        let sides = [
            self.side(&supplier, &self.a.spec, dates[0], sets[0])?,
            self.side(&supplier, &self.b.spec, dates[1], sets[1])?,
        ];
        if self.dry_run {
            return print_plan(app, &supplier, &mut workload, &[sides], &settings);
        }
        let context = app.measure_context(&supplier)?;
        let built = build_ahead(&supplier, &mut workload)?;
        let compare =
            |settings: &Settings| compare::compare(&context, &workload, &built, &sides, settings);
        let each = settings.each_measure(workload.usual_measures());
        let all: Vec<Compared> = each.iter().map(compare).collect::<Result<_>>()?;
        let names = all[0].sides.each_ref().map(|(engine, set)| match set {
            FeatureSet::Native => engine.label(),
            _ if workload.suite.is_prebuilt() => engine.label(),
            _ => format!("{}:{set}", engine.label()),
        });
        let names = names.each_ref().map(String::as_str);
        let blocks_of = |one: &Compared| named(names, one).blocks(one.control.as_ref());
        let mut blocks: Vec<Block> = all.iter().flat_map(blocks_of).collect();
        if all[0].mixes_compilation && may_add_total(app, &settings, &workload) {
            blocks.extend(blocks_of(&compare(&settings.companion())?));
            blocks.push(Block::Text(format!("{}.", measures::WHY_TOTAL)));
        }
        let rows = all
            .iter()
            .map(|one| named(names, one).rows(&one.run.run_id));
        app.print_either(blocks, Table::stacked(rows))?;
        let judged = all.iter().map(|one| ("B".to_owned(), &one.comparison));
        self.gate.judge(app, &Vec::from_iter(judged))
    }
}

fn named<'a>(names: [&'a str; 2], compared: &'a Compared) -> NamedComparison<'a> {
    NamedComparison {
        names,
        stands_for: &compared.stands_for,
        comparison: &compared.comparison,
    }
}

/// Prints what comparing each of the `pairs` would take.
fn print_plan(
    app: &App,
    supplier: &Supplier,
    workload: &mut Workload,
    pairs: &[[Side; 2]],
    settings: &Settings,
) -> Result<()> {
    let db = app.db_to_read()?;
    let host = app.host()?.host;
    let mut steps = Vec::new();
    for settings in settings.each_measure(workload.usual_measures()) {
        for sides in pairs {
            steps.extend(dry_run::plan_comparison(
                supplier, &db, &host, workload, sides, &settings,
            )?);
        }
    }
    plan::print(app, &steps)
}
