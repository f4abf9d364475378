//! The part of a suite that was selected, and the series that measuring it belongs to.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Result, bail, ensure};

use super::{
    http, identity,
    manifest::{Benchmark, Blob, Suite, with_single_braces},
    preopened::Preopened,
    spec::{BuildOption, Clock},
};
use crate::{
    manifest::ManifestFiles,
    model::{
        digest::Sha256,
        feature::{FeatureSet, ModuleKind, ModuleKinds},
        measure::Measure,
        names::{Named, unknown},
        record::{Aggregate, EngineIdentity, Kind, NATIVE, Series},
        selection::Shard,
    },
    runtime::{programs::Programs, variant::Variant},
    suite::module::Modules,
    sys::redact::Redactor,
};

const BUDGET_MS: u32 = 50;
const QUICK_ROUNDS: u32 = 6;
const QUICK_SURVEY_ROUNDS: u32 = 4;

/// What to take of a suite. Anything left empty is the suite's default.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// Names or globs.
    pub benchmarks: Vec<String>,
    pub quick: bool,
    pub feature_sets: Vec<FeatureSet>,
    pub options: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Workload {
    pub suite: Suite,
    pub benchmarks: Vec<Benchmark>,
    /// Of a prebuilt suite, none until its modules have been read.
    pub feature_sets: Vec<FeatureSet>,
    pub options: Vec<String>,
    pub quick: bool,
    /// False if no measure of the command runs a module's work, so that a library will do.
    pub needs_entry: bool,
    /// False in a dry run, whose scripts go without their pinned packages.
    pub may_fetch: bool,
    /// The C harness, if wasmdig builds the suite.
    pub harness: BTreeMap<String, Blob>,
    /// The compiler that builds it, if wasmdig does.
    pub zig_version: String,
    /// What the benchmarks' preopened folders hold, by the names that the manifest gives them.
    pub preopened: BTreeMap<String, Arc<Preopened>>,
    /// The digests that a snapshot demands, by feature set and benchmark.
    pub pinned: BTreeMap<FeatureSet, BTreeMap<String, Sha256>>,
    /// See [`Series::timed_build`].
    pub timed_build: Option<Sha256>,
}

fn select(suite: &Suite, filter: &Filter) -> Result<Vec<Benchmark>> {
    let quick = suite
        .spec
        .quick
        .as_ref()
        .filter(|_| filter.quick && filter.benchmarks.is_empty());
    let mut chosen: BTreeMap<&str, &Benchmark> = BTreeMap::new();
    for pattern in quick.unwrap_or(&filter.benchmarks) {
        let exact = suite
            .benchmarks
            .iter()
            .find(|benchmark| benchmark.name == *pattern);
        if let Some(reason) = exact.and_then(|benchmark| benchmark.keys.exclude.as_ref()) {
            bail!(
                "the benchmark `{pattern}` is excluded from {}: {reason}",
                suite.spec.name
            );
        }
        let glob = globset::Glob::new(pattern)
            .ok()
            .map(|glob| glob.compile_matcher());
        let found: Vec<&Benchmark> = exact.map_or_else(
            || {
                suite
                    .runnable()
                    .filter(|one| glob.as_ref().is_some_and(|glob| glob.is_match(&one.name)))
                    .collect()
            },
            |one| vec![one],
        );
        ensure!(
            !found.is_empty(),
            unknown(
                "benchmark",
                pattern,
                suite.runnable().map(|benchmark| &benchmark.name)
            )
        );
        chosen.extend(
            found
                .into_iter()
                .map(|benchmark| (benchmark.name.as_str(), benchmark)),
        );
    }
    Ok(if chosen.is_empty() {
        suite.runnable().cloned().collect()
    } else {
        chosen.into_values().cloned().collect()
    })
}

