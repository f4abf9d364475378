//! The sides of `compare` and `explain`, and all that says how to measure them.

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
        compare::{ComparisonRequest, MAX_SIDES, RequestedSide},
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
    /// The same, for the side that is set against A
    b: Operand,
    /// Further sides, each set against A in the same run
    more: Vec<Operand>,
    /// The runtimes to compare files on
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

/// One value for all of `count` sides, or one each.
fn each<T: Copy>(values: &[T], count: usize, flag: &str) -> Result<Vec<Option<T>>> {
    if values.len() <= 1 {
        return Ok(vec![values.first().copied(); count]);
    }
    ensure!(
        values.len() == count,
        usage(format!(
            "{flag} takes one value for all sides, or one for each of the {count}, starting with \
             A's and then B's"
        ))
    );
    Ok(values.iter().copied().map(Some).collect())
}

impl SidesArgs {
    /// Each side's feature set. Once one side has one, the others' default is the baseline.
    fn feature_sets(&self, sides: &[&SideArg]) -> Result<Vec<Option<FeatureSet>>> {
        let listed = each(&self.work.feature_sets()?, sides.len(), "--features")?;
        let sets = (sides.iter().zip(&listed)).map(|(side, listed)| side.feature_set.or(*listed));
        let has_any = sets.clone().any(|set| set.is_some());
        let default = has_any.then_some(FeatureSet::Baseline);
        Ok(sets.map(|set| set.or(default)).collect())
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
        named: &[&SideArg],
    ) -> Result<ComparisonRequest> {
        ensure!(
            self.runtime.is_empty(),
            usage("-r is for comparing files; the sides are the runtimes here, so leave it out")
        );
        self.versions
            .check_local_builds(named.iter().map(|side| &side.spec))?;
        // The dates are taken in the order typed, since the first is A's.
        let dates = each(&self.as_of.as_typed(app)?, named.len(), "--as-of")?;
        let sets = self.feature_sets(named)?;
        let named_sets: Vec<FeatureSet> = sets.iter().flatten().copied().collect();
        let mut workload = self.work.workload(supplier, &named_sets)?;
        let settings = self.measure.settings(&mut workload)?;
        let side = |at: usize| self.side(supplier, &named[at].spec, dates[at], sets[at]);
        Ok(ComparisonRequest {
            workload,
            earlier_builds: Vec::new(),
            groups: vec![(0..named.len()).map(side).collect::<Result<_>>()?],
            settings,
        })
    }

    fn of_builds(
        &self,
        app: &App,
        supplier: &Supplier,
        files: &[&Path],
    ) -> Result<ComparisonRequest> {
        ensure!(
            !self.runtime.is_empty(),
            usage("say which runtimes to compare the files on, as in -r wasmtime,node")
        );
        self.versions.check_local_builds(&self.runtime)?;
        let builds = files.iter().map(|file| self.work.of_build(supplier, file));
        let mut earlier_builds = builds.collect::<Result<Vec<_>>>()?;
        let mut workload = earlier_builds.pop().expect("there are two files or more");
        ensure!(
            !workload.suite.has_native(),
            usage("the files are compared with each other, so leave out --native")
        );
        let settings = self.measure.settings(&mut workload)?;
        let dates = self.as_of.dates(app)?;
        let mut groups = Vec::new();
        for spec in &self.runtime {
            let count = if spec.version.is_some() {
                1
            } else {
                dates.len()
            };
            for date in &dates[..count] {
                let request = self.versions.request(supplier, spec, *date)?;
                let side = |label: &FeatureSet| RequestedSide {
                    request: Some(request.clone()),
                    feature_set: Some(*label),
                };
                groups.push(FeatureSet::BUILDS[..files.len()].iter().map(side).collect());
            }
        }
        Ok(ComparisonRequest {
            workload,
            earlier_builds,
            groups,
            settings,
        })
    }

    fn operands(&self) -> impl Iterator<Item = &Operand> {
        [&self.a, &self.b].into_iter().chain(&self.more)
    }

    pub fn request(&self, app: &App, supplier: &Supplier) -> Result<ComparisonRequest> {
        ensure!(
            self.operands().count() <= MAX_SIDES,
            usage(format!(
                "at most {MAX_SIDES} sides are compared at once; split them up, with the same A \
                 in each command"
            ))
        );
        let runtimes = self.operands().map(|operand| match operand {
            Operand::Runtime(side) => Some(side),
            Operand::Build(_) => None,
        });
        match (runtimes.collect::<Option<Vec<_>>>(), self.files()) {
            (Some(runtimes), _) => self.of_runtimes(app, supplier, &runtimes),
            (_, Some(files)) => self.of_builds(app, supplier, &files),
            _ => bail!(usage(
                "give only runtimes or only files; to compare runtimes on one file, name it with \
                 --module, and to compare files on runtimes, list those as in -r wasmtime,node"
            )),
        }
    }

    /// The sides, if all are files.
    fn files(&self) -> Option<Vec<&Path>> {
        let files = self.operands().map(|operand| match operand {
            Operand::Build(file) => Some(file.as_path()),
            Operand::Runtime(_) => None,
        });
        files.collect()
    }

    /// What the builds are called in results, which hold no private path.
    pub fn file_names(&self) -> Option<Vec<String>> {
        let files: Vec<PathBuf> = self.files()?.into_iter().map(Path::to_owned).collect();
        let typed: Vec<String> = files.iter().map(|it| it.display().to_string()).collect();
        if !typed.iter().any(|file| has_private_path(file)) {
            return Some(typed);
        }
        let last_part = |file: &PathBuf| file.file_name().unwrap_or_default().display().to_string();
        Some(module_names(&files).unwrap_or_else(|| files.iter().map(last_part).collect()))
    }

    /// The words that name the two sides of a comparison again, whatever the date. The sides come
    /// first.
    pub fn pinned_words(&self, workload: &Workload, comparison: &Comparison) -> Vec<String> {
        let Some(files) = self.files() else {
            return runtime_names(workload, comparison).into();
        };
        let [old, new] = [0, comparison.place].map(|place| files[place].display().to_string());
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
