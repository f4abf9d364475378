//! Choosing the runtime that figures are relative to, where there is no native build.

use anyhow::{Result, bail};

use super::{
    draft::Approach,
    experiment::Experiment,
    plan::{Assignment, Configuration},
    planner::Planner,
    pool::{Order, ProcessPool},
    visit::Visit,
};
use crate::{
    engine::provision::ResolvedRuntime,
    model::{
        digest::Sha256,
        record::{EngineIdentity, Failure, Kind, Status},
    },
    runtime::{resolve::RuntimeRequest, supplier::Supplier},
    suite::{manifest::Benchmark, module::Modules},
    sys::progress::Size,
};

/// How well a runtime would serve as the reference.
enum Fitness {
    RunsAll,
    /// It starts and has the modules' features, but fails at least one benchmark.
    FailsSome,
    Unfit(Failure),
}

impl Experiment {
    /// Whether its figures are relative to something, and there is no native build to be that.
    pub fn needs_reference_runtime(&self) -> bool {
        self.settings.measure.is_time() && !self.workload.suite.has_native()
    }

    /// The runtimes that may be the reference, in the order in which they are tried.
    pub fn reference_candidates(&self) -> Vec<&RuntimeRequest> {
        let mut candidates: Vec<&RuntimeRequest> = match &self.reference {
            Some(named) => vec![named],
            None => self.requests.iter().collect(),
        };
        candidates.retain(|request| request.exists());
        candidates.sort_by_key(|request| {
            let (_, released) = request.first_choice();
            (released.is_none(), released)
        });
        candidates
    }

    /// None if the native build is the reference, or if the measure needs none. Otherwise it is the
    /// one asked for, or the oldest
    /// that runs every benchmark, or failing that the oldest that starts. One that `has_served`
    /// as the reference of stored figures is taken without a trial, so that their series goes on.
    pub fn choose_reference(
        &self,
        supplier: &Supplier,
        modules: &Modules,
        has_served: impl Fn(&EngineIdentity) -> bool,
    ) -> Result<Option<ResolvedRuntime>> {
        if !self.needs_reference_runtime() {
            return Ok(None);
        }
        let candidates = self.reference_candidates();
        let mut second_best = None;
        let mut reasons = String::new();
        for request in &candidates {
            let resolved = ResolvedRuntime::install(supplier, request)?;
            let needs_trial = candidates.len() > 1 && !has_served(&resolved.identity);
            match self.fitness(supplier, &resolved, modules, needs_trial)? {
                Fitness::RunsAll => return Ok(Some(resolved)),
                Fitness::FailsSome => _ = second_best.get_or_insert(resolved),
                Fitness::Unfit(failure) => {
                    reasons += &format!("\n  {}: {failure}", resolved.identity.label())
                }
            }
        }
        if second_best.is_none() {
            bail!(
                "with no native build, a runtime must be the reference, and none can run the \
                 modules; name another with --reference{reasons}"
            );
        }
        Ok(second_best)
    }

    fn fitness(
        &self,
        supplier: &Supplier,
        resolved: &ResolvedRuntime,
        modules: &Modules,
        needs_trial: bool,
    ) -> Result<Fitness> {
        let workspace = &supplier.workspace;
        let feature_set = self.workload.feature_sets[0];
        let engine = match resolved.engine(supplier)? {
            Ok(engine) => engine,
            Err(failure) => return Ok(Fitness::Unfit(failure)),
        };
        let of_set = modules.iter().filter(|((set, _), _)| *set == feature_set);
        let needs = of_set.flat_map(|(_, module)| module.facts.needs.clone());
        let refusal = engine.lacks(workspace, &needs.collect())?;
        let mut failure = None;
        if needs_trial && refusal.is_none() {
            let work = self.workload.series(Kind::Run, modules, None, 1).build;
            let question = Sha256::of_value(&(work, feature_set, self.settings.timeout));
            let is_lasting = |failure: &Failure| failure.status != Status::Interrupted;
            let trial = || self.trial(supplier, Configuration::of(resolved, feature_set), modules);
            failure = engine.remembered(workspace, question.as_str(), is_lasting, trial)?;
        }
        Ok(match (refusal, failure) {
            // Bad luck must not decide the reference, and with it the series.
            (Some(failure), _) | (_, Some(failure)) if failure.status == Status::Interrupted => {
                bail!(
                    "{} was interrupted while it was tried as the reference ({}); run the same \
                 command again, or name another with --reference",
                    resolved.identity.label(),
                    failure.message
                )
            }
            (Some(refusal), _) => Fitness::Unfit(refusal),
            (None, Some(_)) => Fitness::FailsSome,
            (None, None) => Fitness::RunsAll,
        })
    }

    /// Runs each benchmark once, storing nothing, and gives the first failure.
    fn trial(
        &self,
        supplier: &Supplier,
        configuration: Configuration,
        built: &Modules,
    ) -> Result<Option<Failure>> {
        let workspace = &supplier.workspace;
        let workload = &self.workload;
        let benchmarks: Vec<&Benchmark> = workload.benchmarks.iter().collect();
        let planner = Planner {
            supplier,
            workload,
            built,
            approach: Approach::PLAIN,
        };
        let plan = planner.plan(vec![Assignment::new(configuration, &benchmarks)])?;
        if let Some(refusal) = plan.refusals.first() {
            return Ok(refusal.failure().cloned());
        }
        let label = format!(
            "trying {} as the reference",
            configuration.identity().label()
        );
        let progress = workspace
            .progress
            .task(&label, Size::Steps(benchmarks.len() as u64));
        let pool = ProcessPool::new(workspace, 1, self.settings.timeout)?;
        for cell in plan.cells() {
            let order = Order {
                cell,
                folder: 0,
                round: 0,
                warmup_ns: 0,
            };
            let last = Visit::sequential(&pool, &[order])?.processes.pop();
            if let Some(failure) = last.and_then(|last| last.process.sample.outcome.err()) {
                return Ok(Some(failure));
            }
            progress.advance(1);
        }
        Ok(None)
    }
}