fn read_preopened(
    suite: &Suite,
    benchmarks: &[Benchmark],
    own_files: &[PathBuf],
) -> Result<BTreeMap<String, Arc<Preopened>>> {
    let mut all = BTreeMap::new();
    for benchmark in benchmarks {
        for (name, _) in benchmark.dirs() {
            let folder = suite.base.join(name);
            ensure!(
                folder.is_dir(),
                "the benchmark `{}` preopens {}, which is not a folder; write it as HOST or \
                 HOST::GUEST",
                benchmark.name,
                folder.display()
            );
            if !all.contains_key(name) {
                all.insert(name.to_owned(), Preopened::read(&folder, own_files)?.into());
            }
        }
    }
    Ok(all)
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items.dedup();
    items
}

impl Workload {
    pub fn new(
        library: &ManifestFiles,
        zig_version: &str,
        suite: Suite,
        filter: &Filter,
        own_files: &[PathBuf],
    ) -> Result<Self> {
        for option in &filter.options {
            ensure!(
                suite.spec.option.contains_key(option)
                    || http::Setting::in_option(option).is_some(),
                unknown(
                    &format!("option of {}", suite.spec.name),
                    option,
                    suite.spec.option.keys()
                )
            );
        }
        let feature_sets = match (suite.is_prebuilt(), filter.feature_sets.is_empty()) {
            (true, true) => Vec::new(),
            (true, false) => bail!(
                "--features does not apply to prebuilt modules: wasmdig reads what they need; \
                 leave it out"
            ),
            (false, true) => suite
                .spec
                .features
                .clone()
                .filter(|sets| !sets.is_empty())
                .unwrap_or(vec![FeatureSet::Baseline]),
            (false, false) => filter.feature_sets.clone(),
        };
        let harness = if suite.is_hermetic() {
            library.list("harness")?
        } else {
            Default::default()
        };
        let harness = harness
            .into_iter()
            .map(|name| {
                Ok((
                    name.clone(),
                    Blob::of(library.text(&format!("harness/{name}"))?.body.into_bytes()),
                ))
            })
            .collect::<Result<_>>()?;
        let mut benchmarks = select(&suite, filter)?;
        for benchmark in &benchmarks {
            benchmark.check_calls_are_public(suite.redactor())?;
        }
        let options = http::apply(&filter.options, &mut benchmarks)?;
        Ok(Self {
            preopened: read_preopened(&suite, &benchmarks, own_files)?,
            suite,
            benchmarks,
            feature_sets: sorted(feature_sets),
            options: sorted(options),
            quick: filter.quick,
            needs_entry: true,
            may_fetch: true,
            harness,
            zig_version: zig_version.to_owned(),
            pinned: BTreeMap::new(),
            timed_build: None,
        })
    }

    /// What it asks of a runtime. `built` must hold its modules unless the suite is hermetic.
    pub fn programs(&self, built: &Modules) -> Programs {
        let modules = built
            .iter()
            .filter(|((set, _), _)| *set != FeatureSet::Native);
        let mut kinds = self.built_kinds();
        kinds.extend(modules.map(|(_, module)| module.facts.kind));
        Programs {
            topics: self.benchmarks.iter().flat_map(Benchmark::topics).collect(),
            kinds,
        }
    }

    /// The kinds of program that wasmdig's own build makes of it. Other suites' programs must be read.
    fn built_kinds(&self) -> ModuleKinds {
        let kind = |set: &FeatureSet| match set {
            _ if self.suite.is_of_servers() => ModuleKind::Http,
            FeatureSet::Wasip2 => ModuleKind::Command,
            _ => ModuleKind::Core,
        };
        let sets = self.feature_sets.iter();
        sets.filter(|_| self.suite.is_hermetic())
            .map(kind)
            .collect()
    }

