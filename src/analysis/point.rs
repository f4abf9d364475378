//! A configuration with all its runs: which run speaks for each benchmark, and ratios over them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    cell::{CellResult, Names, Time, has_time, paired},
    figures::ConfigurationKey,
    measurement::Measurement,
    scale::Scale,
    standing::Standing,
    stats::Estimate,
};
use crate::model::{
    names::some_of,
    record::{EngineIdentity, Failure, Method, Run, Status},
    version::Version,
};

/// One build of a version on one feature set.
#[derive(Debug, Clone)]
pub struct Point {
    pub place: ConfigurationKey,
    pub version: Version,
    /// Oldest first, and never empty.
    measurements: Vec<Arc<Measurement>>,
    /// For each benchmark, the measurement that gives its figure or its failure.
    in_force: BTreeMap<String, Arc<Measurement>>,
}

/// One point's time over another's.
#[derive(Debug, Clone, Copy)]
pub struct Ratio {
    pub estimate: Estimate,
    /// False if on some benchmark they never ran in one run, and were compared by way of the reference.
    pub side_by_side: bool,
    /// What the control of one of its runs gave, if that was not 1 within its interval.
    pub failed_control: Option<f64>,
}

/// Whether a later measurement takes an earlier one's place for a benchmark.
fn displaces(later: &Measurement, earlier: &Measurement, benchmark: &str) -> bool {
    // A neighbour was not asked for, so it must not make a figure less precise than it was.
    let is_lesser = later.is_neighbour && later.run.rounds < earlier.run.rounds;
    (later.standing(benchmark), !is_lesser) >= (earlier.standing(benchmark), true)
}

/// Runs are independent, so estimates over different benchmarks are weighted by count and added.
fn weighted(parts: Vec<(usize, Estimate)>) -> Option<Estimate> {
    let total: usize = parts.iter().map(|(count, _)| count).sum();
    let weigh = |(count, estimate)| (count as f64 / total as f64, estimate);
    (total > 0).then(|| Estimate::sum(&Vec::from_iter(parts.into_iter().map(weigh))))
}

impl Point {
    pub(super) fn new(place: ConfigurationKey, measurements: Vec<Arc<Measurement>>) -> Self {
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
        Self {
            place,
            version: measurements[0].engine.ordered_version(),
            measurements,
            in_force,
        }
    }

    pub fn latest(&self) -> &Measurement {
        self.measurements.last().expect("a point has a measurement")
    }

    pub fn engine(&self) -> &EngineIdentity {
        &self.latest().engine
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

    /// The measurements that are in force for any of `names`, each with its share of them.
    pub(super) fn shares<'n>(&self, names: &Names<'n>) -> Vec<(&Measurement, Names<'n>)> {
        let mut shares: BTreeMap<&str, (&Measurement, Names)> = BTreeMap::new();
        for (name, from) in names
            .iter()
            .filter_map(|name| Some((*name, self.in_force(name)?)))
        {
            shares
                .entry(&from.run.run_id)
                .or_insert((from, Names::new()))
                .1
                .insert(name);
        }
        shares.into_values().collect()
    }

