//! A configuration with all its runs, and which run is in force for each benchmark.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    caveat::{Beside, Caveat, Flag},
    cell::{CellResult, Names, Time, paired},
    figure::Coverage,
    flags,
    measurement::{Measurement, RunResults, Scale},
    standing::Standing,
    stats::Estimate,
};
use crate::model::{
    feature::FeatureSet,
    names::some_of,
    pin::LOCAL,
    record::{EngineIdentity, Failure, Method, NATIVE, Run, Series, Status},
    version::Version,
};

/// What the versions of one trend line share.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
pub struct LineId {
    pub runtime: String,
    pub mode: String,
    pub feature_set: FeatureSet,
}

impl LineId {
    pub fn is_native(&self) -> bool {
        self.runtime == NATIVE
    }
}

/// One version on a line. It is the same in every series.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
pub struct VersionKey {
    #[serde(flatten)]
    pub line: LineId,
    pub version: String,
    pub source: String,
}

impl VersionKey {
    pub fn of(engine: &EngineIdentity, feature_set: FeatureSet) -> Self {
        Self {
            line: LineId {
                runtime: engine.runtime.clone(),
                mode: engine.mode.clone(),
                feature_set,
            },
            version: engine.ordered_version().to_string(),
            source: engine.source.clone(),
        }
    }
}

/// One build of a version on one feature set.
#[derive(Debug, Clone)]
pub struct Point {
    pub key: VersionKey,
    /// Oldest first, and never empty.
    pub(super) measurements: Vec<Arc<Measurement>>,
    /// For each benchmark, the measurement that gives its figure or its failure.
    in_force: BTreeMap<String, Arc<Measurement>>,
    /// The measurement that gives most of its figures, or among shards the latest.
    main: Arc<Measurement>,
    /// The benchmarks that count and have a figure, by name. Empty if they are too few for a mean.
    completed: Vec<String>,
    /// The flags of the cells that are in force, by benchmark.
    flags: Vec<(String, Flag)>,
}

/// Whether a later measurement displaces an earlier one for a benchmark.
fn displaces(later: &Measurement, earlier: &Measurement, benchmark: &str) -> bool {
    // A neighbour was not asked for, so it must not make a figure less precise than it was.
    let is_lesser = later.is_neighbour && later.run.rounds < earlier.run.rounds;
    (later.standing(benchmark), !is_lesser) >= (earlier.standing(benchmark), true)
}

/// Runs are independent, so estimates over different benchmarks are weighted by count and added.
pub(super) fn weighted(parts: Vec<(usize, Estimate)>) -> Option<Estimate> {
    let total: usize = parts.iter().map(|(count, _)| count).sum();
    let weigh = |(count, estimate)| (count as f64 / total as f64, estimate);
    let terms: Vec<_> = parts.into_iter().map(weigh).collect();
    (total > 0).then(|| Estimate::sum(&terms))
}

impl Point {
    fn new(measurements: Vec<Arc<Measurement>>) -> Self {
        let mut in_force: BTreeMap<String, Arc<Measurement>> = BTreeMap::new();
        for later in &measurements {
            for name in later.cells.keys() {
                if in_force
                    .get(name)
                    .is_none_or(|earlier| displaces(later, earlier, name))
                {
                    in_force.insert(name.clone(), later.clone());
                }
            }
        }
        let weight = |one: &&Arc<Measurement>| {
            let count = in_force.values().filter(|from| Arc::ptr_eq(from, one));
            let count = count.count();
            let unsharded_count = if one.run.shards == 1 { count } else { 0 };
            (count > 0, unsharded_count, one.run.ordinal)
        };
        let main = measurements.iter().max_by_key(weight);
        let main = main.expect("a point has a measurement").clone();
        let mut point = Self {
            key: VersionKey::of(&main.engine, main.feature_set),
            main,
            measurements,
            in_force,
            completed: Vec::new(),
            flags: Vec::new(),
        };
        point.completed = point.find_completed();
        point.flags = point.find_flags();
        point
    }

    fn find_completed(&self) -> Vec<String> {
        let mut names = self.tried();
        let due = names.len() + self.unmeasured().len();
        names.retain(|name| self.standing(name) == Some(Standing::Good));
        if !Coverage::of(names.len(), due).is_enough() {
            return Vec::new();
        }
        names.into_iter().map(str::to_owned).collect()
    }

    fn find_flags(&self) -> Vec<(String, Flag)> {
        let mut all = Vec::new();
        for (from, name, cell) in self.cells() {
            let mut raised = BTreeSet::from_iter(flags::of_cell(from, name, cell));
            if cell.outcome.is_ok() && self.wrong_answer(name).is_some() {
                raised.insert(Flag::SometimesWrong);
            }
            all.extend(raised.into_iter().map(|flag| (name.clone(), flag)));
        }
        all
    }