    /// What is measured of it if nothing is asked for.
    pub fn usual_measures(&self) -> &'static [Measure] {
        if self.suite.is_of_servers() {
            &[Measure::Throughput, Measure::P50, Measure::P99]
        } else {
            &[Measure::Time]
        }
    }

    /// Refuses a measure that its benchmarks do not have.
    pub fn check_measure(&self, measure: Measure) -> Result<()> {
        if self.suite.is_of_servers() {
            ensure!(
                !matches!(measure, Measure::Startup | Measure::Total),
                "a server has no measure `{measure}`; choose another, such as throughput or p99"
            );
            return Ok(());
        }
        ensure!(
            measure != Measure::WasmSize || !self.suite.is_of_scripts(),
            "a script has no measure `{measure}`; give the .wasm file that it loads as the --module"
        );
        ensure!(
            !measure.is_of_servers(),
            "only a server has the measure `{measure}`; choose another, or --suite http"
        );
        Ok(())
    }

    /// Refuses copies of a server that would have fewer threads in all than one server has.
    pub fn check_copies(&self, copies: u32) -> Result<()> {
        for table in self.benchmarks.iter().flat_map(|one| &one.keys.http) {
            let threads = http::THREADS.of(table);
            ensure!(
                threads == 1 || threads.is_multiple_of(copies),
                "{copies} servers cannot share out {threads} threads evenly; give --threads as a \
                 multiple of --copies"
            );
        }
        Ok(())
    }

    /// Whether each of its benchmarks is a whole program, timed from its start to its end.
    pub fn is_of_whole_programs(&self) -> bool {
        self.benchmarks
            .iter()
            .all(|benchmark| benchmark.clock() == Clock::Process)
    }

    pub fn budget_ns(&self) -> u64 {
        let usual = if self.suite.is_of_servers() {
            http::BUDGET_MS
        } else {
            BUDGET_MS
        };
        u64::from(self.suite.spec.budget_ms.map_or(usual, u32::from)) * 1_000_000
    }

    /// A mean over few benchmarks averages out less noise, so it gets more rounds.
    pub fn default_rounds(&self) -> u32 {
        let usual = self.suite.spec.rounds.map_or_else(
            || 240usize.div_ceil(self.benchmarks.len()).clamp(10, 24) as u32,
            u32::from,
        );
        if self.quick {
            usual.min(QUICK_ROUNDS)
        } else {
            usual
        }
    }

    /// The rounds of a quick survey in which everything takes turns. Four of those give narrower
    /// intervals than many more in sequence, and a quick survey is what a newcomer waits for.
    pub fn rounds_in_turns(&self) -> Option<u32> {
        (self.quick && self.suite.is_hermetic()).then_some(QUICK_SURVEY_ROUNDS)
    }

    pub fn of_shard(&self, shard: Shard) -> Vec<&Benchmark> {
        // The two benchmarks of a pair are compared with each other, so they share a machine.
        let lead = |name: &'_ str| {
            self.suite
                .spec
                .pair
                .iter()
                .find(|pair| pair.after == name)
                .map_or(name.to_owned(), |pair| pair.before.clone())
        };
        let leads = sorted(
            self.benchmarks
                .iter()
                .map(|benchmark| lead(&benchmark.name))
                .collect(),
        );
        self.benchmarks
            .iter()
            .filter(|benchmark| {
                leads
                    .binary_search(&lead(&benchmark.name))
                    .is_ok_and(|place| shard.owns(place))
            })
            .collect()
    }

    /// Those of its options that the suite defines. The others shape a server's load.
    pub fn build_options(&self) -> impl Iterator<Item = &BuildOption> {
        self.options
            .iter()
            .filter_map(|name| self.suite.spec.option.get(name))
    }

    /// What `{flags}` stands for on the target of this name.
    pub fn flags(&self, target: &str) -> Vec<String> {
        let build = self.suite.build();
        let keys = match target.parse() {
            Ok(FeatureSet::Native) => vec![target],
            Ok(set @ FeatureSet::Wasip2) => vec!["wasm", set.compiled_as().name()],
            _ => vec!["wasm", target],
        };
        let tables = [&build.flags]
            .into_iter()
            .chain(self.build_options().map(|option| &option.flags));
        tables
            .flat_map(|table| keys.iter().filter_map(|key| table.get(*key)))
            .flatten()
            .cloned()
            .collect()
    }

    /// A digest of every byte that a hermetic build reads. It names builds in the cache, so unlike
    /// the series it changes with any edit at all.
    pub fn build_key(&self) -> Sha256 {
        let inputs: Vec<_> = self
            .suite
            .build_inputs
            .iter()
            .map(|name| (name, &self.suite.files[name].sha256))
            .collect();
        let harness: Vec<_> = self
            .harness
            .iter()
            .map(|(name, blob)| (name, &blob.sha256))
            .collect();
        // Caches and bundles hold builds under this key, so the labels after `NewBuild` stay out.
        let flags: Vec<_> = FeatureSet::ALL
            .iter()
            .filter(|target| **target <= FeatureSet::NewBuild)
            .filter(|target| target.compiled_as() == **target)
            .map(|target| self.flags(target.name()))
            .collect();
        Sha256::of_value(&(
            &self.zig_version,
            &self.suite.spec.source,
            self.suite.build(),
            flags,
            inputs,
            harness,
        ))
    }

    /// What knows its private values, and those of the variants that run it.
    pub fn redactor<'a>(&self, variants: impl Iterator<Item = &'a Variant>) -> Redactor {
        let mut redactor = self.suite.redactor();
        let folder = |path| Some(std::path::absolute(path).ok()?.parent()?.to_owned());
        let folders: BTreeSet<_> = self.suite.paths().filter_map(folder).collect();
        for folder in folders {
            redactor.add_folder(&folder);
        }
        for benchmark in &self.benchmarks {
            let mut keys = benchmark.keys.clone();
            for argument in keys.args.iter_mut().flatten() {
                *argument = with_single_braces(argument);
            }
            keys.redacted(&mut redactor);
        }
        for variant in variants {
            redactor.line(&variant.to_string());
        }
        redactor
    }

    /// How its prebuilt modules are called, if they are all called in one way.
    fn shared_arguments(&self) -> Option<String> {
        let call = |benchmark: &Benchmark| benchmark.arguments(self.suite.redactor());
        let mut calls = self.benchmarks.iter().map(call).collect::<BTreeSet<_>>();
        let is_shared = self.suite.is_prebuilt() && calls.len() == 1;
        calls
            .pop_first()
            .filter(|call| is_shared && !call.is_empty())
    }

    /// The series of these benchmarks against `reference`, or else against native. `modules` must
    /// be built unless the suite is hermetic.
    pub fn series(
        &self,
        kind: Kind,
        modules: &Modules,
        reference: Option<(&EngineIdentity, FeatureSet)>,
        copies: u32,
    ) -> Series {
        let spec = &self.suite.spec;
        let benchmarks: Vec<String> = self
            .benchmarks
            .iter()
            .map(|benchmark| benchmark.name.clone())
            .collect();
        let is_quick = spec
            .quick
            .clone()
            .is_some_and(|quick| sorted(quick) == benchmarks);
        Series {
            kind,
            suite: spec.name.clone(),
            build: identity::work_digest(self, modules),
            options: self.options.clone(),
            selection: if benchmarks.len() == self.suite.runnable().count() {
                "all"
            } else if is_quick {
                "quick"
            } else {
                "some"
            }
            .to_owned(),
            aside: self
                .benchmarks
                .iter()
                .filter_map(|benchmark| {
                    Some((benchmark.name.clone(), benchmark.keys.aside.clone()?))
                })
                .collect(),
            pairs: spec
                .pair
                .iter()
                .filter(|pair| {
                    benchmarks.contains(&pair.before) && benchmarks.contains(&pair.after)
                })
                .cloned()
                .collect(),
            benchmarks,
            aggregate: spec.aggregate.unwrap_or(Aggregate::Common),
            copies,
            reference: reference.map_or(NATIVE.to_owned(), |(engine, _)| engine.label()),
            reference_point: reference.map(|(engine, feature_set)| (engine.id(), feature_set)),
            measure: Default::default(),
            arguments: self.shared_arguments(),
            timed_build: self.timed_build.clone(),
        }
    }

    /// Keeps the digest of its work on these modules, if any of them has been adapted to be timed.
    pub fn note_timed_build(&mut self, modules: &Modules) {
        let is_adapted = modules.values().any(|module| module.original.is_some());
        self.timed_build = is_adapted.then(|| identity::work_digest(self, modules));
    }
}
