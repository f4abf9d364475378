//! `run` and `backfill`: measure what is missing of a selection, beside its reference and its
//! stored neighbours.

pub(super) mod dates;
pub(super) mod engines;
pub(super) mod neighbours;
pub(super) mod stored;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use self::{
    neighbours::neighbours,
    stored::{CellSet, Stored},
};
use super::measures::{PerMeasure, each_measure, mixes_compilation};
use crate::{
    analysis::{RunResults, Standing, repeat::Repeat},
    engine::provision::{InstallState, ResolvedRuntime},
    measure::{
        context::{MeasureContext, Settings},
        experiment::{Experiment, build_ahead},
        plan::{Assignment, Configuration, Plan},
        planner::Planner,
        session::Session,
    },
    model::{
        feature::FeatureSet,
        record::{
            ConfigurationId, Dated, EngineIdentity, Failure, Run, RunData, Series, Slot, Status,
        },
    },
    snapshot::replay,
    store::Db,
    suite::module::Modules,
};

pub struct Outcome {
    pub series: Series,
    pub feature_sets: Vec<FeatureSet>,
    pub resolved_runtimes: Vec<ResolvedRuntime>,
    /// Whether any process was timed just now.
    pub measured: bool,
    pub setbacks: Vec<Setback>,
    /// A replay's figures against those of the run that it repeats.
    pub repeats: Vec<Repeat>,
    /// Installs that failed their verification.
    pub errors: Vec<anyhow::Error>,
}

/// Something that was to be measured just now, and got no slowdown.
pub struct Setback {
    pub engine: EngineIdentity,
    pub feature_set: FeatureSet,
    /// None if the engine could not be had or started.
    pub benchmark: Option<String>,
    pub failure: Failure,
    /// Whether it says nothing about the runtime, and so leaves the command's work undone.
    pub leaves_work: bool,
}

/// What is missing, parted by whether its engine starts.
#[derive(Default)]
struct Missing {
    to_measure: Vec<CellSet>,
    /// A failure of a whole engine may have passed, so it is always tried again. It is stored only
    /// if it is news.
    new_failures: Vec<CellSet>,
    setbacks: Vec<Setback>,
}

/// A finished run, and what came of it.
struct Pass {
    run: Run,
    measured: bool,
    results: RunResults,
}

struct Runner<'a> {
    context: &'a MeasureContext<'a>,
    experiment: &'a Experiment,
    series: &'a Series,
    built: &'a Modules,
    /// What runs beside all the others: the reference, or a native build that has the measure.
    reference: Option<Configuration<'a>>,
    resolved: &'a [ResolvedRuntime],
}

impl<'a> Runner<'a> {
    fn missing(&self, stored: &Stored) -> Result<Missing> {
        let mut missing = Missing::default();
        let installed = self
            .resolved
            .iter()
            .filter(|one| !matches!(one.supply, InstallState::Stored));
        for resolved in installed {
            let engine = &resolved.identity;
            for &feature_set in &self.experiment.workload.feature_sets {
                let Err(failure) = resolved.engine(self.context.supplier)? else {
                    missing.to_measure.push(stored.missing(engine, feature_set));
                    continue;
                };
                if !stored.knows_failure(engine, feature_set, &failure) {
                    missing
                        .new_failures
                        .push(stored.all_of(engine, feature_set));
                }
                missing.setbacks.push(Setback {
                    engine: engine.clone(),
                    feature_set,
                    benchmark: None,
                    failure,
                    leaves_work: false,
                });
            }
        }
        missing
            .to_measure
            .retain(|cells| !cells.benchmarks.is_empty());
        Ok(missing)
    }

    /// What stands for each date, where that is news.
    fn new_dates(&self, stored: &Stored) -> Vec<Dated> {
        let feature_sets = &self.experiment.workload.feature_sets;
        let new_of = |ResolvedRuntime {
                          request, identity, ..
                      }: &ResolvedRuntime| {
            let mut all =
                dates::of_request(&self.context.host.host, request, identity, feature_sets);
            all.retain(|dated| !dates::is_known(dated, identity, &stored.dates));
            all
        };
        self.resolved.iter().flat_map(new_of).collect()
    }

