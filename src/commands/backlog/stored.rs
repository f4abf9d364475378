//! What the database holds of a series on this host, and so what is left to measure.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::{
    analysis::{Measurement, Point, RunResults, Standing, points_of},
    engine::provision::{InstallState, ResolvedRuntime},
    measure::{context::Settings, experiment::Experiment},
    model::{
        feature::FeatureSet,
        names::Named,
        record::{
            ConfigurationId, Dated, EngineIdentity, Failure, Method, NATIVE, Run, RunData, Series,
        },
        selection::Shard,
    },
    store::Db,
};

/// A configuration with some of the benchmarks.
#[derive(Debug, Clone)]
pub struct CellSet {
    pub engine: EngineIdentity,
    pub feature_set: FeatureSet,
    pub benchmarks: BTreeSet<String>,
}

impl CellSet {
    pub fn id(&self) -> ConfigurationId {
        (self.engine.id(), self.feature_set)
    }

    /// Removes the benchmarks that `others` have for the same configuration.
    pub fn remove(&mut self, others: &[Self]) {
        let id = self.id();
        for other in others.iter().filter(|other| other.id() == id) {
            self.benchmarks
                .retain(|name| !other.benchmarks.contains(name));
        }
    }
}

pub struct Stored<'a> {
    settings: &'a Settings,
    /// The benchmarks of the shard that is asked for.
    benchmarks: BTreeSet<String>,
    /// The benchmarks that `--method together` applies to.
    whole_programs: BTreeSet<String>,
    /// The finished runs that count as stored, oldest first, and the points that they give.
    counted_runs: Vec<RunResults>,
    points: Vec<Point>,
    /// Every configuration that has figures, with the benchmarks that it has them for.
    pub measured: Vec<CellSet>,
    /// The unfinished runs that this command could go on with, latest first.
    unfinished: Vec<RunData>,
    pub dates: Vec<Dated>,
    /// The cells that a dry run takes a resumed run to have measured.
    assumed: Vec<CellSet>,
}

fn is_same_release(one: &EngineIdentity, other: &EngineIdentity) -> bool {
    (&one.runtime, &one.version, &one.mode, &one.source)
        == (&other.runtime, &other.version, &other.mode, &other.source)
}

/// Whether a run has the placements that are asked for. One exact binary stands for no others.
fn has_placements(run: &Run, settings: &Settings) -> bool {
    let wanted = settings
        .placements
        .filter(|_| settings.measure.phase().is_run());
    match wanted {
        None => run.placements != Some(1),
        Some(1) => matches!(run.placements, Some(0 | 1)),
        Some(wanted) => run.placements >= Some(wanted),
    }
}

fn can_go_on(run: &Run, settings: &Settings) -> bool {
    run.finished_at.is_none()
        && (run.shard(), &run.snapshot) == (settings.shard, &settings.snapshot)
        && run.turns_allowed == settings.allows_turns()
        && (run.method == Method::Together.name())
            == (settings.preferred_method() == Method::Together)
        && has_placements(run, settings)
        && settings.jobs.is_none_or(|jobs| jobs >= run.jobs)
        && settings.seed.is_none_or(|seed| seed == run.seed)
}

fn with_figures(point: &Point, benchmarks: &BTreeSet<String>) -> CellSet {
    let has_figure = |name: &&String| point.standing(name) == Some(Standing::Good);
    CellSet {
        engine: point.engine().clone(),
        feature_set: point.key.line.feature_set,
        benchmarks: benchmarks.iter().filter(has_figure).cloned().collect(),
    }
}

impl<'a> Stored<'a> {
    fn nothing(experiment: &'a Experiment) -> Self {
        let settings = &experiment.settings;
        let benchmarks = experiment.workload.of_shard(settings.shard).into_iter();
        Self {
            settings,
            benchmarks: benchmarks.clone().map(|one| one.name.clone()).collect(),
            whole_programs: benchmarks
                .filter(|one| one.may_run_together())
                .map(|one| one.name.clone())
                .collect(),
            counted_runs: Vec::new(),
            points: Vec::new(),
            measured: Vec::new(),
            unfinished: Vec::new(),
            dates: Vec::new(),
            assumed: Vec::new(),
        }
    }

