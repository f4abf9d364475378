//! `--dry-run`: what a selection would download and measure, without doing either.

mod estimate;
mod installs;
mod work;

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

pub use self::installs::plan_install;
use self::{
    estimate::{Asked, Estimator, native_cells},
    installs::{STORED, identity_of},
    work::Work,
};
use super::{
    compare::Side,
    run::{
        dates,
        stored::{CellSet, Stored},
    },
};
use crate::{
    analysis::figures::AsOf,
    measure::{
        context::Settings,
        experiment::{Experiment, build_ahead},
    },
    model::{feature::FeatureSet, measure::Measure, record::Series},
    runtime::{resolve::RuntimeRequest, supplier::Supplier},
    store::Db,
    suite::{module::Modules, workload::Workload},
};

#[derive(Debug, Clone, Default, Serialize)]
pub struct PlannedStep {
    pub runtime: String,
    pub version: String,
    pub mode: String,
    #[serde(flatten)]
    pub when: AsOf,
    pub feature_set: Option<FeatureSet>,
    pub source: String,
    /// `stored`, `cached`, `download`, `local`, `build`, `neighbour`, `control` or a failure's status.
    pub state: String,
    pub download: Option<String>,
    pub download_bytes: Option<u64>,
    pub processes: u64,
    pub estimated_s: u64,
    pub message: Option<String>,
    pub measure: Option<Measure>,
}

impl PlannedStep {
    /// Whether the two are of one configuration, and of measures that are read from one process.
    fn shares_processes_with(&self, other: &Self) -> bool {
        self.measure != other.measure
            && self.measure.map(Measure::phase) == other.measure.map(Measure::phase)
            && (&self.runtime, &self.version, &self.mode)
                == (&other.runtime, &other.version, &other.mode)
            && (self.feature_set, &self.state) == (other.feature_set, &other.state)
    }
}

/// The steps, each less the processes and the time that an earlier measure's step accounts for.
pub fn counted_once(steps: &[PlannedStep]) -> Vec<PlannedStep> {
    let remainder = |(index, step): (usize, &PlannedStep)| {
        let earlier = steps[..index]
            .iter()
            .filter(|other| step.shares_processes_with(other));
        let processes = earlier.clone().map(|other| other.processes).max();
        let seconds = earlier.map(|other| other.estimated_s).max();
        PlannedStep {
            processes: step.processes.saturating_sub(processes.unwrap_or(0)),
            estimated_s: step.estimated_s.saturating_sub(seconds.unwrap_or(0)),
            ..step.clone()
        }
    };
    steps.iter().enumerate().map(remainder).collect()
}

/// The cells of all that can be had, with each configuration once.
fn to_measure(asked: &[Asked]) -> Vec<CellSet> {
    let mut seen = BTreeSet::new();
    let obtainable = asked
        .iter()
        .filter(|one| one.step.message.is_none())
        .map(|one| &one.cells);
    obtainable
        .filter(|cells| !cells.benchmarks.is_empty() && seen.insert(cells.id()))
        .cloned()
        .collect()
}

/// Reads a prebuilt suite's modules, which name its series. Nothing is compiled.
fn prebuilt_modules(supplier: &Supplier, workload: &mut Workload) -> Result<Modules> {
    if workload.suite.is_prebuilt() {
        build_ahead(supplier, workload)
    } else {
        Ok(Modules::new())
    }
}

/// The series that a run would add to, if that is stored. Without a native build it is the one
/// whose reference is the first candidate to have served.
fn stored_series(
    db: &Db,
    host: &str,
    experiment: &Experiment,
    built: &Modules,
) -> Result<Option<Series>> {
    let suite = &experiment.workload.suite;
    // With the user's own build command, the series is known only after building.
    if !suite.is_hermetic() && !suite.is_prebuilt() {
        return Ok(None);
    }
    let against_native = experiment.series(built, None);
    if suite.has_native() || !against_native.has_reference() {
        return Ok(Some(against_native));
    }
    let earlier = db.reading(|| db.series_of_suite(&suite.spec.name, host))?;
    let served_by = |request: &RuntimeRequest| {
        let label = format!(
            "{}@{}:{}",
            request.runtime.name(),
            request.first_choice().0,
            request.mode
        );
        let fits = |series: &&Series| {
            let expected = Series {
                reference: label.clone(),
                reference_point: series.reference_point,
                ..against_native.clone()
            };
            series.id() == expected.id()
        };
        earlier.iter().find(fits).cloned()
    };
    Ok(experiment
        .reference_candidates()
        .into_iter()
        .find_map(served_by))
}

