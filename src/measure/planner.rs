//! Making a plan: starting the engines, and building, compiling and probing the modules.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use anyhow::{Result, ensure};

use super::{
    context::Settings,
    phases::{self, Action},
    plan::{Assignment, BenchmarkPlan, Cell, Plan, changed},
    task::Task,
    together, turns,
};
use crate::{
    engine::{
        Engine, compile::Prepared, failure::Attempt, launch::Launch, provision::ResolvedRuntime,
    },
    model::{
        feature::{self, Feature, FeatureSet},
        measure::{Measure, Phase},
        names::Named,
        record::{
            Caveat, EngineIdentity, Method, ModuleUse, Participant, Probe, Sample, Slot, Status,
        },
    },
    runtime::{recipe::Topic, resolve::Choice, supplier::Supplier},
    suite::{
        build,
        manifest::Benchmark,
        module::{Module, Modules},
        workload::Workload,
    },
    sys::{file_system::Stamp, host, parallel, progress::Size},
};

/// Goes with a time that is of one go, on a runtime that needs warming up.
const ONE_SHOT: &str = "a one-shot timing, which includes its JIT's first tier";

/// Makes plans for one workload.
pub struct Planner<'a> {
    pub supplier: &'a Supplier,
    pub workload: &'a Workload,
    /// The modules that are built already. Any others are built as they are needed.
    pub built: &'a Modules,
    /// The method to use wherever a benchmark allows it.
    pub method: Method,
    pub measure: Measure,
    /// Whether any measure of the command is a latency, as all are read from the same servers.
    pub with_latency: bool,
}

/// An assignment whose engine starts. The native build has no engine.
type Started<'a> = (&'a Assignment<'a>, Option<&'a Engine>);

