//! Which runs give which figures: the points of one series on one host, or of one sharded snapshot.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    cell::Names,
    figures::{ConfigurationKey, Line},
    measurement::{Measurement, RunResults},
    point::Point,
};
use crate::model::{
    pin::LOCAL,
    record::{EngineIdentity, NATIVE, Run, Series},
    version::Version,
};

pub struct Cohort<'a> {
    pub series: &'a Series,
    /// The benchmarks that may enter a mean.
    pub counted: Names<'a>,
    /// By line, and then by version.
    pub points: Vec<Point>,
}

impl Cohort<'_> {
    /// The points that get a figure. A native build that is the reference gets none.
    pub fn runtimes(&self) -> impl Iterator<Item = &Point> {
        let is_reference =
            |point: &Point| self.series.has_reference() && point.place.line.runtime == NATIVE;
        self.points.iter().filter(move |point| !is_reference(point))
    }

    /// Those points, in a list for each line, oldest first.
    pub fn lines(&self) -> Vec<Vec<&Point>> {
        let points: Vec<&Point> = self.runtimes().collect();
        let lines = points.chunk_by(|one, other| one.place.line == other.place.line);
        lines.map(<[_]>::to_vec).collect()
    }
}

fn are_shards_of_one(one: &Run, other: &Run) -> bool {
    (&one.snapshot, one.shards) == (&other.snapshot, other.shards)
}

/// Whether a run's figures stand under its own host's name, and need no other host's.
fn stands_alone(run: &Run, runs: &[&Run]) -> bool {
    let own = runs
        .iter()
        .filter(|other| are_shards_of_one(run, other) && other.host == run.host);
    run.snapshot.is_none()
        || own.map(|other| other.shard).collect::<BTreeSet<_>>().len() == run.shards as usize
}

/// The name under which each run's figures stand, by its id. Hosts are never pooled, but a set of
/// shards of one snapshot adds up, under all its hosts' names, unless one host ran every shard.
fn labels(runs: &[&Run]) -> HashMap<i64, String> {
    let mut sets: Vec<Vec<&Run>> = Vec::new();
    let mut labels = HashMap::new();
    for run in runs {
        if stands_alone(run, runs) {
            labels.insert(run.id, run.host.clone());
            continue;
        }
        // It joins a set in which its host has run this shard, or else the latest that lacks the shard.
        let latest_with = |host: Option<&String>| {
            sets.iter().rposition(|set| {
                let holder = set.iter().find(|one| one.shard == run.shard);
                are_shards_of_one(run, set[0]) && holder.map(|one| &one.host) == host
            })
        };
        match latest_with(Some(&run.host)).or_else(|| latest_with(None)) {
            Some(index) => sets[index].push(run),
            None => sets.push(vec![run]),
        }
    }
    for set in sets {
        let hosts: BTreeSet<&str> = set.iter().map(|run| run.host.as_str()).collect();
        let label = Vec::from_iter(hosts).join("+");
        labels.extend(set.iter().map(|run| (run.id, label.clone())));
    }
    labels
}

/// Measurements add up to one point only if they are of one build, and split into shards alike.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Split<'a> {
    engine: i64,
    shards: u32,
    snapshot: Option<&'a String>,
}

type Splits<'a> = BTreeMap<Split<'a>, Vec<Arc<Measurement>>>;

impl<'a> Split<'a> {
    fn of(measurement: &'a Measurement) -> Self {
        let run = &measurement.run;
        Self {
            engine: measurement.id.0,
            shards: run.shards,
            snapshot: run.snapshot.as_ref().filter(|_| run.shards > 1),
        }
    }
}

/// Of the points that one version could show, the one with the most merit is shown.
fn merit(point: &Point) -> impl Ord + use<> {
    // A local build's name means its latest file, whatever became of that.
    let is_local = point.place.source == LOCAL;
    let run = &point.latest().run;
    (
        point.missing_shards().is_empty(),
        is_local || point.failed_start().is_none(),
        is_local || point.has_settled_any(),
        run.ordinal,
        run.run_id.clone(),
    )
}

/// The points that some runs of a series give, by line and then by version. `runs` are oldest first.
pub fn points_of<'r>(
    series: &Series,
    host: &str,
    runs: impl IntoIterator<Item = &'r RunResults>,
) -> Vec<Point> {
    let id = series.id();
    let mut places: BTreeMap<(Line, Version, &String), Splits> = BTreeMap::new();
    for measurement in runs.into_iter().flat_map(|run| &run.measurements) {
        let engine = &measurement.engine;
        let line = Line {
            host: host.to_owned(),
            series: id.clone(),
            suite: series.suite.clone(),
            reference: series.reference.clone(),
            runtime: engine.runtime.clone(),
            mode: engine.mode.clone(),
            feature_set: measurement.feature_set,
        };
        let splits = places
            .entry((line, engine.ordered_version(), &engine.source))
            .or_default();
        splits
            .entry(Split::of(measurement))
            .or_default()
            .push(measurement.clone());
    }
    let mut points = Vec::new();
    for ((line, version, source), splits) in places {
        let place = ConfigurationKey {
            line,
            version: version.to_string(),
            source: source.clone(),
        };
        let candidates = splits
            .into_values()
            .map(|all| Point::new(place.clone(), all));
        points.extend(candidates.max_by_key(merit));
    }
    without_outdated_failures(points)
}

/// That a version could not be had is no longer true once it has been had from some source.
fn without_outdated_failures(mut points: Vec<Point>) -> Vec<Point> {
    let is_obtained = |point: &Point| point.place.source != EngineIdentity::NO_SOURCE;
    let key = |point: &Point| (point.place.line.clone(), point.version.clone());
    let obtained: BTreeSet<_> = points
        .iter()
        .filter(|point| is_obtained(point))
        .map(key)
        .collect();
    points.retain(|point| is_obtained(point) || !obtained.contains(&key(point)));
    points
}

pub fn cohorts<'a>(series: &'a Series, runs: &[RunResults]) -> Vec<Cohort<'a>> {
    let labels = labels(&Vec::from_iter(runs.iter().map(|results| &*results.run)));
    let mut by_label: BTreeMap<&str, Vec<&RunResults>> = BTreeMap::new();
    for results in runs {
        by_label
            .entry(&labels[&results.run.id])
            .or_default()
            .push(results);
    }
    let cohort = |(label, runs)| Cohort {
        series,
        counted: series.counted().into_iter().collect(),
        points: points_of(series, label, runs),
    };
    by_label.into_iter().map(cohort).collect()
}