    fn benchmarks(&self) -> Names<'_> {
        self.in_force.keys().map(String::as_str).collect()
    }

    /// The runs that give its figures, or else the one that gives its failure.
    pub(super) fn runs(&self) -> Vec<&Run> {
        let shares = self.shares(&self.benchmarks());
        let mut runs: Vec<&Run> = shares.into_iter().map(|(from, _)| &*from.run).collect();
        runs.extend(runs.is_empty().then_some(&*self.latest().run));
        runs
    }

    /// The run that gives most of its figures, or among shards the latest.
    pub(super) fn main_run(&self) -> &Run {
        let weight = |(from, names): &(&Measurement, Names)| {
            (
                if from.run.shards == 1 { names.len() } else { 0 },
                from.run.ordinal,
            )
        };
        let main = self
            .shares(&self.benchmarks())
            .into_iter()
            .max_by_key(weight);
        &main.map_or(self.latest(), |(from, _)| from).run
    }

    /// How its figures were scaled, in a series with no reference.
    pub(super) fn scale(&self) -> Option<Scale> {
        let main = self.main_run().id;
        let from = self.measurements.iter().find(|one| one.run.id == main)?;
        from.scale
    }

    /// The run that its figures are scaled to.
    pub(super) fn anchor(&self) -> Option<i64> {
        Some(self.scale()?.anchor)
    }

    pub(super) fn ran_on(&self, host: &str) -> bool {
        self.measurements.iter().any(|one| one.run.host == host)
    }

    /// `turns`, `sequential` or `mixed`, if any benchmark has a time.
    pub(super) fn method(&self) -> Option<&'static str> {
        let timed = self.cells().filter(|(_, _, cell)| cell.outcome.is_ok());
        let methods: Vec<Method> = timed.map(|(_, _, cell)| cell.method).collect();
        (!methods.is_empty()).then(|| Method::label(methods))
    }

    pub(super) fn missing_shards(&self) -> Vec<u32> {
        let is_missing = |shard: &u32| self.measurements.iter().all(|one| one.run.shard != *shard);
        (1..=self.latest().run.shards).filter(is_missing).collect()
    }

    /// Whether it has shown anything that trying again would not change.
    pub(super) fn has_settled_any(&self) -> bool {
        self.in_force
            .keys()
            .any(|name| self.standing(name) != Some(Standing::Unsettled))
    }

    /// Those of `counted` that it should have and that no finished run has measured.
    pub(super) fn unmeasured<'n>(&self, counted: &Names<'n>) -> Vec<&'n str> {
        let is_whole = self.missing_shards().is_empty() && self.failed_start().is_none();
        counted
            .iter()
            .copied()
            .filter(|name| is_whole && !self.in_force.contains_key(*name))
            .collect()
    }

    /// The latest measurement of a shard in which the engine has never started.
    pub(super) fn failed_start(&self) -> Option<&Measurement> {
        let has_started = |shard: u32| {
            self.measurements
                .iter()
                .any(|one| one.run.shard == shard && one.failure.is_none())
        };
        self.measurements
            .iter()
            .rev()
            .map(Arc::as_ref)
            .find(|one| !has_started(one.run.shard))
    }

    /// Those of `counted` that have a slowdown, or none if that is under half of those due.
    pub(super) fn completed<'n>(&self, counted: &Names<'n>) -> Names<'n> {
        let mut names = counted.clone();
        names.retain(|name| self.in_force.contains_key(*name));
        let due = names.len() + self.unmeasured(counted).len();
        names.retain(|name| self.standing(name) == Some(Standing::Good));
        if names.len() * 2 >= due {
            names
        } else {
            Names::new()
        }
    }

    /// Why it would have no figure: the engine's failure, or else that of most benchmarks.
    pub(super) fn failure(&self, counted: &Names) -> Option<Failure> {
        if let Some(failed) = self.failed_start() {
            return failed.failure.clone();
        }
        let unmeasured = self.unmeasured(counted);
        if !unmeasured.is_empty() {
            let message = format!(
                "its run ended before {}; ask for it again",
                some_of(&unmeasured, 3)
            );
            return Some(Failure::new(Status::Interrupted, message));
        }
        let reference = &self.place.line.reference;
        let mut by_status: BTreeMap<Status, Vec<Failure>> = BTreeMap::new();
        for (from, name, _) in self.cells() {
            if let Some(failure) = from
                .failure_on(name)
                .cloned()
                .or_else(|| from.reference_failure(name, reference))
            {
                by_status.entry(failure.status).or_default().push(failure);
            }
        }
        by_status
            .into_values()
            .rev()
            .max_by_key(Vec::len)?
            .into_iter()
            .next()
    }

    pub(super) fn caveats(&self, names: &Names) -> BTreeSet<&str> {
        let shares = self.shares(names).into_iter();
        shares
            .flat_map(|(from, names)| from.caveats(&names))
            .collect()
    }

    pub(super) fn slowdown(&self, names: &Names, time: Time) -> Option<Estimate> {
        let part = |(from, names): (&Measurement, Names)| {
            Some((
                names.len(),
                paired(&from.cells, &from.reference, &names, time)?,
            ))
        };
        weighted(
            self.shares(names)
                .into_iter()
                .map(part)
                .collect::<Option<_>>()?,
        )
    }

    /// Its measurements beside another point's, for each run that has both, oldest first.
    fn shared_runs<'p>(&'p self, other: &'p Self) -> Vec<[&'p Measurement; 2]> {
        let with_other = |own: &'p Arc<Measurement>| {
            let theirs = other
                .measurements
                .iter()
                .find(|theirs| theirs.run.id == own.run.id)?;
            Some([&**own, &**theirs])
        };
        self.measurements.iter().filter_map(with_other).collect()
    }

    /// Its time over another's. Each benchmark is taken from a run that had both, if there is one:
    /// the run whose figures they show, or else the latest.
    pub(super) fn over(&self, other: &Self, names: &Names) -> Option<Ratio> {
        let shared = self.shared_runs(other);
        let mut by_run: BTreeMap<Option<usize>, Names> = BTreeMap::new();
        for name in names {
            let shows = |point: &Self, index: usize| {
                point
                    .in_force(name)
                    .is_some_and(|from| from.run.id == shared[index][0].run.id)
            };
            let run = (0..shared.len())
                .filter(|index| {
                    shared[*index]
                        .iter()
                        .all(|side| has_time(&side.cells, name))
                })
                .max_by_key(|index| shows(self, *index) && shows(other, *index));
            by_run.entry(run).or_default().insert(name);
        }
        let part = |(run, names): (&Option<usize>, &Names)| {
            let estimate = match run.map(|index| shared[index]) {
                Some([own, theirs]) => paired(&own.cells, &theirs.cells, names, Time::Steady)?,
                None => self
                    .slowdown(names, Time::Steady)?
                    .over(other.slowdown(names, Time::Steady)?),
            };
            Some((names.len(), estimate))
        };
        Some(Ratio {
            estimate: weighted(by_run.iter().map(part).collect::<Option<_>>()?)?,
            side_by_side: !by_run.contains_key(&None),
            failed_control: by_run
                .keys()
                .find_map(|run| shared[(*run)?][0].failed_control),
        })
    }
}