/// A step for each runtime and feature set, and for whatever must run beside them.
pub fn plan(
    supplier: &Supplier,
    db: &Db,
    host: &str,
    experiment: &mut Experiment,
) -> Result<Vec<PlannedStep>> {
    let built = prebuilt_modules(supplier, &mut experiment.workload)?;
    let Experiment {
        workload, settings, ..
    } = &*experiment;
    let series = stored_series(db, host, experiment, &built)?;
    let stored = match &series {
        Some(series) => Stored::read(db, series, host, experiment, None)?,
        None => Stored::nothing(experiment),
    };
    let requests: Vec<&RuntimeRequest> = experiment.existing_requests().collect();
    let mut asked = Vec::new();
    let mut all_dates = stored.dates.clone();
    for request in &requests {
        let step = plan_install(supplier, request, &|wanted| {
            stored.complete_like(wanted, &workload.feature_sets)
        })?;
        let mut engine = identity_of(supplier, request, &step)?;
        if engine.sha256.is_none() {
            engine = stored.like(&engine).cloned().unwrap_or(engine);
        }
        all_dates.extend(dates::of_request(
            host,
            request,
            &engine,
            &workload.feature_sets,
        ));
        for &feature_set in &workload.feature_sets {
            let cells = stored.missing(&engine, feature_set);
            let state = if cells.benchmarks.is_empty() {
                STORED
            } else {
                &step.state
            };
            let step = PlannedStep {
                feature_set: Some(feature_set),
                state: state.to_owned(),
                ..step.clone()
            };
            asked.push(Asked { step, cells });
        }
    }
    let reference = match series.and_then(|series| series.reference_point) {
        Some(id) => stored
            .measured
            .iter()
            .find(|cells| cells.id() == id)
            .cloned(),
        None => experiment.runs_native().then(native_cells),
    };
    let estimator = Estimator::new(supplier, db, host, workload, settings.measure, requests)?;
    let warmup_ms = |cells: &CellSet| estimator.warmup_ms(cells);
    let mut work = Work::new(settings, reference, &warmup_ms);
    work.add_missing(to_measure(&asked), &stored, &all_dates);
    estimator.steps(asked, work)
}

/// A step for each side of a comparison, and one for its control.
pub fn plan_comparison(
    supplier: &Supplier,
    db: &Db,
    host: &str,
    workload: &mut Workload,
    sides: &[Side; 2],
    settings: &Settings,
) -> Result<Vec<PlannedStep>> {
    prebuilt_modules(supplier, workload)?;
    let benchmarks: BTreeSet<String> = workload
        .benchmarks
        .iter()
        .map(|one| one.name.clone())
        .collect();
    let mut asked = Vec::new();
    for side in sides {
        let Some(request) = &side.request else {
            continue;
        };
        let feature_set = side.feature_set.unwrap_or(workload.feature_sets[0]);
        let step = PlannedStep {
            feature_set: Some(feature_set),
            ..plan_install(supplier, request, &|_| None)?
        };
        let engine = identity_of(supplier, request, &step)?;
        asked.push(Asked {
            step,
            cells: CellSet {
                engine,
                feature_set,
                benchmarks: benchmarks.clone(),
            },
        });
    }
    let wanted = to_measure(&asked);
    let native = CellSet {
        benchmarks,
        ..native_cells()
    };
    let control = if sides[0].request.is_some() {
        wanted.first()
    } else {
        Some(&native)
    };
    let requests = sides
        .iter()
        .filter_map(|side| side.request.as_ref())
        .collect();
    let estimator = Estimator::new(supplier, db, host, workload, settings.measure, requests)?;
    let warmup_ms = |cells: &CellSet| estimator.warmup_ms(cells);
    let mut work = Work::new(settings, (asked.len() < 2).then(native_cells), &warmup_ms);
    work.add_run(&wanted, &[], control, None);
    estimator.steps(asked, work)
}
