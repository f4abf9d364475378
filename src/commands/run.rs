//! `run` and `backfill`: measure what is missing of a selection, beside its reference.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use crate::{
    analysis::RunResults,
    engine::{
        provision,
        provision::{InstallState, ResolvedRuntime},
    },
    measure::{
        context::{Configuration, MeasureContext, Settings},
        experiment::{Experiment, build_ahead},
        session::Session,
    },
    model::{
        feature::FeatureSet,
        record::{Dated, EngineIdentity, Failure, Kind, Run, Series, Slot},
    },
    runtime::{resolve::RuntimeRequest, supplier::Supplier},
    store::{Db, Stored},
};

pub struct Outcome {
    pub series: Series,
    pub feature_sets: Vec<FeatureSet>,
    pub resolved_runtimes: Vec<ResolvedRuntime>,
    /// None if everything was stored already.
    pub run: Option<Run>,
    /// Whether any process was timed just now.
    pub measured: bool,
    /// Installs that failed their verification.
    pub errors: Vec<anyhow::Error>,
}

/// What is stored of a series, as far as it spares measuring.
pub struct StoredResults(Vec<Stored>);

impl StoredResults {
    pub fn read(db: &Db, series: &Series, host: &str, settings: &Settings) -> Result<Self> {
        // A replay is there to be measured; only an earlier replay of it stands in the way.
        if settings.again || settings.snapshot.is_some() {
            return Ok(Self(Vec::new()));
        }
        let thorough = |stored: &Stored| {
            let precise = settings
                .precision
                .is_none_or(|wanted| stored.precision.is_some_and(|had| had <= wanted));
            let patient = stored
                .timed_out_s
                .is_none_or(|had| had >= settings.timeout.as_secs_f64());
            stored.status.is_some() || (stored.rounds >= settings.rounds && precise && patient)
        };
        // The figures show only the latest build and run of a version, so no earlier one can spare measuring.
        let mut seen = HashSet::new();
        let shown = |stored: &Stored| {
            stored.status.is_some()
                || seen.insert((
                    stored.engine.label(),
                    stored.engine.source.clone(),
                    stored.feature_set,
                ))
        };
        Ok(Self(
            db.reading(|| db.stored(series, host, settings.shard))?
                .into_iter()
                .filter(shown)
                .filter(thorough)
                .collect(),
        ))
    }

    fn has(
        &self,
        engine: &EngineIdentity,
        feature_set: FeatureSet,
        failure: Option<&Failure>,
    ) -> bool {
        let status = failure.map(|failure| failure.status);
        self.0.iter().any(|stored| {
            (stored.feature_set, stored.status) == (feature_set, status)
                && stored.engine.id() == engine.id()
        })
    }

    /// A build like this one in all but its digest that was measured on all of `feature_sets`.
    pub fn like(
        &self,
        wanted: &EngineIdentity,
        feature_sets: &[FeatureSet],
    ) -> Option<EngineIdentity> {
        let alike = |engine: &&EngineIdentity| {
            (engine.label(), &engine.source, &engine.recipe)
                == (wanted.label(), &wanted.source, &wanted.recipe)
        };
        let mut engines = self.0.iter().map(|stored| &stored.engine).filter(alike);
        engines
            .find(|engine| feature_sets.iter().all(|set| self.has(engine, *set, None)))
            .cloned()
    }
}

/// What stands for each date, where that is news.
fn new_dates(
    context: &MeasureContext,
    series: &Series,
    resolved_runtimes: &[ResolvedRuntime],
    feature_sets: &[FeatureSet],
) -> Result<Vec<Dated>> {
    let (stored, mut dates) = (
        context.db.reading(|| context.db.dates(&series.id()))?,
        Vec::new(),
    );
    for (
        ResolvedRuntime {
            request, identity, ..
        },
        set,
    ) in resolved_runtimes
        .iter()
        .flat_map(|one| feature_sets.iter().map(move |set| (one, *set)))
    {
        let dated = request.dates.iter().map(|(as_of, wanted)| Dated {
            host: context.host.host.clone(),
            engine: identity.id(),
            runtime: identity.runtime.clone(),
            mode: identity.mode.clone(),
            feature_set: set,
            as_of: *as_of,
            wanted_version: wanted.clone(),
        });
        // That a version still cannot be had is no reason to drop its stand-in.
        let lacking = identity.source == EngineIdentity::NO_SOURCE;
        let known = |new: &Dated| {
            stored.iter().any(|old| {
                old == new
                    || (lacking
                        && Dated {
                            engine: new.engine,
                            ..old.clone()
                        } == *new)
            })
        };
        dates.extend(dated.filter(|new| !known(new)));
    }
    Ok(dates)
}