    /// `fresh` is a run that this command has made, which counts even with `--again`.
    pub fn read(
        db: &Db,
        series: &Series,
        host: &str,
        experiment: &'a Experiment,
        fresh: Option<&Run>,
    ) -> Result<Self> {
        let settings = &experiment.settings;
        let mut stored = Self::nothing(experiment);
        // A replay is there to be measured, so only an earlier replay of it counts.
        let is_relevant = |run: &Run| {
            run.host == host && (settings.snapshot.is_none() || run.snapshot == settings.snapshot)
        };
        db.reading(|| {
            stored.counted_runs = db.run_results(series, is_relevant)?;
            stored.dates = db.dates(&series.id())?;
            for run in db.runs(&series.id())?.into_iter().rev() {
                if run.host == host && can_go_on(&run, settings) {
                    stored.unfinished.push(db.run_data(run)?);
                }
            }
            Ok(())
        })?;
        stored.points = points_of(&stored.counted_runs);
        let runtimes = stored
            .points
            .iter()
            .filter(|point| point.engine().runtime != NATIVE);
        stored.measured = runtimes
            .map(|point| with_figures(point, &stored.benchmarks))
            .collect();
        stored.measured.retain(|cells| !cells.benchmarks.is_empty());
        if settings.again {
            stored
                .counted_runs
                .retain(|results| fresh.is_some_and(|run| run.id == results.run.id));
            stored.points = points_of(&stored.counted_runs);
        }
        Ok(stored)
    }

    pub fn all_of(&self, engine: &EngineIdentity, feature_set: FeatureSet) -> CellSet {
        CellSet {
            engine: engine.clone(),
            feature_set,
            benchmarks: self.benchmarks.clone(),
        }
    }

    /// Whether a measurement of a benchmark is settled, and as thorough as this command asks.
    fn suffices(&self, measurement: &Measurement, benchmark: &str) -> bool {
        let Settings {
            precision,
            method,
            timeout,
            ..
        } = self.settings;
        let run = &measurement.run;
        // Processor time and time on the clock are two measures, and neither stands for the other.
        let used = measurement.method_on(benchmark);
        let is_by_processor_time = used == Some(Method::Together);
        let has_method = match self.settings.preferred_method() {
            Method::Together if self.whole_programs.contains(benchmark) => {
                is_by_processor_time || measurement.failure_on(benchmark).is_some()
            }
            _ if method.is_none() && !self.settings.measure.is_time() => true,
            _ if method.is_none() => !is_by_processor_time,
            Method::Sequential => used == Some(Method::Sequential),
            Method::Turns | Method::Together => run.turns_allowed && !is_by_processor_time,
        };
        let is_precise =
            precision.is_none_or(|wanted| run.precision.is_some_and(|had| had <= wanted));
        has_method
            && match measurement.standing(benchmark) {
                Some(Standing::Good) => {
                    run.rounds >= self.settings.rounds_for(used == Some(Method::Turns))
                        && is_precise
                        && has_placements(run, self.settings)
                }
                Some(Standing::Lasting) => {
                    !measurement.timed_out_on(benchmark) || run.timeout_s >= timeout.as_secs_f64()
                }
                Some(Standing::Unsettled) | None => false,
            }
    }

    /// What is left to measure of a configuration. Only the build that the views show counts, and
    /// only if a new run would add to it.
    pub fn missing(&self, engine: &EngineIdentity, feature_set: FeatureSet) -> CellSet {
        let mut all = self.all_of(engine, feature_set);
        all.remove(&self.assumed);
        let id = all.id();
        let Some(point) = self.points.iter().find(|point| point.latest().id == id) else {
            return all;
        };
        let mut missing = all.clone();
        missing.benchmarks.retain(|name| {
            point
                .in_force(name)
                .is_none_or(|from| !self.suffices(from, name))
        });
        let adds_up = point.latest().run.shards == self.settings.shard.count;
        if adds_up || missing.benchmarks.is_empty() {
            missing
        } else {
            all
        }
    }

