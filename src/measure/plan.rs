//! The plan of one run: all that is built, compiled and probed before the first timing.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use anyhow::{Result, ensure};

use super::{task::Task, turns};
use crate::{
    engine::{Engine, compile::Prepared, launch::Launch, provision::ResolvedRuntime},
    model::{
        feature::{self, Feature, FeatureSet},
        names::Named,
        record::{
            Caveat, Compilation, ConfigurationId, EngineIdentity, Method, ModuleUse, Participant,
            Probe, Sample, Slot, Status,
        },
    },
    runtime::{resolve::Choice, supplier::Supplier},
    suite::{
        build,
        manifest::Benchmark,
        module::{Module, Modules},
        workload::Workload,
    },
    sys::{file_system::Stamp, host, parallel, progress::Size},
};

/// A runtime, or with none the native build, on a feature set.
#[derive(Clone, Copy)]
pub struct Configuration<'a> {
    pub resolved: Option<&'a ResolvedRuntime>,
    pub feature_set: FeatureSet,
}

impl<'a> Configuration<'a> {
    pub const NATIVE: Self = Self {
        resolved: None,
        feature_set: FeatureSet::Native,
    };

    pub fn of(resolved: &'a ResolvedRuntime, feature_set: FeatureSet) -> Self {
        Self {
            resolved: Some(resolved),
            feature_set,
        }
    }

    pub fn identity(&self) -> EngineIdentity {
        self.resolved
            .map_or_else(EngineIdentity::native, |resolved| resolved.identity.clone())
    }

    pub fn id(&self) -> ConfigurationId {
        (self.identity().id(), self.feature_set)
    }
}

/// A configuration, and the benchmarks that it is to be measured on.
#[derive(Clone)]
pub struct Assignment<'a> {
    pub configuration: Configuration<'a>,
    pub benchmarks: BTreeSet<String>,
    /// Whether it has figures for them already, and only runs to be set beside new ones.
    pub is_neighbour: bool,
}

impl<'a> Assignment<'a> {
    pub fn new(configuration: Configuration<'a>, benchmarks: &[&Benchmark]) -> Self {
        Self {
            configuration,
            benchmarks: benchmarks.iter().map(|one| one.name.clone()).collect(),
            is_neighbour: false,
        }
    }

    /// Each configuration once, with all its benchmarks. Versions of a runtime follow each other,
    /// so that they share a group when there are too many to take turns all together.
    pub fn merged(assignments: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut merged = BTreeMap::new();
        for assignment in assignments {
            let engine = assignment.configuration.identity();
            let version = engine.ordered_version();
            let order = (
                engine.runtime,
                engine.mode,
                version,
                assignment.configuration.id(),
            );
            let known: &mut Self = merged.entry(order).or_insert_with(|| assignment.clone());
            known.is_neighbour &= assignment.is_neighbour;
            known.benchmarks.extend(assignment.benchmarks);
        }
        merged.into_values().collect()
    }
}

/// One benchmark on one engine in one slot: what is run once a round.
#[derive(Clone)]
pub struct Cell {
    pub task: Arc<Task>,
    pub launch: Launch,
    pub engine: i64,
    pub module: i64,
    pub slot: Slot,
    /// The files that it runs, as they were when they were checked.
    cached_files: Vec<Stamp>,
    local_files: Vec<Stamp>,
}

impl Cell {
    pub fn warmup_ms(&self) -> u32 {
        self.launch.recipe().warmup_ms.unwrap_or(0)
    }

    pub fn gave(&self, sample: &Sample) -> bool {
        (sample.engine, sample.module, sample.slot) == (self.engine, Some(self.module), self.slot)
    }

    /// Fails if a file that it runs has changed, since its time or failure would then be another
    /// program's. The cache may put the same bytes back, so its files matter only after a failure.
    pub fn check_files(&self, has_failed: bool) -> Result<()> {
        let cached = self.cached_files.iter().filter(|_| has_failed);
        for stamp in self.local_files.iter().chain(cached) {
            ensure!(
                !stamp.has_changed(),
                changed(&stamp.path.display().to_string())
            );
        }
        Ok(())
    }
}

