//! What is left to measure of a selection, and the plans of the runs that would measure it. `run`
//! executes these plans, and a dry run prints them.

mod dates;
mod neighbours;
mod reference;
mod runtimes;
mod stored;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use self::{
    neighbours::{neighbours, witnesses},
    stored::{CellSet, Stored},
};
use super::executor::Executor;
use crate::{
    engine::provision::{InstallState, ResolvedRuntime},
    measure::{
        experiment::Experiment,
        plan::{Assignment, Configuration, Plan},
        planner::Planner,
    },
    model::{
        feature::FeatureSet,
        record::{ConfigurationId, Dated, Failure, Run, RunData, Series, Slot},
    },
    suite::module::Modules,
};

/// One measure of a selection, set against what the database holds.
pub struct Backlog<'a> {
    executor: Executor<'a>,
    experiment: &'a Experiment,
    built: &'a Modules,
    stored: Stored<'a>,
    pub series: Series,
    /// None if the native build is the reference, or if the measure needs none.
    pub reference: Option<ResolvedRuntime>,
    /// One for each request that has a release.
    pub runtimes: Vec<ResolvedRuntime>,
    /// The errors of installs that failed their verification.
    pub errors: Vec<anyhow::Error>,
}

pub struct PlannedRun {
    pub plan: Plan,
    /// The interrupted run that it goes on with.
    pub unfinished: Option<RunData>,
    /// The runtimes that were obtained only to run as neighbours.
    pub neighbours: Vec<ResolvedRuntime>,
}

impl<'a> Backlog<'a> {
    /// Chooses the reference, and obtains each runtime of which anything is missing.
    pub fn open(
        executor: Executor<'a>,
        experiment: &'a Experiment,
        built: &'a Modules,
    ) -> Result<Self> {
        let shard = experiment.settings.shard;
        ensure!(
            !experiment.workload.of_shard(shard).is_empty(),
            "shard {shard} has no benchmarks, as there are too few; use fewer shards"
        );
        let reference = reference::choose(executor, experiment, built)?;
        let series = experiment.series(built, reference.as_ref().map(|one| &one.identity));
        let stored = Stored::read(executor.db, &series, executor.host, experiment, None)?;
        let (runtimes, errors) = runtimes::obtain(executor, experiment, &stored)?;
        Ok(Self {
            executor,
            experiment,
            built,
            stored,
            series,
            reference,
            runtimes,
            errors,
        })
    }

    /// Reads the database again after this command has finished `run`.
    pub fn record(&mut self, run: &Run) -> Result<()> {
        let Executor { db, host, .. } = self.executor;
        self.stored = Stored::read(db, &self.series, host, self.experiment, Some(run))?;
        Ok(())
    }

    /// What a dry run does in place of [`Backlog::record`].
    pub fn assume_finished(&mut self, unfinished: &RunData) -> Result<()> {
        let (wanted, _) = self.stored.cells_to_resume(unfinished, &self.missing()?);
        self.stored.assume_measured(wanted);
        Ok(())
    }

    pub fn latest_run(&self) -> Option<Run> {
        self.stored.latest_run()
    }

    pub fn is_stored(&self, runtime: &ResolvedRuntime, feature_set: FeatureSet) -> bool {
        let missing = self.stored.missing(&runtime.identity, feature_set);
        missing.benchmarks.is_empty()
    }

    /// Each runtime that is not stored whole, with its failure if it cannot be had or started.
    fn incomplete_runtimes(&self) -> Result<Vec<(&ResolvedRuntime, Option<Failure>)>> {
        let runtimes = self.runtimes.iter();
        runtimes
            .filter(|runtime| !matches!(runtime.supply, InstallState::Stored))
            .map(|runtime| Ok((runtime, self.executor.failure_of(runtime)?)))
            .collect()
    }

    /// The runtimes that cannot be had or started.
    pub fn failed_runtimes(&self) -> Result<Vec<(&ResolvedRuntime, Failure)>> {
        let incomplete = self.incomplete_runtimes()?.into_iter();
        Ok(incomplete
            .filter_map(|(runtime, failure)| Some((runtime, failure?)))
            .collect())
    }

    /// The missing cells of the runtimes that start.
    fn missing(&self) -> Result<Vec<CellSet>> {
        let mut missing = Vec::new();
        for (runtime, failure) in self.incomplete_runtimes()? {
            if failure.is_none() {
                let feature_sets = self.experiment.workload.feature_sets.iter();
                missing
                    .extend(feature_sets.map(|set| self.stored.missing(&runtime.identity, *set)));
            }
        }
        missing.retain(|cells| !cells.benchmarks.is_empty());
        Ok(missing)
    }

    /// A whole engine's failure may have passed, so the engine is always tried again. The failure
    /// is stored only if it is news.
    fn new_failures(&self) -> Result<Vec<CellSet>> {
        let mut failed = Vec::new();
        for (runtime, failure) in self.failed_runtimes()? {
            for &feature_set in &self.experiment.workload.feature_sets {
                if !self
                    .stored
                    .knows_failure(&runtime.identity, feature_set, &failure)
                {
                    failed.push(self.stored.all_of(&runtime.identity, feature_set));
                }
            }
        }
        Ok(failed)
    }