    /// The latest wrong answer to a benchmark in any of its runs. Right answers in another run do not
    /// undo it, as the build and the work are the same.
    pub(super) fn wrong_answer(&self, benchmark: &str) -> Option<(&Measurement, &Failure)> {
        self.measurements.iter().rev().find_map(|from| {
            let cell = from.cells.get(benchmark)?;
            let mut failures = cell.failure().into_iter().chain(&cell.flake);
            Some((
                &**from,
                failures.find(|one| one.status == Status::WrongOutput)?,
            ))
        })
    }

    pub fn latest(&self) -> &Measurement {
        self.measurements.last().expect("a point has a measurement")
    }

    pub fn engine(&self) -> &EngineIdentity {
        &self.latest().engine
    }

    pub(super) fn series(&self) -> &Series {
        &self.main.series
    }

    pub fn in_force(&self, benchmark: &str) -> Option<&Measurement> {
        self.in_force.get(benchmark).map(Arc::as_ref)
    }

    pub fn standing(&self, benchmark: &str) -> Option<Standing> {
        self.in_force(benchmark)?.standing(benchmark)
    }

    /// The cell in force for each benchmark, with the measurement that it is from.
    pub(super) fn cells(&self) -> impl Iterator<Item = (&Measurement, &String, &CellResult)> {
        self.in_force
            .iter()
            .map(|(name, from)| (&**from, name, &*from.cells[name]))
    }

    /// The benchmarks that count and that some run has tried.
    pub(super) fn tried(&self) -> Names<'_> {
        let names = self.in_force.keys().map(String::as_str);
        names
            .filter(|name| !self.series().aside.contains_key(*name))
            .collect()
    }

    /// The benchmarks that count and have a figure. There are none if they are too few for a mean.
    pub(super) fn completed(&self) -> impl Iterator<Item = &str> {
        self.completed.iter().map(String::as_str)
    }

    pub(super) fn has_mean(&self) -> bool {
        !self.completed.is_empty()
    }

    /// The measurements that are in force for any of `names`, each with its share of the names.
    pub(super) fn shares<'n>(&self, names: &Names<'n>) -> Vec<(&Measurement, Names<'n>)> {
        let mut shares: BTreeMap<&str, (&Measurement, Names)> = BTreeMap::new();
        for name in names {
            if let Some(from) = self.in_force(name) {
                let share = shares.entry(&from.run.run_id);
                share.or_insert((from, Names::new())).1.insert(name);
            }
        }
        shares.into_values().collect()
    }

    /// The runs that give its figures, or else the one that gives its failure.
    pub(super) fn runs(&self) -> Vec<&Run> {
        let by_id: BTreeMap<i64, &Run> = (self.in_force.values().chain([&self.main]))
            .map(|from| (from.run.id, &*from.run))
            .collect();
        by_id.into_values().collect()
    }

    /// The run that gives most of its figures, or among shards the latest.
    pub fn main_run(&self) -> &Run {
        &self.main.run
    }

    /// How its figures were scaled, in a series with no reference.
    pub(super) fn scale(&self) -> Option<Scale> {
        self.main.scale
    }

    /// Whether nothing but the points themselves parts their figures: both are ratios to a
    /// reference, or both are scaled to one run.
    pub(super) fn is_on_scale_of(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other].map(|point| point.scale().map(|scale| scale.to_run));
        own == theirs
    }

    pub(super) fn ran_on(&self, host: &str) -> bool {
        self.measurements.iter().any(|one| one.run.host == host)
    }

    /// The one method of its timed benchmarks, or `mixed`.
    pub(super) fn method(&self) -> Option<&'static str> {
        let timed = self.cells().filter(|(_, _, cell)| cell.outcome.is_ok());
        let methods: Vec<Method> = timed.map(|(_, _, cell)| cell.method).collect();
        (!methods.is_empty()).then(|| Method::label(methods))
    }

    pub(super) fn missing_shards(&self) -> Vec<u32> {
        let is_missing = |shard: &u32| self.measurements.iter().all(|one| one.run.shard != *shard);
        (1..=self.latest().run.shards).filter(is_missing).collect()
    }

    /// The benchmarks that count, that it should have, and that no finished run has measured.
    pub(super) fn unmeasured(&self) -> Vec<&str> {
        let is_whole = self.missing_shards().is_empty() && self.failed_start().is_none();
        let mut names = self.series().counted();
        names.retain(|name| is_whole && !self.in_force.contains_key(*name));
        names.sort_unstable();
        names
    }

    /// The latest measurement of a shard in which the engine has never started.
    pub(super) fn failed_start(&self) -> Option<&Measurement> {
        let has_started = |shard: u32| {
            self.measurements
                .iter()
                .any(|one| one.run.shard == shard && one.failure.is_none())
        };
        let mut newest_first = self.measurements.iter().rev().map(Arc::as_ref);
        newest_first.find(|one| !has_started(one.run.shard))
    }

    /// Why it would have no figure: the engine's failure, or else that of most benchmarks.
    pub(super) fn failure(&self) -> Option<Failure> {
        if let Some(failed) = self.failed_start() {
            return failed.failure.clone();
        }
        let unmeasured = self.unmeasured();
        if !unmeasured.is_empty() {
            let names = some_of(&unmeasured, 3);
            let message = format!("its run ended before {names}; ask for it again");
            return Some(Failure::new(Status::Interrupted, message));
        }
        let mut by_status: BTreeMap<Status, Vec<Failure>> = BTreeMap::new();
        for (from, name, _) in self.cells() {
            let of_reference = || from.reference_failure(name, &self.series().reference);
            if let Some(failure) = from.failure_on(name).cloned().or_else(of_reference) {
                by_status.entry(failure.status).or_default().push(failure);
            }
        }
        let most_common = by_status.into_values().rev().max_by_key(Vec::len)?;
        most_common.into_iter().next()
    }

    /// The flags of one benchmark.
    pub(super) fn flags_on(&self, benchmark: &str) -> impl Iterator<Item = Flag> {
        let start = self.flags.partition_point(|(name, _)| **name < *benchmark);
        let own = self.flags[start..].iter();
        own.map_while(move |(name, flag)| (name == benchmark).then_some(*flag))
    }

    /// A caveat for each flag of the benchmarks that `covers` holds for.
    pub(super) fn flagged(&self, covers: impl Fn(&str) -> bool) -> Vec<Caveat> {
        let raised = self.flags.iter().filter(|(name, _)| covers(name));
        flags::gathered(raised.map(|(name, flag)| (name, *flag)))
    }

    /// What the recipes of its runs say against a figure over `names`.
    pub(super) fn recipe_caveats(&self, names: &Names) -> BTreeSet<&str> {
        if self.measurements.iter().all(|one| one.caveats.is_empty()) {
            return BTreeSet::new();
        }
        let shares = self.shares(names).into_iter();
        shares
            .flat_map(|(from, names)| from.recipe_caveats(&names))
            .collect()
    }

    /// The caveat for a figure that is shown beside one from a later run. The machine may have been
    /// in another state then, which neither interval shows.
    pub(super) fn earlier_run<'p>(
        &self,
        others: impl IntoIterator<Item = &'p Self>,
        beside: Beside,
    ) -> Option<Caveat> {
        let mut runs = others.into_iter().map(Self::main_run);
        runs.any(|other| other.ordinal > self.main_run().ordinal)
            .then_some(Caveat::EarlierRun(beside))
    }

    /// Its cost over the reference's, as a geometric mean over `names`.
    pub(super) fn cost(&self, names: &Names, time: Time) -> Option<Estimate> {
        let part = |(from, names): (&Measurement, Names)| {
            let estimate = paired(&from.cells, &from.reference, &names, time)?;
            Some((names.len(), estimate))
        };
        let parts = self.shares(names).into_iter().map(part);
        weighted(parts.collect::<Option<_>>()?)
    }

    /// Several builds or splits into shards may have one key. The greatest by this order is shown:
    /// one that has all its shards, that started, that settled some benchmark, and then the newest.
    fn precedence(&self) -> impl Ord + use<> {
        // A local build's name means its latest file, whatever became of that.
        let is_local = self.key.source == LOCAL;
        let is_settled = |name: &String| self.standing(name) != Some(Standing::Unsettled);
        let run = &self.latest().run;
        (
            self.missing_shards().is_empty(),
            is_local || self.failed_start().is_none(),
            is_local || self.in_force.keys().any(is_settled),
            run.ordinal,
            run.run_id.clone(),
        )
    }
}

