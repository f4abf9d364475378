//! `--dry-run`: what the plans of a command would download and measure, without doing either.

mod estimate;
mod steps;

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

pub use self::steps::{PlannedStep, STORED};
use self::{
    estimate::Estimator,
    steps::{ProcessCounter, VisitKey},
};
use super::{
    backlog::Backlog,
    compare::ComparisonRequest,
    executor::Executor,
    measures::{PerMeasure, each_measure, experiment_for, mixes_compilation},
};
use crate::{
    engine::provision::ResolvedRuntime,
    measure::{context::Settings, experiment::Experiment},
    runtime::{resolve::RuntimeRequest, supplier::Supplier},
    suite::module::Modules,
};

/// The steps of one measure.
struct MeasureSteps {
    steps: Vec<PlannedStep>,
    mixes_compilation: bool,
}

/// The steps, with each download on the first step that needs it.
pub fn downloading_once(mut steps: Vec<PlannedStep>) -> Vec<PlannedStep> {
    let mut fetched = BTreeSet::new();
    for step in &mut steps {
        let key = (
            step.runtime.clone(),
            step.version.clone(),
            step.download.clone(),
        );
        if !fetched.insert(key) {
            step.download = None;
            step.download_bytes = None;
        }
    }
    steps
}

fn joined(measures: PerMeasure<MeasureSteps>) -> Vec<PlannedStep> {
    let all = measures.asked.into_iter().chain(measures.added_total);
    downloading_once(all.flat_map(|measure| measure.steps).collect())
}

/// Where each request would come from.
pub fn of_installs(supplier: &Supplier, requests: &[RuntimeRequest]) -> Result<Vec<PlannedStep>> {
    let mut steps = Vec::new();
    for request in requests {
        let runtime = ResolvedRuntime::forecast(supplier, request, &|_| None)?;
        steps.push(PlannedStep::of_install(supplier, &runtime));
    }
    Ok(downloading_once(steps))
}

fn of_backlog(
    executor: Executor,
    experiment: &Experiment,
    built: &Modules,
    counted: &mut HashSet<VisitKey>,
) -> Result<MeasureSteps> {
    let Experiment {
        workload, settings, ..
    } = experiment;
    let supplier = executor.supplier;
    let mut backlog = Backlog::open(executor, experiment, built)?;
    let mut asked = Vec::new();
    for runtime in &backlog.runtimes {
        let install = PlannedStep::of_install(supplier, runtime);
        for &feature_set in &workload.feature_sets {
            let mut step = install.clone();
            if backlog.is_stored(runtime, feature_set) {
                step.state = STORED.to_owned();
            }
            asked.push(((runtime.identity.id(), feature_set), step));
        }
    }
    let mut counter = ProcessCounter::new(
        settings,
        Estimator::new(executor, workload, settings)?,
        counted,
    );
    let mut neighbours = Vec::new();
    if let Some(run) = backlog.resumed_run()?
        && let Some(unfinished) = &run.unfinished
    {
        counter.add(run.plan, Some(unfinished));
        neighbours.extend(run.neighbours);
        backlog.assume_finished(unfinished)?;
    }
    if let Some(run) = backlog.new_run()? {
        counter.add(run.plan, None);
        neighbours.extend(run.neighbours);
    }
    let supporting: Vec<_> = neighbours.iter().chain(&backlog.reference).collect();
    Ok(MeasureSteps {
        steps: counter.into_steps(supplier, asked, &supporting),
        mixes_compilation: mixes_compilation(supplier, &backlog.runtimes),
    })
}

/// What `run` would do: a step for each measure, runtime and feature set, and for whatever must
/// run beside them.
pub fn of_run(executor: Executor, experiment: &Experiment) -> Result<Vec<PlannedStep>> {
    let mut experiment = experiment.clone();
    let built = executor.modules(&mut experiment.workload)?;
    experiment.set_programs(&built);
    let mut counted = HashSet::new();
    let take = |settings: &Settings| {
        let (own, built) = experiment_for(executor, &experiment, &built, settings)?;
        of_backlog(executor, &own, &built, &mut counted)
    };
    let Experiment {
        workload, settings, ..
    } = &experiment;
    each_measure(settings, workload, take, |time| time.mixes_compilation).map(joined)
}

/// What `compare` would do: for each measure and group of sides, a step for each side and for the control.
pub fn of_comparison(executor: Executor, request: &ComparisonRequest) -> Result<Vec<PlannedStep>> {
    let supplier = executor.supplier;
    let (workload, built) = request.modules(executor)?;
    let mut counted = HashSet::new();
    let take = |settings: &Settings| {
        let (workload, built) = request.subject(executor, &workload, &built, settings)?;
        let mut steps = Vec::new();
        let mut is_mixed = false;
        for sides in &request.groups {
            let group = request.plan(executor, &workload, &built, sides, settings)?;
            let mut asked = Vec::new();
            for (id, runtime) in group.ids.into_iter().zip(&group.runtimes) {
                asked.extend(
                    runtime
                        .iter()
                        .map(|one| (id, PlannedStep::of_install(supplier, one))),
                );
            }
            let estimator = Estimator::new(executor, &workload, settings)?;
            let mut counter = ProcessCounter::new(settings, estimator, &mut counted);
            counter.add(group.plan, None);
            steps.extend(counter.into_steps(supplier, asked, &[]));
            is_mixed |= mixes_compilation(supplier, group.runtimes.iter().flatten());
        }
        Ok(MeasureSteps {
            steps,
            mixes_compilation: is_mixed,
        })
    };
    each_measure(&request.settings, &workload, take, |time| {
        time.mixes_compilation
    })
    .map(joined)
}
