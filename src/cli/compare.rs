//! `wasmdig compare`.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Result, bail, ensure};

use super::{
    app::App,
    plan,
    runtime_args::{AsOfArgs, SideArg, VersionArgs},
    selection::{MeasureArgs, WorkloadArgs},
    usage::usage,
};
use crate::{
    commands::{
        compare::{BUILDS, Compared, ComparisonRequest, RequestedSide},
        dry_run,
        executor::Executor,
        gate::Gate,
        measures::PerMeasure,
        selection::module_names,
    },
    measure::context::Settings,
    model::{
        date::Date,
        feature::FeatureSet,
        record::NATIVE,
        selection::{RuntimeSpec, parse_percent},
    },
    report::{
        comparison::{self, flat::NamedComparison},
        document::Section,
        measures,
        table::Table,
        words,
    },
    runtime::supplier::Supplier,
    suite::{script::is_script, workload::Workload},
    sys::redact::has_private_path,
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
        if has_folder || lower.ends_with(".wasm") || lower.ends_with(".wat") || is_script(text) {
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
    /// NAME[@VERSION][:MODE][:FEATURE_SET], `native`, or a module or a script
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
    /// Exit with status 3 if B is worse beyond doubt and by this much in any measure, or fails a benchmark that A runs
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_if_slower: Option<f64>,
    /// Also exit with status 3 if a change past that limit cannot be ruled out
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
    fn gate(&self) -> Gate {
        Gate {
            limit: self.fail_if_slower,
            strict: self.strict,
        }
    }

    fn settings(&self, workload: &mut Workload) -> Result<Settings> {
        let settings = self.measure.settings(workload)?;
        ensure!(
            self.fail_if_slower.is_none() || settings.rounds > 1,
            usage("--fail-if-slower needs an interval, so at least 2 --rounds")
        );
        Ok(settings)
    }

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
    ) -> Result<RequestedSide> {
        let date = date.unwrap_or(supplier.policy.today);
        let request = (spec.name != NATIVE).then(|| self.versions.request(supplier, spec, date));
        Ok(RequestedSide {
            request: request.transpose()?,
            feature_set,
        })
    }

    fn of_runtimes(
        &self,
        app: &App,
        supplier: &Supplier,
        [a, b]: [&SideArg; 2],
    ) -> Result<ComparisonRequest> {
        ensure!(
            self.runtime.is_empty(),
            usage("-r is for comparing two files; A and B are the runtimes here, so leave it out")
        );
        self.versions.check_local_builds([&a.spec, &b.spec])?;
        // The dates are taken in the order typed, since the first is A's.
        let dates = each(&self.as_of.as_typed(app)?, "--as-of")?;
        let sets = self.feature_sets([a, b])?;
        let named_sets: Vec<FeatureSet> = sets.into_iter().flatten().collect();
        let mut workload = self.work.workload(supplier, &named_sets)?;
        let settings = self.settings(&mut workload)?;
        let sides = [
            self.side(supplier, &a.spec, dates[0], sets[0])?,
            self.side(supplier, &b.spec, dates[1], sets[1])?,
        ];
        Ok(ComparisonRequest {
            workload,
            old_build: None,
            pairs: vec![sides],
            settings,
        })
    }

    fn of_builds(
        &self,
        app: &App,
        supplier: &Supplier,
        [old, new]: [&Path; 2],
    ) -> Result<ComparisonRequest> {
        ensure!(
            !self.runtime.is_empty(),
            usage("say which runtimes to compare the two files on, as in -r wasmtime,node")
        );
        self.versions.check_local_builds(&self.runtime)?;
        let old_build = Some(self.work.of_build(supplier, old)?);
        let mut workload = self.work.of_build(supplier, new)?;
        ensure!(
            !workload.suite.has_native(),
            usage("the two files are compared with each other, so leave out --native")
        );
        let settings = self.settings(&mut workload)?;
        let dates = self.as_of.dates(app)?;
        let mut pairs = Vec::new();
        for spec in &self.runtime {
            let count = if spec.version.is_some() {
                1
            } else {
                dates.len()
            };
            for date in &dates[..count] {
                let request = self.versions.request(supplier, spec, *date)?;
                pairs.push(BUILDS.map(|build| RequestedSide {
                    request: Some(request.clone()),
                    feature_set: Some(build),
                }));
            }
        }
        Ok(ComparisonRequest {
            workload,
            old_build,
            pairs,
            settings,
        })
    }

    pub fn run(self, app: &App) -> Result<()> {
        let supplier = app.supplier()?;
        let request = match (&self.a, &self.b) {
            (Operand::Runtime(a), Operand::Runtime(b)) => {
                self.of_runtimes(app, &supplier, [a, b])?
            }
            (Operand::Build(old), Operand::Build(new)) => {
                self.of_builds(app, &supplier, [old, new])?
            }
            _ => bail!(usage(
                "give two runtimes or two files; to compare runtimes on one file, name it with --module"
            )),
        };
        let dry_run = |executor: Executor| dry_run::of_comparison(executor, &request);
        if self.dry_run {
            return plan::print_dry_run(app, &supplier, dry_run);
        }
        let context = plan::begin(app, &supplier, dry_run)?;
        let compared = request.run(&context)?;
        match (&self.a, &self.b) {
            (Operand::Build(old), Operand::Build(new)) => {
                self.print_builds(app, [old, new], &compared)
            }
            _ => self.print_runtimes(app, &request, &compared),
        }
    }

    fn print_runtimes(
        &self,
        app: &App,
        request: &ComparisonRequest,
        taken: &PerMeasure<Vec<Compared>>,
    ) -> Result<()> {
        let all: Vec<&Compared> = taken.asked.iter().flatten().collect();
        let names = all[0]
            .comparison
            .sides
            .each_ref()
            .map(|(engine, set)| match set {
                FeatureSet::Native => engine.label(),
                _ if request.workload.suite.is_prebuilt() => engine.label(),
                _ => format!("{}:{set}", engine.label()),
            });
        let names = names.each_ref().map(String::as_str);
        let section = |one: &Compared| {
            let marked = [0, 1].map(|side| marked(names[side], &one.stands_for[side]));
            comparison::section(&marked, &one.comparison)
        };
        // Where `total` was added it is the fair figure, and so the headline.
        let mut sections = Vec::new();
        for total in taken.added_total.iter().flatten() {
            sections.push(section(total));
            sections.push(Section::text(format!("{}.", measures::WHY_TOTAL)));
        }
        sections.extend(all.iter().copied().map(section));
        let rows = all
            .iter()
            .map(|one| named(names, one).rows(&one.run.run_id));
        app.print_either(&sections, Table::stacked(rows))?;
        let judged = all.iter().map(|one| ("B".to_owned(), &one.comparison));
        self.gate()
            .judge(&*app.terminal, &judged.collect::<Vec<_>>())
    }

    fn print_builds(
        &self,
        app: &App,
        files: [&Path; 2],
        taken: &PerMeasure<Vec<Compared>>,
    ) -> Result<()> {
        let typed = files.map(|file| file.display().to_string());
        let files = if typed.iter().any(|file| has_private_path(file)) {
            let names = module_names(&files.map(Path::to_owned));
            let last_part =
                |file: &Path| file.file_name().unwrap_or_default().display().to_string();
            let names = names.and_then(|names| names.try_into().ok());
            names.unwrap_or_else(|| files.map(last_part))
        } else {
            typed
        };
        let files = files.each_ref().map(String::as_str);
        let mut rows = Vec::new();
        let mut on_runtimes = Vec::new();
        let mut judged = Vec::new();
        for one in taken.asked.iter().flatten() {
            let engine = &one.comparison.sides[0].0;
            rows.push(named(files, one).summary_row(&one.run.run_id));
            let runtime = format!(
                "{} {}",
                words::engine(&engine.runtime, &engine.mode),
                engine.version
            );
            on_runtimes.push((marked(&runtime, &one.stands_for[0]), &one.comparison));
            judged.push((
                format!("{} on {}", files[1], engine.label()),
                &one.comparison,
            ));
        }
        app.print_either(
            &[comparison::section_of_builds(files, &on_runtimes)],
            Table::stacked(rows),
        )?;
        self.gate().judge(&*app.terminal, &judged)
    }
}

/// A side's name, with the version that it stands in for.
fn marked(name: &str, stands_for: &Option<String>) -> String {
    match stands_for {
        Some(wanted) => format!("{name}* (for {wanted})"),
        None => name.to_owned(),
    }
}

fn named<'a>(names: [&'a str; 2], compared: &'a Compared) -> NamedComparison<'a> {
    NamedComparison {
        names,
        stands_for: &compared.stands_for,
        comparison: &compared.comparison,
    }
}