fn missing<'a>(
    supplier: &Supplier,
    stored_results: &StoredResults,
    resolved_runtimes: &'a [ResolvedRuntime],
    feature_sets: &[FeatureSet],
) -> Result<Vec<Configuration<'a>>> {
    let mut configs = Vec::new();
    for resolved in resolved_runtimes
        .iter()
        .filter(|resolved| !matches!(resolved.supply, InstallState::Stored))
    {
        // A failure of the whole engine may have passed, so it is tried again, and stored only if it is news.
        let failure = resolved.engine(supplier)?.err();
        let sets = feature_sets
            .iter()
            .filter(|set| !stored_results.has(&resolved.identity, **set, failure.as_ref()));
        configs.extend(sets.map(|set| Configuration::of(resolved, *set)));
    }
    Ok(configs)
}

pub fn run(context: &MeasureContext, experiment: &mut Experiment) -> Result<Outcome> {
    let (supplier, db) = (context.supplier, &context.db);
    let built = build_ahead(supplier, &mut experiment.workload)?;
    let Experiment {
        workload,
        settings,
        requests,
        ..
    } = &*experiment;
    let (benchmarks, feature_sets) = (
        workload.of_shard(settings.shard),
        workload.feature_sets.clone(),
    );
    ensure!(
        !benchmarks.is_empty(),
        "shard {} has no benchmarks, as there are too few; use fewer shards",
        settings.shard
    );
    let reference_runtime = experiment.choose_reference(supplier, &built)?;
    let reference = reference_runtime
        .as_ref()
        .map_or(Configuration::NATIVE, |resolved| {
            Configuration::of(resolved, feature_sets[0])
        });
    let named = reference_runtime
        .as_ref()
        .map(|resolved| (&resolved.identity, reference.feature_set));
    let series = workload.series(Kind::Run, &built, named, settings.copies);

    let stored_results = StoredResults::read(db, &series, &context.host.host, settings)?;
    let requests: Vec<RuntimeRequest> = requests
        .iter()
        .filter(|request| request.exists())
        .cloned()
        .collect();
    let (resolved_runtimes, errors) = provision::obtain_all(supplier, &requests, &|wanted| {
        stored_results.like(wanted, &feature_sets)
    })?;
    let (configs, dates) = (
        missing(supplier, &stored_results, &resolved_runtimes, &feature_sets)?,
        new_dates(context, &series, &resolved_runtimes, &feature_sets)?,
    );
    let (mut run, mut measured) = (None, false);
    if configs.is_empty() {
        if !dates.is_empty() {
            db.transaction(|| {
                dates
                    .iter()
                    .try_for_each(|dated| db.put_date(&series.id(), dated))
                    .and_then(|()| db.summarise(&series.id()))
            })?;
        }
    } else {
        let mut plan = context.plan(
            workload,
            &built,
            &benchmarks,
            &[&configs[..], &[reference]].concat(),
            true,
        )?;
        match configs.iter().find(|config| plan.runs(config.id().0)) {
            Some(control) => plan.repeat(control.id(), Slot::Control),
            None => {
                // With nothing to set beside it, the reference is not measured again.
                plan.cells.clear();
                plan.points.retain(|(engine, set)| {
                    configs
                        .iter()
                        .any(|config| config.id() == (engine.id(), *set))
                });
                plan.known
                    .retain(|sample| configs.iter().any(|config| config.id().0 == sample.engine));
            }
        }
        if settings.copies > 1 {
            configs
                .iter()
                .chain([&reference])
                .for_each(|config| plan.repeat(config.id(), Slot::Copies));
        }
        // The shelf has found these missing, whatever an earlier run of the same plan once held.
        let settings = Settings {
            again: settings.again || settings.snapshot.is_none(),
            ..settings.clone()
        };
        let mut session = Session::open(context, &series, &plan, &settings, "")?;
        let needed = |pilot: &RunResults, rounds, precision| {
            pilot
                .slowdowns(&series)
                .iter()
                .map(|one| one.rounds_for(rounds, precision))
                .max()
                .unwrap_or(rounds)
        };
        session.complete("measuring", needed)?;
        measured = session.measured;
        run = Some(session.finish(&dates)?);
    }
    Ok(Outcome {
        series,
        feature_sets,
        resolved_runtimes,
        run,
        measured,
        errors,
    })
}
