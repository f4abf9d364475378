//! `wasmdig compare`.

mod builds;

use std::{path::PathBuf, str::FromStr};

use anyhow::{Result, bail, ensure};

use super::{
    app::App,
    gate::GateArgs,
    plan,
    runtime_args::{AsOfArgs, SideArg, VersionArgs},
    selection::{MeasureArgs, WorkloadArgs},
    usage,
};
use crate::{
    commands::{
        compare::{self, Compared, Side},
        dry_run,
        measures::each_measure,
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

/// What stands on one side of a comparison.
#[derive(Clone)]
enum Operand {
    Runtime(SideArg),
    Build(PathBuf),
}

impl FromStr for Operand {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        // A version may have a slash, as `nightly/2026-04-05` does.
        let has_folder = text
            .split('@')
            .next()
            .is_some_and(|name| name.contains('/'));
        if has_folder || lower.ends_with(".wasm") || lower.ends_with(".wat") {
            return Ok(Self::Build(text.into()));
        }
        text.parse().map(Self::Runtime)
    }
}

/// Compare two versions, modes or feature sets, or two builds of a module, side by side in one run
///
/// The ratio is B's value over A's, so a time above 1 means that B is slower.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig compare wasmtime@34 wasmtime@46 --quick
  wasmdig compare wasmtime@46:cranelift wasmtime@46:winch --module app.wasm
  wasmdig compare wasmtime@46:lime1 wasmtime@46:lime1+simd128+wide_arithmetic --quick
  wasmdig compare wasmtime wasmtime@pr --local wasmtime@pr=./wasmtime --fail-if-slower 3%
  wasmdig compare old.wasm new.wasm -r wasmtime,node --fail-if-slower 3%")]
pub struct Args {
    /// NAME[@VERSION][:MODE][:FEATURE_SET], `native`, or a .wasm or .wat file
    a: Operand,
    /// The same, for the other side
    b: Operand,
    /// The runtimes to compare two files on
    #[arg(
        short,
        long,
        value_name = "NAME[@VERSION][:MODE],…",
        value_delimiter = ','
    )]
    runtime: Vec<RuntimeSpec>,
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
    fn feature_sets(&self, [a, b]: [&SideArg; 2]) -> Result<[Option<FeatureSet>; 2]> {
        let [for_a, for_b] = each(&self.work.feature_sets()?, "--features")?;
        let sets = [a.feature_set.or(for_a), b.feature_set.or(for_b)];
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
        match (&self.a, &self.b) {
            (Operand::Runtime(a), Operand::Runtime(b)) => self.compare_runtimes(app, [a, b]),
            (Operand::Build(old), Operand::Build(new)) => self.compare_builds(app, [old, new]),
            _ => bail!(usage(
                "give two runtimes or two files; to compare runtimes on one file, name it with --module"
            )),
        }
    }

    fn compare_runtimes(&self, app: &App, [a, b]: [&SideArg; 2]) -> Result<()> {
        ensure!(
            self.runtime.is_empty(),
            usage("-r is for comparing two files; A and B are the runtimes here, so leave it out")
        );
        // The dates are taken in the order typed, since the first is A's.
        let dates = each(&self.as_of.as_typed(app)?, "--as-of")?;
        let sets = self.feature_sets([a, b])?;
        let supplier = app.supplier()?;
        let mut workload = self
            .work
            .workload(&supplier, &Vec::from_iter(sets.into_iter().flatten()))?;
        let settings = self.measure.settings(&workload)?;
        self.gate.check(&settings)?;
        let sides = [
            self.side(&supplier, &a.spec, dates[0], sets[0])?,
            self.side(&supplier, &b.spec, dates[1], sets[1])?,
        ];
        if self.dry_run {
            return print_plan(app, &supplier, &mut workload, &[sides], &settings);
        }
        let context = app.measure_context(&supplier)?;
        let built = build_ahead(&supplier, &mut workload)?;
        let compare =
            |settings: &Settings| compare::compare(&context, &workload, &built, &sides, settings);
        let taken = each_measure(&settings, &workload, compare, |time| time.mixes_compilation)?;
        let all = taken.asked;
        let names = all[0].sides.each_ref().map(|(engine, set)| match set {
            FeatureSet::Native => engine.label(),
            _ if workload.suite.is_prebuilt() => engine.label(),
            _ => format!("{}:{set}", engine.label()),
        });
        let names = names.each_ref().map(String::as_str);
        let blocks_of = |one: &Compared| named(names, one).blocks(one.control.as_ref());
        let mut blocks: Vec<Block> = all.iter().flat_map(blocks_of).collect();
        if let Some(total) = &taken.added_total {
            blocks.extend(blocks_of(total));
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
    let plan = |settings: &Settings| {
        let mut steps = Vec::new();
        for sides in pairs {
            let mut workload = workload.clone();
            steps.extend(dry_run::plan_comparison(
                supplier,
                &db,
                &host,
                &mut workload,
                sides,
                settings,
            )?);
        }
        Ok(steps)
    };
    plan::print(
        app,
        &each_measure(settings, workload, plan, |_| false)?
            .asked
            .concat(),
    )
}