fn changed(what: &str) -> String {
    format!("{what} changed or was deleted during the run; run the same command again")
}

/// All that runs for one benchmark.
pub struct BenchmarkPlan {
    pub method: Method,
    pub cells: Vec<Cell>,
}

#[derive(Default)]
pub struct Plan {
    pub participants: Vec<Participant>,
    pub modules: Vec<ModuleUse>,
    pub compilations: Vec<Compilation>,
    pub caveats: BTreeSet<Caveat>,
    pub probes: Vec<Probe>,
    /// Failures that are known before any process.
    pub refusals: Vec<Sample>,
    pub benchmarks: BTreeMap<String, BenchmarkPlan>,
}

/// Makes plans for one workload.
pub struct Planner<'a> {
    pub supplier: &'a Supplier,
    pub workload: &'a Workload,
    /// The modules that are built already. Any others are built as they are needed.
    pub built: &'a Modules,
    pub allows_turns: bool,
}

/// An assignment whose engine starts. The native build has no engine.
type Started<'a> = (&'a Assignment<'a>, Option<&'a Engine>);

impl Planner<'_> {
    pub fn plan(&self, assignments: Vec<Assignment>) -> Result<Plan> {
        let assignments = Assignment::merged(assignments);
        let mut plan = Plan::default();
        let started = self.start_engines(&assignments, &mut plan)?;
        if started.iter().all(|(_, engine)| engine.is_none()) {
            return Ok(plan);
        }
        let is_wanted = |benchmark: &&Benchmark| {
            started
                .iter()
                .any(|(assignment, _)| assignment.benchmarks.contains(&benchmark.name))
        };
        let benchmarks: Vec<&Benchmark> =
            self.workload.benchmarks.iter().filter(is_wanted).collect();
        let targets: BTreeSet<FeatureSet> = started
            .iter()
            .map(|(assignment, _)| assignment.configuration.feature_set)
            .collect();
        let modules = self.modules(&benchmarks, &targets)?;

        // Modules are compiled one at a time, as compile times are results too.
        let steps = Size::Steps(benchmarks.len() as u64);
        let progress = self
            .supplier
            .workspace
            .progress
            .task("compiling modules", steps);
        for benchmark in benchmarks {
            let module_for =
                |target: &FeatureSet| (*target, &modules[&(*target, benchmark.name.clone())]);
            self.add_benchmark(
                benchmark,
                &targets.iter().map(module_for).collect(),
                &started,
                &mut plan,
            )?;
            progress.advance(1);
        }
        self.check_local_builds(&assignments)?;
        Ok(plan)
    }

    fn start_engines<'a>(
        &self,
        assignments: &'a [Assignment],
        plan: &mut Plan,
    ) -> Result<Vec<Started<'a>>> {
        let mut started = Vec::new();
        for assignment in assignments {
            let configuration = assignment.configuration;
            plan.participants.push(Participant {
                engine: configuration.identity(),
                feature_set: configuration.feature_set,
                is_neighbour: assignment.is_neighbour,
            });
            let engine = configuration
                .resolved
                .map(|resolved| resolved.engine(self.supplier));
            let id = configuration.id().0;
            match engine.transpose()?.transpose() {
                Ok(engine) => started.push((assignment, engine)),
                Err(_) if plan.refusals.iter().any(|known| known.engine == id) => {}
                Err(failure) => plan.refusals.push(Sample::refusal(id, None, failure)),
            }
        }
        Ok(started)
    }

    fn modules(
        &self,
        benchmarks: &[&Benchmark],
        targets: &BTreeSet<FeatureSet>,
    ) -> Result<Modules> {
        let is_built = |target: &FeatureSet| self.built.keys().any(|(built, _)| built == target);
        let missing: Vec<FeatureSet> = targets
            .iter()
            .copied()
            .filter(|target| !is_built(target))
            .collect();
        let mut modules = self.built.clone();
        if !missing.is_empty() {
            modules.extend(build::build(
                self.supplier,
                self.workload,
                benchmarks,
                &missing,
            )?);
        }
        Ok(modules)
    }

    fn add_benchmark(
        &self,
        benchmark: &Benchmark,
        modules: &BTreeMap<FeatureSet, &Module>,
        started: &[Started],
        plan: &mut Plan,
    ) -> Result<()> {
        let workspace = &self.supplier.workspace;
        let name = &benchmark.name;
        let task = Arc::new(Task::new(self.supplier, self.workload, benchmark)?);
        plan.modules
            .extend(modules.iter().map(|(feature_set, module)| ModuleUse {
                feature_set: *feature_set,
                benchmark: name.clone(),
                module: module.facts.sha256.id(),
                sha256: module.facts.sha256.clone(),
                needs: feature::list(&module.facts.needs),
            }));
        let guest = task.guest(Path::new(""), 0, 0)?;
        let mut seen = BTreeSet::new();
        let mut cells = Vec::new();
        let mut running = Vec::new();
        for (assignment, engine) in started {
            let (engine_id, feature_set) = assignment.configuration.id();
            let module = modules[&feature_set];
            let module_id = module.facts.sha256.id();
            // Feature sets that build to the same bytes share one measurement.
            if !assignment.benchmarks.contains(name) || !seen.insert((engine_id, module_id)) {
                continue;
            }
            let prepared = match engine {
                Some(engine) => engine.ready(workspace, module, &guest)?,
                None => Ok(Prepared {
                    launch: Launch::Native(module.path.clone()),
                    compilation: None,
                }),
            };
            let Prepared {
                launch,
                compilation,
            } = match prepared {
                Ok(prepared) => prepared,
                Err(failure) => {
                    plan.refusals.push(Sample::refusal(
                        engine_id,
                        Some((name, module_id)),
                        failure,
                    ));
                    continue;
                }
            };
            plan.compilations.extend(compilation);
            plan.caveats
                .extend(task.caveats(&launch.recipe()).map(|text| Caveat {
                    engine: engine_id,
                    benchmark: Some(name.clone()),
                    text: text.clone(),
                }));
            let mut files = launch.files(workspace)?;
            files.extend(task.stdin().cloned());
            let local_files = engine.iter().flat_map(|engine| engine.local_files.clone());
            cells.push(Cell {
                task: task.clone(),
                launch,
                engine: engine_id,
                module: module_id,
                slot: Slot::Main,
                cached_files: files.into_iter().map(Stamp::of).collect(),
                local_files: local_files.map(Stamp::of).collect(),
            });
            running.extend(*engine);
        }
        if !cells.is_empty() {
            let method = self.method(&cells, modules, &running)?;
            plan.benchmarks
                .insert(name.clone(), BenchmarkPlan { method, cells });
        }
        Ok(())
    }

    /// Turns, if every program and every engine can take them. The two sides of a ratio always
    /// share a method.
    fn method(
        &self,
        cells: &[Cell],
        modules: &BTreeMap<FeatureSet, &Module>,
        engines: &[&Engine],
    ) -> Result<Method> {
        let task = &cells[0].task;
        if !self.allows_turns || !task.may_take_turns() {
            return Ok(Method::Sequential);
        }
        for module in modules.values() {
            if !turns::speaks_turns(&module.path)? {
                return Ok(Method::Sequential);
            }
        }
        let workspace = &self.supplier.workspace;
        for engine in engines {
            if let Some(reason) = engine.turn_refusal(workspace)? {
                workspace.progress.note(&format!(
                    "{} cannot take turns, as {reason}. All are measured one after another, which \
                     gives wider intervals",
                    engine.identity.label()
                ));
                return Ok(Method::Sequential);
            }
        }
        let of_runtimes = cells
            .iter()
            .filter(|cell| matches!(cell.launch, Launch::Wasm { .. }));
        if let Some(quickest) = of_runtimes.min_by_key(|cell| cell.warmup_ms())
            && !task.insists_on_turns()
            && turns::is_too_large(workspace, quickest)?
        {
            return Ok(Method::Sequential);
        }
        Ok(Method::Turns)
    }

    /// A local build may have been replaced since its digest was taken, and before it was stamped.
    fn check_local_builds(&self, assignments: &[Assignment]) -> Result<()> {
        for resolved in assignments
            .iter()
            .filter_map(|one| one.configuration.resolved)
        {
            if let Choice::Local(build) = &resolved.request.choice {
                let now = ResolvedRuntime::install(self.supplier, &resolved.request)?;
                ensure!(
                    now.identity == resolved.identity,
                    changed(&build.path.display().to_string())
                );
            }
        }
        Ok(())
    }

    /// Asks each engine about every feature, for the view `feature_support`.
    pub fn probe_features(&self, assignments: &[Assignment]) -> Result<Vec<Probe>> {
        let workspace = &self.supplier.workspace;
        let mut engines = BTreeMap::new();
        for resolved in assignments
            .iter()
            .filter_map(|one| one.configuration.resolved)
        {
            engines.extend(
                resolved
                    .engine(self.supplier)?
                    .map(|engine| (engine.identity.id(), engine)),
            );
        }
        let with_features = |engine| Feature::ALL.iter().map(move |feature| (engine, *feature));
        let questions: Vec<(&Engine, Feature)> =
            engines.into_values().flat_map(with_features).collect();
        let progress = workspace
            .progress
            .task("probing runtimes", Size::Steps(questions.len() as u64));
        let probes = parallel::try_map(&questions, host::threads(), |(engine, feature)| {
            let refusal = engine.refusal_of(workspace, *feature)?;
            progress.advance(1);
            let is_answer = refusal
                .as_ref()
                .is_none_or(|failure| failure.status == Status::Unsupported);
            Ok(is_answer.then(|| Probe {
                engine: engine.identity.id(),
                feature: *feature,
                refusal: refusal.map(|failure| workspace.cache.shorten(&failure.message)),
            }))
        })?;
        Ok(probes.into_iter().flatten().collect())
    }
}