impl<'p> Planner<'p> {
    pub fn new(
        supplier: &'p Supplier,
        workload: &'p Workload,
        built: &'p Modules,
        settings: &Settings,
    ) -> Self {
        Self {
            supplier,
            workload,
            built,
            method: settings.preferred_method(),
            measure: settings.measure,
            with_latency: settings.measures.iter().any(|measure| measure.is_latency()),
        }
    }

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
        let mut seen = BTreeSet::new();
        let mut cells = Vec::new();
        let mut running = Vec::new();
        for (assignment, engine) in started {
            let (engine_id, feature_set) = assignment.configuration.id();
            let module = modules[&feature_set];
            // Feature sets that build to the same bytes share one measurement.
            if assignment.benchmarks.contains(name)
                && seen.insert((engine_id, &module.facts.sha256))
                && let Some(cell) = self.cell(&task, *engine, module, plan)?
            {
                cells.push(cell);
                running.extend(*engine);
            }
        }
        if cells.is_empty() {
            return Ok(());
        }
        let method = match self.measure.phase() {
            Phase::Run => self.method_for(&cells, modules, &running)?,
            Phase::FirstResult => {
                let can = self.can_take_turns(&task, modules, &running)?;
                for cell in &mut cells {
                    if let Action::FirstResult { takes_turns, .. } = &mut cell.action {
                        *takes_turns = can;
                    }
                }
                Method::Sequential
            }
            Phase::Compile | Phase::Start => Method::Sequential,
        };
        for cell in &cells {
            plan.caveats
                .extend(self.caveats(cell, method).into_iter().map(|text| Caveat {
                    engine: cell.engine,
                    benchmark: Some(name.clone()),
                    module: Some(cell.module),
                    text,
                }));
        }
        plan.benchmarks
            .insert(name.clone(), BenchmarkPlan { method, cells });
        Ok(())
    }

    /// What is known to bear on a cell's figure before it has one.
    fn caveats(&self, cell: &Cell, method: Method) -> Vec<String> {
        let recipe = cell.launch.recipe();
        // Whatever the benchmark, every other time and every peak is that of a whole process.
        let of_process = recipe
            .caveats
            .get(&Topic::Process)
            .filter(|text| !text.is_empty());
        if let Some(demand) = &cell.task.demand {
            let is_under_load = self.measure.is_time() || self.measure.is_of_servers();
            return Vec::from_iter(demand.caveat(host::threads()).filter(|_| is_under_load));
        }
        match self.measure {
            Measure::Time => {
                let is_first_tier = cell.task.is_one_shot() && cell.warmup_ms() > 0;
                let mut texts: Vec<String> = cell.task.caveats(&recipe).cloned().collect();
                texts.extend((method == Method::Together).then(|| together::CAVEAT.to_owned()));
                texts.extend(is_first_tier.then(|| ONE_SHOT.to_owned()));
                texts
            }
            Measure::Size => Vec::new(),
            _ => Vec::from_iter(of_process.cloned()),
        }
    }

    /// A module made ready for an engine, with what is to be done with it.
    fn ready(&self, task: &Task, engine: &Engine, module: &Module) -> Attempt<(Prepared, Action)> {
        let workspace = &self.supplier.workspace;
        let prepared = match phases::module_for(self.measure, &workspace.cache, module)? {
            Ok(module) => engine.ready(workspace, &module, &task.guest(Path::new(""), 0, 0)?)?,
            Err(failure) => Err(failure),
        };
        Ok(prepared.and_then(|prepared| {
            let action = Action::giving(self.measure, Some(engine), &prepared.launch)?;
            Ok((prepared, action))
        }))
    }

    /// Gets a module ready for an engine, or with none for running natively. If the engine cannot
    /// run it, the plan gets the refusal instead.
    fn cell(
        &self,
        task: &Arc<Task>,
        engine: Option<&Engine>,
        module: &Module,
        plan: &mut Plan,
    ) -> Result<Option<Cell>> {
        let workspace = &self.supplier.workspace;
        let engine_id = engine.map_or(EngineIdentity::native().id(), |engine| engine.identity.id());
        let module_id = module.facts.sha256.id();
        let mut launch = Launch::Native(module.path.clone());
        let mut action = Action::giving(self.measure, None, &launch).unwrap_or_default();
        let mut idle_bytes = None;
        if let Some(engine) = engine {
            match self.ready(task, engine, module)? {
                Ok((prepared, its_action)) => {
                    plan.caveats
                        .extend(prepared.caveats.into_iter().map(|text| Caveat {
                            engine: engine_id,
                            benchmark: Some(task.name().to_owned()),
                            module: Some(module_id),
                            text,
                        }));
                    launch = prepared.launch;
                    action = its_action;
                    plan.compilations
                        .extend(prepared.compilation.filter(|_| self.measure.is_time()));
                    if self.measure == Measure::Memory {
                        let known = plan.cells().find(|cell| cell.engine == engine_id);
                        idle_bytes = match known {
                            Some(cell) => cell.idle_bytes,
                            None => engine.idle_bytes(workspace)?,
                        };
                    }
                }
                Err(failure) => {
                    plan.refusals.push(Sample::refusal(
                        engine_id,
                        Some((task.name(), module_id)),
                        failure,
                    ));
                    return Ok(None);
                }
            }
        }
        if task.demand.is_some() && self.measure.phase().is_run() {
            action = Action::Serve {
                with_latency: self.with_latency,
            };
        }
        let cached_files = launch
            .files(workspace)?
            .into_iter()
            .chain(task.stdin().cloned());
        let local_files = engine.iter().flat_map(|engine| engine.local_files.clone());
        Ok(Some(Cell {
            task: task.clone(),
            launch,
            engine: engine_id,
            module: module_id,
            slot: Slot::Main,
            action,
            idle_bytes,
            cached_files: cached_files.map(Stamp::of).collect(),
            local_files: local_files.map(Stamp::of).collect(),
        }))
    }

    fn can_take_turns(
        &self,
        task: &Task,
        modules: &BTreeMap<FeatureSet, &Module>,
        engines: &[&Engine],
    ) -> Result<bool> {
        if !task.may_take_turns() {
            return Ok(false);
        }
        for module in modules.values() {
            if !turns::speaks_turns(&module.path)? {
                return Ok(false);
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
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Turns, if every program and every engine can take them. The two sides of a ratio always
    /// share a method.
    fn method_for(
        &self,
        cells: &[Cell],
        modules: &BTreeMap<FeatureSet, &Module>,
        engines: &[&Engine],
    ) -> Result<Method> {
        let task = &cells[0].task;
        if self.method == Method::Together && task.may_run_together() {
            return Ok(Method::Together);
        }
        if self.method == Method::Sequential || !self.can_take_turns(task, modules, engines)? {
            return Ok(Method::Sequential);
        }
        let workspace = &self.supplier.workspace;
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