    /// Whether an engine's latest stored result is this same failure of the whole engine.
    pub fn knows_failure(
        &self,
        engine: &EngineIdentity,
        feature_set: FeatureSet,
        failure: &Failure,
    ) -> bool {
        let runs = self.counted_runs.iter().rev();
        let covering = runs
            .filter(|results| [self.settings.shard, Shard::WHOLE].contains(&results.run.shard()));
        let latest = covering
            .flat_map(|results| &results.measurements)
            .find(|one| one.feature_set == feature_set && is_same_release(&one.engine, engine));
        latest.is_some_and(|one| {
            one.id.0 == engine.id()
                && one
                    .failure
                    .as_ref()
                    .is_some_and(|known| known.status == failure.status)
        })
    }

    /// A stored build that is like `wanted` in all but its digest, which only installing would tell.
    pub fn like(&self, wanted: &EngineIdentity) -> Option<&EngineIdentity> {
        let finished = self.points.iter().map(Point::engine);
        let unfinished = self.unfinished.iter().flat_map(|data| &data.participants);
        let mut engines = finished
            .chain(unfinished.map(|one| &one.engine))
            .chain(self.measured.iter().map(|cells| &cells.engine));
        engines.find(|engine| {
            is_same_release(engine, wanted) && engine.recipe_digest() == wanted.recipe_digest()
        })
    }

    /// Takes a runtime that a dry run has not installed to be the stored build of its release.
    pub fn fill_in_digest(&self, runtime: &mut ResolvedRuntime) {
        if let (InstallState::Planned(_), Some(engine)) =
            (&runtime.supply, self.like(&runtime.identity))
        {
            runtime.identity = engine.clone();
        }
    }

    pub fn assume_measured(&mut self, cells: Vec<CellSet>) {
        self.measured.extend(cells.clone());
        self.assumed.extend(cells);
    }

    /// Like [`Stored::like`], if nothing of that build is missing.
    pub fn complete_like(
        &self,
        wanted: &EngineIdentity,
        feature_sets: &[FeatureSet],
    ) -> Option<EngineIdentity> {
        let engine = self.like(wanted)?;
        let is_complete = |set: &FeatureSet| self.missing(engine, *set).benchmarks.is_empty();
        feature_sets.iter().all(is_complete).then(|| engine.clone())
    }

    /// The latest unfinished run that set out to measure any of what is missing.
    pub fn unfinished_with(&self, missing: &[CellSet]) -> Option<&RunData> {
        let ids: BTreeSet<ConfigurationId> = missing.iter().map(CellSet::id).collect();
        self.unfinished.iter().find(|data| {
            let mut wanted = data.participants.iter().filter(|one| !one.is_neighbour);
            wanted.any(|one| ids.contains(&one.id()) && data.failure_of(one.engine.id()).is_none())
        })
    }

    /// The participants of an unfinished run that are to go on: those that are missing, and the
    /// neighbours that they were being measured beside.
    pub fn cells_to_resume(
        &self,
        unfinished: &RunData,
        missing: &[CellSet],
    ) -> (Vec<CellSet>, Vec<CellSet>) {
        let mut wanted = Vec::new();
        let mut beside = Vec::new();
        for participant in unfinished
            .participants
            .iter()
            .filter(|one| unfinished.failure_of(one.engine.id()).is_none())
        {
            let mut cells = self.all_of(&participant.engine, participant.feature_set);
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

    /// The latest finished run of this shard that counts as stored.
    pub fn latest_run(&self) -> Option<Run> {
        let mut runs = self.counted_runs.iter().rev().map(|results| &*results.run);
        runs.find(|run| run.shard() == self.settings.shard).cloned()
    }
}
