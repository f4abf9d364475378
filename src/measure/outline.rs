//! A plan as far as the manifests and the cache tell it, for a dry run. Nothing is built, compiled
//! or probed, so its cells can be counted but not started.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::Result;

use super::{
    phases::Action,
    plan::{Assignment, BenchmarkPlan, Cell, Configuration, Plan},
    planner::Planner,
    task::Task,
};
use crate::{
    engine::launch::Launch,
    model::{
        digest::Sha256,
        feature::FeatureSet,
        measure::Phase,
        record::{Method, ModuleUse, Participant, Slot},
    },
    suite::{build, manifest::Benchmark},
};

impl Planner<'_> {
    /// A module that has yet to be built is taken to differ from those of other feature sets.
    fn digest_of(&self, benchmark: &Benchmark, feature_set: FeatureSet) -> Sha256 {
        let key = (feature_set, benchmark.name.clone());
        let built = self.built.get(&key).cloned();
        built
            .or_else(|| build::cached(self.supplier, self.workload, benchmark, feature_set))
            .map_or_else(|| Sha256::of_value(&key), |module| module.facts.sha256)
    }

    /// None if the recipe rules out the workload or the measure.
    fn launch_of(&self, configuration: Configuration) -> Option<Launch> {
        let Some(runtime) = configuration.resolved else {
            return Some(Launch::Native(Default::default()));
        };
        let recipe = runtime.workload_recipe(self.supplier)?;
        let has_measure =
            self.approach.measure.phase() != Phase::Compile || recipe.compiles_ahead();
        has_measure.then(|| Launch::Wasm {
            recipe: Arc::new(recipe),
            run: Vec::new(),
            vars: Default::default(),
            script: None,
        })
    }

    /// The method, if every program and engine can do what the benchmark's manifest allows.
    fn likely_method(&self, task: &Task) -> Method {
        match self.approach.method {
            _ if !self.approach.measure.phase().is_run() => Method::Sequential,
            Method::Together if task.may_run_together() => Method::Together,
            Method::Together | Method::Turns if task.may_take_turns() => Method::Turns,
            _ => Method::Sequential,
        }
    }

    /// What [`Planner::plan`] would give if no engine refused a module.
    pub fn outline(&self, assignments: Vec<Assignment>) -> Result<Plan> {
        let assignments = Assignment::merged(assignments);
        let mut plan = Plan::default();
        let mut launches = Vec::new();
        for assignment in &assignments {
            plan.participants.push(Participant {
                engine: assignment.configuration.identity(),
                feature_set: assignment.configuration.feature_set,
                is_neighbour: assignment.is_neighbour,
            });
            launches.extend(
                self.launch_of(assignment.configuration)
                    .map(|launch| (assignment, launch)),
            );
        }
        let targets: BTreeSet<FeatureSet> = plan
            .participants
            .iter()
            .map(|one| one.feature_set)
            .collect();
        for benchmark in &self.workload.benchmarks {
            let name = &benchmark.name;
            let task = Arc::new(Task::without_files(self.workload, benchmark)?);
            let mut modules = BTreeMap::new();
            for &feature_set in &targets {
                let sha256 = self.digest_of(benchmark, feature_set);
                modules.insert(feature_set, sha256.id());
                plan.modules.push(ModuleUse {
                    feature_set,
                    benchmark: name.clone(),
                    module: sha256.id(),
                    sha256,
                    needs: String::new(),
                });
            }
            let mut cells: Vec<Cell> = Vec::new();
            for (assignment, launch) in &launches {
                let (engine, feature_set) = assignment.configuration.id();
                let module = modules[&feature_set];
                let is_shared = cells
                    .iter()
                    .any(|cell| (cell.engine, cell.module) == (engine, module));
                if assignment.benchmarks.contains(name) && !is_shared {
                    cells.push(Cell {
                        task: task.clone(),
                        launch: launch.clone(),
                        engine,
                        module,
                        slot: Slot::Main,
                        action: Action::Run,
                        placements: Default::default(),
                        fixed_code: Vec::new(),
                        runtime: None,
                        trials: Vec::new(),
                        is_apart: false,
                        idle_bytes: None,
                        cached_files: Vec::new(),
                        local_files: Vec::new(),
                    });
                }
            }
            let trials = [
                self.approach.needs_plain_run(),
                self.approach.needs_first_go(&task),
            ];
            for cell in &mut cells {
                let count = trials.iter().filter(|is_needed| **is_needed).count();
                cell.trials = vec![cell.clone(); count];
            }
            if !cells.is_empty() {
                let method = self.likely_method(&task);
                plan.benchmarks
                    .insert(name.clone(), BenchmarkPlan { method, cells });
            }
        }
        Ok(plan)
    }
}