    /// The version that stands for each date, where the database does not say so yet.
    pub fn new_dates(&self) -> Vec<Dated> {
        let feature_sets = &self.experiment.workload.feature_sets;
        let mut all = Vec::new();
        for ResolvedRuntime {
            request, identity, ..
        } in &self.runtimes
        {
            let mut own = dates::of_request(self.executor.host, request, identity, feature_sets);
            own.retain(|dated| !dates::is_known(dated, identity, &self.stored.dates));
            all.extend(own);
        }
        all
    }

    /// The rest of the latest interrupted run that set out to measure anything that is missing.
    pub fn resumed_run(&self) -> Result<Option<PlannedRun>> {
        let missing = self.missing()?;
        let Some(unfinished) = self.stored.unfinished_with(&missing) else {
            return Ok(None);
        };
        let (wanted, beside) = self.stored.cells_to_resume(unfinished, &missing);
        Ok(Some(PlannedRun {
            unfinished: Some(unfinished.clone()),
            ..self.plan(&wanted, &beside, unfinished.control())?
        }))
    }

    /// A run for all that is missing, if anything is.
    pub fn new_run(&self) -> Result<Option<PlannedRun>> {
        let missing = self.missing()?;
        let dates = [self.stored.dates.clone(), self.new_dates()].concat();
        let mut beside = neighbours(&missing, &self.stored.measured, &dates);
        if self.reference_configuration().is_none() {
            let selected: Vec<i64> = self.runtimes.iter().map(|one| one.identity.id()).collect();
            beside.extend(witnesses(
                &missing,
                &beside,
                &self.stored.measured,
                &selected,
            ));
        }
        let wanted = [missing, self.new_failures()?].concat();
        if wanted.is_empty() {
            return Ok(None);
        }
        self.plan(&wanted, &beside, None).map(Some)
    }

    /// What runs beside all the others: the reference, or a native build that has the measure.
    fn reference_configuration(&self) -> Option<Configuration<'_>> {
        match &self.reference {
            Some(runtime) => Some(Configuration::of(
                runtime,
                self.experiment.workload.feature_sets[0],
            )),
            None => self
                .experiment
                .runs_native()
                .then_some(Configuration::NATIVE),
        }
    }

    /// Assigns the `wanted` cells, the cells of `beside` whose runtimes start, and the reference.
    fn assign<'r>(
        &'r self,
        runtimes: &[&'r ResolvedRuntime],
        wanted: &[CellSet],
        beside: &[CellSet],
    ) -> Result<Vec<Assignment<'r>>> {
        let mut assignments = Vec::new();
        let mut to_run = BTreeSet::new();
        let wanted = wanted.iter().map(|cells| (cells, false));
        for (cells, is_neighbour) in wanted.chain(beside.iter().map(|cells| (cells, true))) {
            let id = cells.engine.id();
            let Some(runtime) = runtimes.iter().find(|one| one.identity.id() == id) else {
                continue;
            };
            if self.executor.failure_of(runtime)?.is_none() {
                if self.experiment.settings.again && !is_neighbour {
                    self.executor.forget_refusals(runtime)?;
                }
                to_run.extend(cells.benchmarks.iter().cloned());
            } else if is_neighbour {
                continue;
            }
            assignments.push(Assignment {
                configuration: Configuration::of(runtime, cells.feature_set),
                benchmarks: cells.benchmarks.clone(),
                is_neighbour,
            });
        }
        if let Some(configuration) = self
            .reference_configuration()
            .filter(|_| !to_run.is_empty())
        {
            assignments.push(Assignment {
                configuration,
                benchmarks: to_run,
                is_neighbour: true,
            });
        }
        Ok(assignments)
    }

    fn plan(
        &self,
        wanted: &[CellSet],
        beside: &[CellSet],
        control: Option<ConfigurationId>,
    ) -> Result<PlannedRun> {
        let Experiment {
            workload, settings, ..
        } = self.experiment;
        let mut runtimes: Vec<&ResolvedRuntime> =
            self.runtimes.iter().chain(&self.reference).collect();
        let neighbours =
            runtimes::obtain_neighbours(self.executor, &self.stored, &runtimes, beside)?;
        runtimes.extend(&neighbours);
        runtimes.retain(|one| !matches!(one.supply, InstallState::Stored));

        let assignments = self.assign(&runtimes, wanted, beside)?;
        let planner = Planner::new(self.executor.supplier, workload, self.built, settings);
        let probes = if self.executor.is_dry {
            Vec::new()
        } else {
            planner.probe_features(&assignments)?
        };
        let mut plan = Plan {
            probes,
            ..self.executor.plan(&planner, assignments)?
        };
        plan.drop_idle_benchmarks();
        if let Some(control) = control.or_else(|| plan.choose_control()) {
            plan.repeat(control, Slot::Control);
        }
        if settings.copies > 1 {
            for participant in plan.participants.clone() {
                plan.repeat(participant.id(), Slot::Copies);
            }
        }
        Ok(PlannedRun {
            plan,
            unfinished: None,
            neighbours,
        })
    }
}
