//! `run` and `backfill`: measure what is missing of a selection, beside its reference and its
//! stored neighbours.

use anyhow::Result;

use super::{
    backlog::{Backlog, PlannedRun},
    executor::Executor,
    measures::{PerMeasure, each_measure, experiment_for, mixes_compilation},
};
use crate::{
    analysis::{RunResults, Standing, repeat::Repeat},
    engine::provision::ResolvedRuntime,
    measure::{
        context::{MeasureContext, Settings},
        experiment::Experiment,
        session::Session,
    },
    model::{
        feature::FeatureSet,
        record::{Dated, EngineIdentity, Failure, Run, Series, Status},
    },
    snapshot::replay,
    store::Db,
    suite::module::Modules,
};

/// What came of one measure.
pub struct RunOutcome {
    pub series: Series,
    pub feature_sets: Vec<FeatureSet>,
    pub resolved_runtimes: Vec<ResolvedRuntime>,
    /// Whether any process was timed just now.
    pub measured: bool,
    /// The runs that were finished just now.
    pub runs: Vec<RunResults>,
    pub setbacks: Vec<Setback>,
    /// A replay's figures against those of the run that it repeats.
    pub repeats: Vec<Repeat>,
    /// Installs that failed their verification.
    pub errors: Vec<anyhow::Error>,
}

/// A cell or an engine that this command set out to measure, and that got no figure.
pub struct Setback {
    pub engine: EngineIdentity,
    pub feature_set: FeatureSet,
    /// None if the engine could not be had or started.
    pub benchmark: Option<String>,
    pub failure: Failure,
    /// Whether the failure says nothing about the runtime, and so leaves the command's work undone.
    pub leaves_work: bool,
}

struct FinishedRun {
    run: Run,
    /// Whether this command timed any process of it.
    measured: bool,
    results: RunResults,
}

fn execute(
    context: &MeasureContext,
    series: &Series,
    settings: &Settings,
    planned: PlannedRun,
    dates: &[Dated],
) -> Result<FinishedRun> {
    let mut session = match planned.unfinished {
        Some(stored) => Session::resume(context, series, planned.plan, settings, stored)?,
        None => Session::begin(context, series, planned.plan, settings)?,
    };
    let results = session.complete("measuring", |pilot| pilot.slowdowns(series))?;
    Ok(FinishedRun {
        measured: session.measured,
        results,
        run: session.finish(dates)?,
    })
}

/// A setback on each feature set for each runtime that cannot be had or started.
fn setbacks_of_runtimes(backlog: &Backlog, feature_sets: &[FeatureSet]) -> Result<Vec<Setback>> {
    let mut setbacks = Vec::new();
    for (runtime, failure) in backlog.failed_runtimes()? {
        setbacks.extend(feature_sets.iter().map(|&feature_set| Setback {
            engine: runtime.identity.clone(),
            feature_set,
            benchmark: None,
            failure: failure.clone(),
            leaves_work: false,
        }));
    }
    Ok(setbacks)
}

/// The cells that a run was asked for and gave no slowdown.
fn setbacks_of_cells(results: &RunResults, series: &Series) -> Vec<Setback> {
    let mut setbacks = Vec::new();
    for one in results
        .measurements
        .iter()
        .filter(|one| !one.is_neighbour && one.failure.is_none())
    {
        for name in &series.benchmarks {
            let own = one.failure_on(name).cloned();
            let of_reference = one.reference_failure(name, &series.reference);
            let (Some(standing), Some(failure)) = (one.standing(name), own.or(of_reference)) else {
                continue;
            };
            let is_not_its_own = matches!(
                failure.status,
                Status::Interrupted | Status::ReferenceFailed
            );
            setbacks.push(Setback {
                engine: one.engine.clone(),
                feature_set: one.feature_set,
                benchmark: Some(name.clone()),
                leaves_work: standing == Standing::Unsettled && is_not_its_own,
                failure,
            });
        }
    }
    setbacks
}

/// A replay against the run that it repeats, which is in `original` or else in this database.
fn repeats(
    context: &MeasureContext,
    original: Option<&Db>,
    series: &Series,
    run: Option<&Run>,
) -> Result<Vec<Repeat>> {
    let Some(run) = run.filter(|run| run.snapshot.is_some()) else {
        return Ok(Vec::new());
    };
    let db = &context.db;
    let repeats = replay::repeats(db, original.unwrap_or(db), series, run)?;
    if !repeats.is_empty() || run.purpose.is_some() {
        return Ok(repeats);
    }
    let progress = &context.supplier.workspace.progress;
    if original.unwrap_or(db).has_other_build(series)? {
        progress.warn(
            "nothing was compared, as the earlier run had other work: a preopened folder's \
             contents, a private value or a build differs",
        );
    } else if original.is_some() {
        progress.warn(
            "the database given with --against has no finished run of this selection, so nothing \
             was compared",
        );
    }
    Ok(repeats)
}

/// Measures what is missing of each measure. `original` holds the run that a replay repeats.
pub fn run(
    context: &MeasureContext,
    experiment: &mut Experiment,
    original: Option<&Db>,
) -> Result<PerMeasure<RunOutcome>> {
    let built = Executor::real(context).modules(&mut experiment.workload)?;
    experiment.set_programs(&built);
    let take = |settings: &Settings| {
        let (own, built) = experiment_for(Executor::real(context), experiment, &built, settings)?;
        run_measure(context, &own, &built, original)
    };
    let is_mixed = |time: &RunOutcome| mixes_compilation(context.supplier, &time.resolved_runtimes);
    each_measure(&experiment.settings, &experiment.workload, take, is_mixed)
}

/// Measures what is missing of the one measure in the experiment's settings.
pub fn run_measure(
    context: &MeasureContext,
    experiment: &Experiment,
    built: &Modules,
    original: Option<&Db>,
) -> Result<RunOutcome> {
    let Experiment {
        workload, settings, ..
    } = experiment;
    let mut backlog = Backlog::open(Executor::real(context), experiment, built)?;
    let series = backlog.series.clone();
    let mut finished = Vec::new();
    if let Some(planned) = backlog.resumed_run()? {
        let resumed = execute(context, &series, settings, planned, &[])?;
        backlog.record(&resumed.run)?;
        finished.push(resumed);
    }
    let dates = backlog.new_dates();
    if let Some(planned) = backlog.new_run()? {
        finished.push(execute(context, &series, settings, planned, &dates)?);
    } else if !dates.is_empty() {
        let db = &context.db;
        db.transaction(|| {
            db.put_dates(&series.id(), &dates)?;
            db.summarise(&series.id())
        })?;
    }

    if finished.is_empty() {
        // The user may have gone back to an earlier build, which `report` must then show too.
        let db = &context.db;
        db.transaction(|| db.bring_forward(&series, &context.host.host))?;
    }

    let mut setbacks = setbacks_of_runtimes(&backlog, &workload.feature_sets)?;
    let mut latest = backlog.latest_run();
    if let Some(last) = finished.last() {
        setbacks.extend(setbacks_of_cells(&last.results, &series));
        latest = Some(last.run.clone());
    }
    Ok(RunOutcome {
        repeats: repeats(context, original, &series, latest.as_ref())?,
        measured: finished.iter().any(|run| run.measured),
        runs: finished.into_iter().map(|run| run.results).collect(),
        setbacks,
        feature_sets: workload.feature_sets.clone(),
        resolved_runtimes: backlog.runtimes,
        series,
        errors: backlog.errors,
    })
}
