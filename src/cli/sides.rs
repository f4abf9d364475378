//! The two sides of `compare` and `explain`, and all that says how to measure them.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Result, bail, ensure};

use super::{
    app::App,
    runtime_args::{AsOfArgs, SideArg, VersionArgs},
    selection::{MeasureArgs, WorkloadArgs},
    usage::usage,
};
use crate::{
    analysis::comparison::Comparison,
    commands::{
        compare::{BUILDS, ComparisonRequest, RequestedSide},
        selection::module_names,
    },
    model::{date::Date, feature::FeatureSet, record::NATIVE, selection::RuntimeSpec},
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

#[derive(clap::Args)]
pub struct SidesArgs {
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

impl SidesArgs {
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
        let settings = self.measure.settings(&mut workload)?;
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
        let settings = self.measure.settings(&mut workload)?;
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

    pub fn request(&self, app: &App, supplier: &Supplier) -> Result<ComparisonRequest> {
        match (&self.a, &self.b) {
            (Operand::Runtime(a), Operand::Runtime(b)) => self.of_runtimes(app, supplier, [a, b]),
            (Operand::Build(old), Operand::Build(new)) => self.of_builds(app, supplier, [old, new]),
            _ => bail!(usage(
                "give two runtimes or two files; to compare runtimes on one file, name it with --module"
            )),
        }
    }

    fn files(&self) -> Option<[&Path; 2]> {
        match (&self.a, &self.b) {
            (Operand::Build(old), Operand::Build(new)) => Some([old, new]),
            _ => None,
        }
    }

    /// What two builds are called in results, which hold no private path.
    pub fn file_names(&self) -> Option<[String; 2]> {
        let files = self.files()?;
        let typed = files.map(|file| file.display().to_string());
        if !typed.iter().any(|file| has_private_path(file)) {
            return Some(typed);
        }
        let names = module_names(&files.map(Path::to_owned));
        let last_part = |file: &Path| file.file_name().unwrap_or_default().display().to_string();
        let names = names.and_then(|names| names.try_into().ok());
        Some(names.unwrap_or_else(|| files.map(last_part)))
    }

    /// The words that name the two sides of a comparison again, whatever the date. The sides come
    /// first.
    pub fn pinned_words(&self, workload: &Workload, comparison: &Comparison) -> Vec<String> {
        let Some(files) = self.files() else {
            return runtime_names(workload, comparison).into();
        };
        let [old, new] = files.map(|file| file.display().to_string());
        vec![old, new, "-r".to_owned(), comparison.sides[0].0.label()]
    }
}

/// The names of two runtimes, each with its feature set if the workload has a choice of them.
pub fn runtime_names(workload: &Workload, comparison: &Comparison) -> [String; 2] {
    comparison.sides.each_ref().map(|(engine, set)| match set {
        FeatureSet::Native => engine.label(),
        _ if workload.suite.is_prebuilt() => engine.label(),
        _ => format!("{}:{set}", engine.label()),
    })
}

/// A side's name, with the version that it stands in for.
pub fn marked(name: &str, stands_for: &Option<String>) -> String {
    match stands_for {
        Some(wanted) => format!("{name}* (for {wanted})"),
        None => name.to_owned(),
    }
}