impl Plan {
    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.benchmarks
            .values()
            .flat_map(|benchmark| &benchmark.cells)
    }

    /// `turns`, `sequential` or `mixed`.
    pub fn method(&self) -> &'static str {
        Method::label(self.benchmarks.values().map(|benchmark| benchmark.method))
    }

    /// The cells of the configurations that were asked for, each with its configuration.
    fn wanted_cells(&self) -> impl Iterator<Item = (ConfigurationId, &Cell)> {
        let wanted = self.participants.iter().filter(|one| !one.is_neighbour);
        wanted
            .map(Participant::id)
            .flat_map(move |id @ (engine, feature_set)| {
                let modules = self
                    .modules
                    .iter()
                    .filter(move |used| used.feature_set == feature_set);
                modules.filter_map(move |used| {
                    let mut cells = self.benchmarks.get(&used.benchmark)?.cells.iter();
                    Some((
                        id,
                        cells.find(|cell| (cell.engine, cell.module) == (engine, used.module))?,
                    ))
                })
            })
    }

    /// Drops each benchmark on which only neighbours would run.
    pub fn drop_idle_benchmarks(&mut self) {
        let busy: BTreeSet<String> = self
            .wanted_cells()
            .map(|(_, cell)| cell.task.name().to_owned())
            .collect();
        self.benchmarks.retain(|name, _| busy.contains(name));
    }

    /// The configuration that is cheapest to run twice, among those that were asked for.
    pub fn choose_control(&self) -> Option<ConfigurationId> {
        Some(
            self.wanted_cells()
                .min_by_key(|(_, cell)| cell.warmup_ms())?
                .0,
        )
    }

    /// Enters a configuration a second time, in another slot.
    pub fn repeat(&mut self, (engine, feature_set): ConfigurationId, slot: Slot) {
        for used in self
            .modules
            .iter()
            .filter(|used| used.feature_set == feature_set)
        {
            let Some(BenchmarkPlan { cells, .. }) = self.benchmarks.get_mut(&used.benchmark) else {
                continue;
            };
            let find = |slot| {
                cells.iter().find(|cell| {
                    (cell.engine, cell.module, cell.slot) == (engine, used.module, slot)
                })
            };
            if let (Some(main), None) = (find(Slot::Main), find(slot)) {
                cells.push(Cell {
                    slot,
                    ..main.clone()
                });
            }
        }
    }
}
