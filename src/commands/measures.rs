//! The one loop over a command's measures, what each is taken of, and the rule for adding `total` to `time`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::executor::Executor;
use crate::{
    engine::provision::ResolvedRuntime,
    measure::{
        context::Settings,
        experiment::Experiment,
        timings::{self, Survey},
    },
    model::{measure::Measure, record::Purpose},
    runtime::{resolve::RuntimeRequest, supplier::Supplier},
    suite::{manifest::Benchmark, module::Modules, workload::Workload},
};

/// A figure that nobody asked for must not take long.
const ADDED_TOTAL_ROUNDS: u32 = 4;

/// What a command got for each measure.
pub struct PerMeasure<T> {
    /// In the order in which the user named the measures.
    pub asked: Vec<T>,
    /// The `total` that was added because `time` alone would be unfair.
    pub added_total: Option<T>,
}

/// The measures that the user named, or else the workload's usual ones.
fn wanted(settings: &Settings, workload: &Workload) -> Vec<Measure> {
    if !settings.measures.is_empty() {
        return settings.measures.clone();
    }
    // Copies say nothing of other measures, which would need processes of their own.
    let usual = workload.usual_measures().iter().copied();
    usual
        .filter(|measure| settings.copies == 1 || measure.is_speed())
        .collect()
}

/// Calls `take` with the settings of each measure. If the user named no measure, and
/// `mixes_compilation` holds for the `time` of whole programs, `total` is taken too.
pub fn each_measure<T>(
    settings: &Settings,
    workload: &Workload,
    mut take: impl FnMut(&Settings) -> Result<T>,
    mixes_compilation: impl Fn(&T) -> bool,
) -> Result<PerMeasure<T>> {
    let measures = wanted(settings, workload);
    let shared = Settings {
        measures: measures.clone(),
        ..settings.clone()
    };
    let mut order = measures.clone();
    order.sort_by_key(|measure| measure.order_of_taking());
    let mut taken = BTreeMap::new();
    for measure in order {
        taken.insert(measure, take(&shared.measuring(measure))?);
    }
    let needs_total = settings.measures.is_empty()
        && workload.is_of_whole_programs()
        && taken.get(&Measure::Time).is_some_and(mixes_compilation);
    let total = Settings {
        purpose: Some(Purpose::Companion),
        rounds: settings.rounds.min(ADDED_TOTAL_ROUNDS),
        precision: None,
        ..settings.measuring(Measure::Total)
    };
    Ok(PerMeasure {
        added_total: needs_total.then(|| take(&total)).transpose()?,
        asked: measures
            .iter()
            .filter_map(|measure| taken.remove(measure))
            .collect(),
    })
}

/// The workload and its modules as one measure takes them. `requests` are the runtimes that may
/// be asked which timings a program prints.
pub fn subject(
    executor: Executor,
    workload: &Workload,
    built: &Modules,
    settings: &Settings,
    requests: &[&RuntimeRequest],
) -> Result<(Workload, Modules)> {
    let supplier = executor.supplier;
    let mut built = built.clone();
    let mut workload = workload.clone();
    if settings.measure.phase().is_of_file() {
        workload.note_timed_build(&built);
        for module in built.values_mut() {
            *module = module.marked_with_its_original(&supplier.workspace.cache)?;
        }
    }
    if !settings.measure.is_time() || !workload.benchmarks.iter().any(Benchmark::names_its_timings)
    {
        return Ok((workload, built));
    }
    let survey = Survey {
        supplier,
        workload: &workload,
        built: &built,
        settings,
    };
    let names = if executor.is_dry {
        survey.known().unwrap_or_else(|| {
            supplier.workspace.progress.note(
                "an untimed process will show how many timings are printed; each is then \
                 measured as a benchmark of its own",
            );
            Default::default()
        })
    } else {
        survey.learn(requests)?
    };
    timings::split(&supplier.workspace, &workload, &built, &names)
}

/// An experiment and its modules, for the one measure of `settings`.
pub fn experiment_for(
    executor: Executor,
    experiment: &Experiment,
    built: &Modules,
    settings: &Settings,
) -> Result<(Experiment, Modules)> {
    let mut own = experiment.with(settings);
    let requests = experiment.reference_candidates();
    let (workload, built) = subject(executor, &own.workload, built, settings, &requests)?;
    own.workload = workload;
    Ok((own, built))
}

/// Whether some of these runtimes compile the workload ahead, while others compile it in the
/// process that is timed. A runtime that cannot be had does not count.
pub fn mixes_compilation<'a>(
    supplier: &Supplier,
    runtimes: impl IntoIterator<Item = &'a ResolvedRuntime>,
) -> bool {
    let compiles_ahead: BTreeSet<bool> = runtimes
        .into_iter()
        .filter_map(|runtime| runtime.workload_recipe(supplier))
        .map(|recipe| recipe.compiles_ahead())
        .collect();
    compiles_ahead.len() > 1
}
