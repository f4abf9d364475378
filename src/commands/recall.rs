//! From a stored series back to what was measured in it: its workload, runtimes and settings.

use std::{cell::RefCell, collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Result, bail, ensure};

use super::{executor::Executor, measures, selection};
use crate::{
    analysis::{Results, VersionKey},
    measure::{context::Settings, experiment::Experiment},
    model::{
        feature::FeatureSet,
        measure::Measure,
        record::{EngineIdentity, Kind, Method, Run, Series},
    },
    report::{measures::name, sections::subject},
    runtime::{
        manifest::Runtime,
        sources::listing::{ListQuery, Listing},
    },
    snapshot::workloads::OwnWorkloads,
    suite::{
        manifest::Benchmark,
        module::Modules,
        workload::{Filter, Workload},
    },
    sys::{redact::Redactor, shell},
};

/// Why a series cannot be measured again as it was.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Changed(pub &'static str);

const OTHER_WORK: &str = "its files or private values are no longer those that were measured; \
                          `wasmdig backfill` begins a new series";

/// How a series is named in a message.
pub fn title(series: &Series) -> String {
    match series.measure {
        Measure::Time => subject::title(series),
        measure => format!("{}, {}", subject::title(series), name(measure)),
    }
}

/// Whether a series' benchmark is this one of the suite, or a timing that it prints.
pub fn is_part_of(stored: &str, benchmark: &Benchmark) -> bool {
    let rest = stored.strip_prefix(&benchmark.name);
    rest.is_some_and(|rest| {
        rest.is_empty() || rest.starts_with('/') && benchmark.names_its_timings()
    })
}

/// The builds of a series on one host, or on the hosts of some shards.
pub struct Builds(Vec<EngineIdentity>);

impl Builds {
    pub fn of_version(&self, key: &VersionKey) -> Option<&EngineIdentity> {
        let mut engines = self.0.iter();
        engines.find(|engine| VersionKey::of(engine, key.line.feature_set) == *key)
    }

    pub fn by_id(&self, id: i64) -> Option<&EngineIdentity> {
        self.0.iter().find(|engine| engine.id() == id)
    }
}

pub struct Recall<'a> {
    /// A dry one, as nothing here installs, builds or measures.
    pub executor: Executor<'a>,
    own: &'a OwnWorkloads,
    listings: RefCell<HashMap<String, Arc<Listing>>>,
}

impl<'a> Recall<'a> {
    pub fn new(executor: Executor<'a>, own: &'a OwnWorkloads) -> Self {
        let listings = RefCell::default();
        Self {
            executor,
            own,
            listings,
        }
    }

    pub fn builds(&self, results: &Results) -> Result<Builds> {
        let mut engines = self.executor.db.engines(&results.series.id())?;
        engines.retain(|(host, _)| subject::includes_host(&results.host, host));
        Ok(Builds(
            engines.into_iter().map(|(_, engine)| engine).collect(),
        ))
    }

    /// The workload of a series on some feature sets. [`check_work`] tells whether it is the same.
    pub fn workload(&self, series: &Series, feature_sets: &[FeatureSet]) -> Result<Workload> {
        let supplier = self.executor.supplier;
        let suite = self.own.suite(&supplier.catalog.library, series)?;
        let is_stored =
            |one: &&Benchmark| series.benchmarks.iter().any(|name| is_part_of(name, one));
        let benchmarks = suite.runnable().filter(is_stored);
        let filter = Filter {
            benchmarks: benchmarks.map(|one| one.name.clone()).collect(),
            quick: series.selection == "quick",
            feature_sets: if suite.is_prebuilt() {
                Vec::new()
            } else {
                feature_sets.to_vec()
            },
            options: series.options.clone(),
        };
        ensure!(!filter.benchmarks.is_empty(), Changed(OTHER_WORK));
        Ok(Workload {
            needs_entry: series.measure.phase().does_the_work(),
            ..selection::workload(supplier, suite, &filter)?
        })
    }