/// The points that some runs of a series give, by line and then by version. `runs` are oldest first.
pub fn points_of(runs: &[RunResults]) -> Vec<Point> {
    let mut groups: BTreeMap<(LineId, Version, &String), BTreeMap<_, Vec<_>>> = BTreeMap::new();
    for one in runs.iter().flat_map(|run| &run.measurements) {
        let Measurement { engine, run, .. } = &**one;
        let line = VersionKey::of(engine, one.feature_set).line;
        // Measurements add up only if they are of one build, and split into shards alike.
        let snapshot = run.snapshot.as_ref().filter(|_| run.shards > 1);
        let splits = groups.entry((line, engine.ordered_version(), &engine.source));
        let split = splits.or_default().entry((one.id.0, run.shards, snapshot));
        split.or_default().push(one.clone());
    }
    let mut points: Vec<Point> = groups
        .into_values()
        .filter_map(|splits| {
            let candidates = splits.into_values().map(Point::new);
            candidates.max_by_key(Point::precedence)
        })
        .collect();
    // That a version could not be had is no longer true once it has been had from some source.
    let is_obtained = |point: &Point| point.key.source != EngineIdentity::NO_SOURCE;
    let release = |point: &Point| (point.key.line.clone(), point.engine().ordered_version());
    let obtained = points.iter().filter(|point| is_obtained(point));
    let obtained: BTreeSet<_> = obtained.map(release).collect();
    points.retain(|point| is_obtained(point) || !obtained.contains(&release(point)));
    points
}