    /// Plans `wanted` beside the reference, and beside those of `beside` that can be had.
    fn plan(
        &self,
        wanted: &[CellSet],
        beside: &[CellSet],
        control: Option<ConfigurationId>,
    ) -> Result<Plan> {
        let supplier = self.context.supplier;
        let Experiment {
            workload, settings, ..
        } = self.experiment;
        let mut engines: Vec<&ResolvedRuntime> = self
            .resolved
            .iter()
            .chain(self.reference.and_then(|reference| reference.resolved))
            .collect();
        let revived =
            engines::revive(supplier, &engines, beside.iter().map(|cells| &cells.engine))?;
        engines.extend(&revived);
        engines.retain(|one| !matches!(one.supply, InstallState::Stored));

        let mut assignments = Vec::new();
        let mut to_run = BTreeSet::new();
        let roles = wanted
            .iter()
            .map(|cells| (cells, false))
            .chain(beside.iter().map(|cells| (cells, true)));
        for (cells, is_neighbour) in roles {
            let Some(resolved) = engines
                .iter()
                .find(|one| one.identity.id() == cells.engine.id())
            else {
                continue;
            };
            if let Ok(engine) = resolved.engine(supplier)? {
                if settings.again && !is_neighbour {
                    engine.forget_refusals(&supplier.workspace)?;
                }
                to_run.extend(cells.benchmarks.iter().cloned());
            } else if is_neighbour {
                continue;
            }
            let configuration = Configuration::of(resolved, cells.feature_set);
            assignments.push(Assignment {
                configuration,
                benchmarks: cells.benchmarks.clone(),
                is_neighbour,
            });
        }
        if let Some(configuration) = self.reference.filter(|_| !to_run.is_empty()) {
            assignments.push(Assignment {
                configuration,
                benchmarks: to_run,
                is_neighbour: true,
            });
        }

        let planner = Planner::new(supplier, workload, self.built, settings);
        let probes = planner.probe_features(&assignments)?;
        let mut plan = Plan {
            probes,
            ..planner.plan(assignments)?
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
        Ok(plan)
    }

    fn complete(&self, mut session: Session, dates: &[Dated]) -> Result<Pass> {
        let needed = |pilot: &RunResults, rounds, precision| {
            let slowdowns = pilot.slowdowns(self.series).into_iter();
            slowdowns
                .map(|one| one.rounds_for(rounds, precision))
                .max()
                .unwrap_or(rounds)
        };
        let results = session.complete("measuring", needed)?;
        Ok(Pass {
            measured: session.measured,
            results,
            run: session.finish(dates)?,
        })
    }

    /// Goes on with an unfinished run, for the configurations of it that are still missing.
    fn resume(&self, unfinished: &RunData, missing: &[CellSet], stored: &Stored) -> Result<Pass> {
        let (wanted, beside) = resumable(unfinished, missing, stored);
        let plan = self.plan(&wanted, &beside, unfinished.control())?;
        let settings = &self.experiment.settings;
        self.complete(
            Session::resume(
                self.context,
                self.series,
                plan,
                settings,
                unfinished.clone(),
            )?,
            &[],
        )
    }

    fn measure(&self, missing: &Missing, stored: &Stored, dates: &[Dated]) -> Result<Pass> {
        let all_dates = [&stored.dates, dates].concat();
        let beside = neighbours(&missing.to_measure, &stored.measured, &all_dates);
        let wanted = [&missing.to_measure[..], &missing.new_failures].concat();
        let plan = self.plan(&wanted, &beside, None)?;
        let settings = &self.experiment.settings;
        self.complete(
            Session::begin(self.context, self.series, plan, settings)?,
            dates,
        )
    }
}

/// The participants of an unfinished run that are to go on: those that are missing, and the
/// neighbours that they were being measured beside.
pub(super) fn resumable(
    unfinished: &RunData,
    missing: &[CellSet],
    stored: &Stored,
) -> (Vec<CellSet>, Vec<CellSet>) {
    let mut wanted = Vec::new();
    let mut beside = Vec::new();
    for participant in unfinished
        .participants
        .iter()
        .filter(|one| unfinished.failure_of(one.engine.id()).is_none())
    {
        let mut cells = stored.all_of(&participant.engine, participant.feature_set);
        cells.benchmarks.retain(|name| {
            unfinished
                .modules
                .iter()
                .any(|used| used.benchmark == *name)
        });
        if participant.is_neighbour {
            beside.push(cells);
        } else if missing.iter().any(|one| one.id() == participant.id()) {
            wanted.push(cells);
        }
    }
    (wanted, beside)
}

/// The cells that a run was asked for and gave no slowdown.
fn setbacks(results: &RunResults, series: &Series) -> Vec<Setback> {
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
    if original.is_some() && repeats.is_empty() && run.purpose.is_none() {
        context.supplier.workspace.progress.warn(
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
) -> Result<PerMeasure<Outcome>> {
    let built = build_ahead(context.supplier, &mut experiment.workload)?;
    let take = |settings: &Settings| {
        let experiment = Experiment {
            settings: settings.clone(),
            ..experiment.clone()
        };
        run_measure(context, &experiment, &built, original)
    };
    let is_mixed = |time: &Outcome| mixes_compilation(context.supplier, &time.resolved_runtimes);
    each_measure(&experiment.settings, &experiment.workload, take, is_mixed)
}

fn run_measure(
    context: &MeasureContext,
    experiment: &Experiment,
    built: &Modules,
    original: Option<&Db>,
) -> Result<Outcome> {
    let MeasureContext {
        supplier, db, host, ..
    } = context;
    let Experiment {
        workload, settings, ..
    } = experiment;
    ensure!(
        !workload.of_shard(settings.shard).is_empty(),
        "shard {} has no benchmarks, as there are too few; use fewer shards",
        settings.shard
    );
    let earlier = db.reading(|| db.series_of_suite(&workload.suite.spec.name, &host.host))?;
    let has_served =
        |engine: &EngineIdentity| earlier.contains(&experiment.series(built, Some(engine)));
    let reference = experiment.choose_reference(supplier, built, has_served)?;
    let series = experiment.series(built, reference.as_ref().map(|one| &one.identity));

    let read = |fresh: Option<&Run>| Stored::read(db, &series, &host.host, experiment, fresh);
    let mut stored = read(None)?;
    let (resolved, errors) = engines::obtain(supplier, experiment, &stored)?;
    let runner = Runner {
        context,
        experiment,
        series: &series,
        built,
        reference: match &reference {
            Some(runtime) => Some(Configuration::of(runtime, workload.feature_sets[0])),
            None => experiment.runs_native().then_some(Configuration::NATIVE),
        },
        resolved: &resolved,
    };
    let mut missing = runner.missing(&stored)?;
    let mut passes = Vec::new();
    if let Some(unfinished) = stored.unfinished_with(&missing.to_measure) {
        let pass = runner.resume(unfinished, &missing.to_measure, &stored)?;
        stored = read(Some(&pass.run))?;
        missing = runner.missing(&stored)?;
        passes.push(pass);
    }
    let dates = runner.new_dates(&stored);
    if !missing.to_measure.is_empty() || !missing.new_failures.is_empty() {
        passes.push(runner.measure(&missing, &stored, &dates)?);
    } else if !dates.is_empty() {
        db.transaction(|| {
            db.put_dates(&series.id(), &dates)?;
            db.summarise(&series.id())
        })?;
    }

    let measured = passes.iter().any(|pass| pass.measured);
    let last = passes.pop();
    missing.setbacks.extend(
        last.iter()
            .flat_map(|pass| setbacks(&pass.results, &series)),
    );
    let run = last.map(|pass| pass.run).or_else(|| stored.latest_run());
    Ok(Outcome {
        repeats: repeats(context, original, &series, run.as_ref())?,
        measured,
        setbacks: missing.setbacks,
        feature_sets: workload.feature_sets.clone(),
        resolved_runtimes: resolved,
        series,
        errors,
    })
}