    /// The settings that a run was made with.
    pub fn settings(&self, series: &Series, run: &Run, workload: &Workload) -> Result<Settings> {
        let method = if !run.turns_allowed {
            Some(Method::Sequential)
        } else {
            let ran_together = self.executor.db.has_used(run.id, Method::Together)?;
            ran_together.then_some(Method::Together)
        };
        let settings = Settings {
            measures: vec![series.measure],
            purpose: run.purpose,
            rounds: run.pilot_rounds.unwrap_or(run.rounds),
            precision: run.precision,
            placements: run.placements.filter(|count| *count > 0),
            method,
            timeout: Duration::try_from_secs_f64(run.timeout_s)?,
            copies: series.copies,
            ..selection::usual_settings(workload)
        };
        Ok(settings.measuring(series.measure))
    }

    /// The runtime of a stored build, if the build's mode still has the same flags. Flags can run
    /// any program, so they are never taken from the database, which may be someone else's.
    pub fn runtime(&self, engine: &EngineIdentity) -> Result<&'a Arc<Runtime>> {
        let runtime = self.executor.supplier.catalog.runtime(&engine.runtime)?;
        let Some(flags) = engine.variant() else {
            runtime.mode(Some(&engine.mode))?;
            return Ok(runtime);
        };
        let shown = |flags: &str| Redactor::default().line(flags);
        let stored = shown(flags);
        match runtime.variants.get(&engine.mode) {
            Some(own) if shown(&own.to_string()) == stored => return Ok(runtime),
            Some(_) => {}
            // If the home lacks only a private value of the variant, the error names that value.
            None => drop(self.own.variant(&engine.runtime, &engine.mode)?),
        }
        let definition = format!("{}:{}={stored}", engine.runtime, engine.mode);
        bail!(
            "this home does not have the flags that it was measured with; if you trust them, add \
             --variant {}",
            shell::word(&definition)
        )
    }

    /// A runtime's list, which is loaded once, as far as `query` asks.
    pub fn listing(&self, runtime: &Runtime, query: &ListQuery) -> Result<Arc<Listing>> {
        if let Some(listing) = self.listings.borrow().get(runtime.name()) {
            return Ok(listing.clone());
        }
        let listing = Arc::new(Listing::load(self.executor.supplier, runtime, query)?);
        let mut listings = self.listings.borrow_mut();
        listings.insert(runtime.name().to_owned(), listing.clone());
        Ok(listing)
    }
}

/// Fails with [`Changed`] unless an experiment's work is that of the series, and gives the experiment
/// and its modules as the series' measure takes them.
pub fn prepare(
    executor: Executor,
    experiment: &Experiment,
    series: &Series,
) -> Result<(Experiment, Modules)> {
    let mut experiment = experiment.clone();
    let built = executor.modules(&mut experiment.workload)?;
    experiment.set_programs(&built);
    let (experiment, built) =
        measures::experiment_for(executor, &experiment, &built, &experiment.settings)?;
    let now = experiment
        .workload
        .series(Kind::Run, &built, None, series.copies);
    let now = Series {
        reference: series.reference.clone(),
        reference_point: series.reference_point,
        measure: series.measure,
        ..now
    };
    ensure!(now.id() == series.id(), Changed(OTHER_WORK));
    Ok((experiment, built))
}

/// Whether a workload's series can be told without a build or a process.
pub fn is_checkable(workload: &Workload) -> bool {
    let (suite, mut benchmarks) = (&workload.suite, workload.benchmarks.iter());
    (suite.is_hermetic() || suite.is_prebuilt()) && !benchmarks.any(Benchmark::names_its_timings)
}

/// The check of [`prepare`], if the workload [`is_checkable`].
pub fn check_work(
    dry: Executor,
    workload: &Workload,
    settings: &Settings,
    series: &Series,
) -> Result<()> {
    if is_checkable(workload) {
        let experiment = Experiment {
            workload: workload.clone(),
            requests: Vec::new(),
            reference: None,
            settings: settings.clone(),
        };
        prepare(dry, &experiment, series)?;
    }
    Ok(())
}
