//! Making a plan: starting the engines, and building, compiling and probing the modules.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Result, ensure};

use super::{
    context::Settings,
    draft::{Approach, Draft, Drafter, Entrant},
    lanes,
    plan::{Assignment, BenchmarkPlan, Plan, changed},
    task::Task,
};
use crate::{
    engine::{Engine, launch::Guest, provision::ResolvedRuntime},
    model::{
        feature::{self, Feature, FeatureSet, ModuleKind},
        measure::Measure,
        names::Named,
        record::{ModuleUse, Participant, Probe, Sample, Status},
    },
    runtime::{private, resolve::Choice, supplier::Supplier},
    suite::{
        build,
        manifest::Benchmark,
        module::{Module, Modules},
        workload::Workload,
    },
    sys::{cores::Capacity, host, parallel, progress::Size, redact::Redactor},
};

/// Makes plans for one workload.
pub struct Planner<'a> {
    pub supplier: &'a Supplier,
    pub workload: &'a Workload,
    /// The modules that are built already. Any others are built as they are needed.
    pub built: &'a Modules,
    pub approach: Approach,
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
            approach: Approach::of(settings),
        }
    }

    fn redactor(&self, assignments: &[Assignment]) -> Result<Redactor> {
        let resolved = assignments
            .iter()
            .flat_map(|one| one.configuration.resolved);
        let requests = resolved.map(|one| &one.request);
        let variants = requests
            .clone()
            .flat_map(|one| one.runtime.variants.get(&one.mode));
        let mut redactor = self.workload.redactor(variants);
        let files: BTreeMap<_, _> = requests.flat_map(|one| &one.runtime.files).collect();
        for (path, text) in files {
            private::redacted(&self.supplier.catalog.library, path, text, &mut redactor)?;
        }
        Ok(self.supplier.workspace.with_folders(redactor))
    }

    pub fn plan(&self, assignments: Vec<Assignment>) -> Result<Plan> {
        let assignments = Assignment::merged(assignments);
        let mut plan = Plan {
            redactor: self.redactor(&assignments)?,
            ..Plan::default()
        };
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

        let steps = Size::Steps(benchmarks.len() as u64);
        let progress = self
            .supplier
            .workspace
            .progress
            .task("compiling modules", steps);
        self.compile_side_by_side(&started, &modules)?;
        let mut drafter = Drafter::new(&self.supplier.workspace, self.approach);
        for benchmark in benchmarks {
            let module_for =
                |target: &FeatureSet| (*target, &modules[&(*target, benchmark.name.clone())]);
            self.add_benchmark(
                benchmark,
                &targets.iter().map(module_for).collect(),
                &started,
                &mut drafter,
                &mut plan,
            )?;
            progress.advance(1);
        }
        self.check_local_builds(&assignments)?;
        Ok(plan)
    }

    /// Compile times are results too, so a compiler that uses every core gets the machine to itself.
    /// Those that use one get a core each, as visits do. Their refusals show when a cell is drafted.
    fn compile_side_by_side(&self, started: &[Started], modules: &Modules) -> Result<()> {
        let mut work = BTreeMap::new();
        for (assignment, engine) in started {
            for name in &assignment.benchmarks {
                let module = modules.get(&(assignment.configuration.feature_set, name.clone()));
                if let Some((engine, module)) = engine.zip(module)
                    && engine.compiles_on_one_core()
                    && module.facts.kind == ModuleKind::Core
                {
                    work.insert(
                        (engine.identity.id(), &module.facts.sha256),
                        (engine, module),
                    );
                }
            }
        }
        let work: Vec<(&Engine, &Module)> = work.into_values().collect();
        let threads = lanes::divide(&Capacity::now(), self.approach.jobs, work.len()).len();
        parallel::try_map(&work, threads, |(engine, module)| {
            let ready = engine.ready(&self.supplier.workspace, module, &Guest::default());
            ready.map(drop)
        })?;
        Ok(())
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
        drafter: &mut Drafter,
        plan: &mut Plan,
    ) -> Result<()> {
        let name = &benchmark.name;
        // A function may allocate in every call, so its memory is that of one call on every side.
        let once = (self.approach.measure == Measure::Memory).then(|| benchmark.called_once());
        let benchmark = once.as_ref().unwrap_or(benchmark);
        let task = Arc::new(Task::new(self.supplier, self.workload, benchmark)?);
        plan.modules
            .extend(modules.iter().map(|(feature_set, module)| ModuleUse {
                feature_set: *feature_set,
                benchmark: name.clone(),
                module: module.facts.sha256.id(),
                sha256: module.facts.sha256.clone(),
                needs: feature::list(&module.facts.needs),
            }));
        // Feature sets that build to the same bytes share one measurement.
        let mut seen = BTreeSet::new();
        let mut entrants = Vec::new();
        for (assignment, engine) in started {
            let (engine_id, feature_set) = assignment.configuration.id();
            let module = modules[&feature_set];
            if assignment.benchmarks.contains(name)
                && seen.insert((engine_id, &module.facts.sha256))
            {
                entrants.push(Entrant {
                    engine: *engine,
                    module,
                });
            }
        }
        let Draft {
            method,
            cells,
            refusals,
            compilations,
            caveats,
        } = drafter.draft(&task, &entrants)?;
        plan.refusals.extend(refusals);
        plan.compilations.extend(compilations);
        plan.caveats.extend(caveats);
        if !cells.is_empty() {
            plan.benchmarks
                .insert(name.clone(), BenchmarkPlan { method, cells });
        }
        Ok(())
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

    /// Asks each engine about every feature, for the view `feature_support`. A quick run asks only
    /// about those that its feature sets allow.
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
        engines.retain(|_, engine| !engine.is_for_scripts());
        let sets = &self.workload.feature_sets;
        let mut features = Feature::ALL.to_vec();
        features
            .retain(|feature| !self.workload.quick || sets.iter().any(|set| set.allows(*feature)));
        let with_features = |engine| features.iter().map(move |feature| (engine, *feature));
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
                refusal: refusal.map(|failure| failure.message),
            }))
        })?;
        Ok(probes.into_iter().flatten().collect())
    }
}
