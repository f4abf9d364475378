//! All that is known of one version on one line.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{
    benchmark::{Advice, BenchmarkResult, FailureRecord},
    calendar::AsOf,
    cell::{CellResult, Time},
    figure::{Amount, Figure, Ratio},
    measurement::Measurement,
    point::{Point, VersionKey},
    quotient::Chain,
    stats::median,
};
use crate::model::{
    date::Date,
    feature::FeatureSet,
    record::{EngineIdentity, Status, Timing},
    selection::Shard,
};

const NO_COMMON_BENCHMARK: &str = "each benchmark was failed by some version on its line";

#[derive(Debug, Clone)]
pub struct VersionResult {
    pub key: VersionKey,
    pub released: Option<Date>,
    /// Its number on its line, from 1 for the oldest, since versions do not sort as text.
    pub position: usize,
    /// The dates that it stood for, oldest first.
    pub dates: Vec<AsOf>,
    /// Its mean over the benchmarks that its line is compared on.
    pub figure: Figure,
    /// `ok` if there is an amount, and else the most common failure, with its message.
    pub status: Status,
    pub message: Option<String>,
    /// A simpler feature set whose modules are the same bytes.
    pub same_as: Option<FeatureSet>,
    /// The measured version before it on its whole line, and the change from that.
    pub over_previous: Option<(String, Ratio)>,
    pub benchmarks: BTreeMap<String, BenchmarkResult>,
    pub advice: Vec<Advice>,
    pub failures: Vec<FailureRecord>,
    pub extras: Extras,
    pub origin: Origin,
    pub(super) point: Rc<Point>,
    pub(super) chain: Rc<Chain>,
}

/// What its runs recorded besides their measure. All but `cold` are medians over the benchmarks.
#[derive(Debug, Clone)]
pub struct Extras {
    /// The first call in a process, over the reference's first call.
    pub cold: Option<Amount>,
    pub compile_ns: Option<f64>,
    pub size_bytes: Option<f64>,
    pub max_rss_kib: Option<f64>,
    /// In a series of `memory`, the peak with the smallest module.
    pub idle_bytes: Option<f64>,
}

/// The runs that a version's figure comes from.
#[derive(Debug, Clone)]
pub struct Origin {
    /// The run that gives most of its benchmarks.
    pub run_id: String,
    /// The fewest that any of the runs has.
    pub rounds: u32,
    pub hosts: usize,
    pub missing_shards: Vec<Shard>,
    /// The one method of its benchmarks, or `mixed`.
    pub method: Option<&'static str>,
    /// How much slower its run was than its runtime's quietest, to which it is scaled.
    pub scaled_by: Option<f64>,
}

impl Extras {
    fn of(point: &Point, chain: &Chain) -> Self {
        let measure = point.series().measure;
        let names = chain.basis.names(point);
        let typical = |value: fn(&Measurement, &String, &CellResult) -> Option<f64>| {
            let cells = point.cells();
            let covered = cells.filter(|(_, name, _)| names.contains(name.as_str()));
            median(covered.filter_map(|(from, name, cell)| value(from, name, cell)))
        };
        let idle = point
            .cells()
            .filter_map(|(_, _, cell)| cell.values()?.metrics.get(Timing::IDLE_BYTES).copied());
        let cold = point.cost(&names, Time::Cold);
        Self {
            cold: cold.map(|cost| Amount::of(measure, cost)),
            compile_ns: typical(|from, name, _| {
                Some(from.compilations.get(name)?.compile_ns as f64)
            }),
            size_bytes: typical(|from, name, _| {
                Some(from.compilations.get(name)?.size_bytes as f64)
            }),
            max_rss_kib: typical(|_, _, cell| cell.values()?.max_rss_kib),
            idle_bytes: median(idle).filter(|_| !measure.is_time()),
        }
    }
}

impl Origin {
    fn of(point: &Point) -> Self {
        let runs = point.runs();
        let hosts: BTreeSet<&String> = runs.iter().map(|run| &run.host).collect();
        let count = point.main_run().shards;
        let mut missing = point.missing_shards();
        missing.retain(|_| point.key.source != EngineIdentity::NO_SOURCE);
        let shard = |index| Shard { index, count };
        Self {
            run_id: point.main_run().run_id.clone(),
            rounds: runs.iter().map(|run| run.rounds).min().unwrap_or_default(),
            hosts: hosts.len(),
            missing_shards: missing.into_iter().map(shard).collect(),
            method: point.method(),
            scaled_by: point.scale().map(|scale| scale.factor),
        }
    }
}

impl VersionResult {
    pub(super) fn new(
        point: Rc<Point>,
        chain: Rc<Chain>,
        position: usize,
        dates: Vec<AsOf>,
    ) -> Self {
        let figure = chain.basis.figure(&point);
        let (status, message) = match point.failure() {
            _ if figure.amount.is_some() => (Status::Ok, None),
            Some(failure) => (failure.status, Some(failure.message)),
            None => (
                Status::Ok,
                point.has_mean().then(|| NO_COMMON_BENCHMARK.to_owned()),
            ),
        };
        let benchmarks = point.cells().map(|(from, name, cell)| {
            (name.clone(), BenchmarkResult::of(&point, from, name, cell))
        });
        let pairs = point.series().pairs.iter();
        Self {
            key: point.key.clone(),
            released: point.engine().released,
            position,
            dates,
            figure,
            status,
            message,
            same_as: None,
            over_previous: None,
            benchmarks: benchmarks.collect(),
            advice: pairs.filter_map(|pair| Advice::of(&point, pair)).collect(),
            failures: FailureRecord::all_of(&point),
            extras: Extras::of(&point, &chain),
            origin: Origin::of(&point),
            point,
            chain,
        }
    }

    pub fn has_figure(&self) -> bool {
        self.figure.amount.is_some()
    }

    /// Whether any benchmark has a value, though they may be too few for a figure.
    pub fn has_any_value(&self) -> bool {
        self.benchmarks.values().any(|one| one.amount.is_some())
    }

    /// The last date that it stood for.
    pub fn as_of(&self) -> Option<Date> {
        self.dates.last()?.as_of
    }

    /// Whether both ran the same modules on the same engine.
    pub(super) fn has_modules_of(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other].map(|version| {
            let cells = version.point.cells();
            cells.map(|(from, name, _)| (from.id.0, from.modules[name]))
        });
        own.eq(theirs)
    }
}
