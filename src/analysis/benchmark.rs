//! What one version gave on single benchmarks: values, metrics, scaling, advice and failures.

use std::collections::BTreeMap;

use super::{
    caveat::{Caveat, Flag},
    cell::{CellResult, Time},
    figure::{Amount, Ratio},
    flags,
    measurement::{Measurement, outweighs},
    point::Point,
};
use crate::model::record::{Failure, Pair, Status};

#[derive(Debug, Clone)]
pub struct BenchmarkResult {
    pub status: Status,
    pub amount: Option<Amount>,
    /// The time of one operation in its own run, in a series of `time`.
    pub ns_per_op: Option<f64>,
    pub cold_ns: Option<f64>,
    pub max_rss_kib: Option<f64>,
    pub metrics: BTreeMap<String, f64>,
    pub scaling: Option<Box<Scaling>>,
    pub caveats: Vec<Caveat>,
}

/// The throughput of several copies at once.
#[derive(Debug, Clone, Copy)]
pub struct Scaling {
    /// On the same scale as the benchmark's own amount.
    pub ops_per_s: f64,
    /// That throughput over one copy's.
    pub ratio: Ratio,
}

/// One job without and with a piece of advice.
#[derive(Debug, Clone)]
pub struct Advice {
    pub pair: Pair,
    pub before_ns: f64,
    pub after_ns: f64,
    pub ratio: Ratio,
}

#[derive(Debug, Clone)]
pub struct FailureRecord {
    /// None if the whole version failed.
    pub benchmark: Option<String>,
    pub failure: Failure,
    /// Whether it came in some processes only.
    pub is_flaky: bool,
    /// Whether the benchmark has a value all the same, from processes that were run again.
    pub has_value: bool,
    pub run_id: String,
}

impl BenchmarkResult {
    pub(super) fn of(point: &Point, from: &Measurement, name: &str, cell: &CellResult) -> Self {
        let series = point.series();
        let flagged = |flag| Caveat::Flagged(flag, Vec::new());
        let mut caveats: Vec<Caveat> = point.flags_on(name).map(flagged).collect();
        caveats.extend(series.aside.get(name).cloned().map(Caveat::Aside));
        let copies = from.copies.get(name);
        if copies.is_some_and(|copies| flags::is_generator_bound(copies)) {
            caveats.push(flagged(Flag::CopiesBound));
        }
        if cell.outcome.is_ok() {
            let of_recipe = from.recipe_caveats(&[name].into()).into_iter();
            caveats.extend(of_recipe.map(|text| Caveat::Recipe(text.to_owned())));
        }
        let scaling = copies.and_then(|copies| {
            let factor = from.scale.map_or(1.0, |scale| scale.factor);
            Some(Scaling {
                ops_per_s: 1e9 / copies.ns(Time::Steady)? * factor,
                ratio: Ratio::of(cell.over(copies)),
            })
        });
        let cost = (from.reference.get(name)).and_then(|reference| cell.over(reference));
        let values = cell.values();
        Self {
            status: cell.status(),
            amount: cost.map(|cost| Amount::of(series.measure, cost)),
            ns_per_op: cell.ns(Time::Steady).filter(|_| series.measure.is_time()),
            cold_ns: cell.ns(Time::Cold),
            max_rss_kib: values.and_then(|values| values.max_rss_kib),
            metrics: values.map(|one| one.metrics.clone()).unwrap_or_default(),
            scaling: scaling.map(Box::new),
            caveats,
        }
    }
}

impl Advice {
    /// Both benchmarks of the pair are taken from one run.
    pub(super) fn of(point: &Point, pair: &Pair) -> Option<Self> {
        let from_run = |from: &Measurement| {
            let before = from.cells.get(&pair.before)?;
            let after = from.cells.get(&pair.after)?;
            let cost = after.over(before)?;
            let mut ratio = Ratio::of(Some(cost));
            ratio.verdict = ratio
                .verdict
                .filter(|_| outweighs(cost, from.failed_control));
            Some(Self {
                pair: pair.clone(),
                before_ns: before.ns(Time::Steady)?,
                after_ns: after.ns(Time::Steady)?,
                ratio,
            })
        };
        [&pair.before, &pair.after]
            .into_iter()
            .find_map(|name| from_run(point.in_force(name)?))
    }
}

impl FailureRecord {
    /// The failure of the whole version if there is one, and then those of its benchmarks.
    pub(super) fn all_of(point: &Point) -> Vec<Self> {
        let of_engine = point.failed_start().and_then(|from| {
            Some(Self {
                benchmark: None,
                failure: from.failure.clone()?,
                is_flaky: false,
                has_value: false,
                run_id: from.run.run_id.clone(),
            })
        });
        let of_benchmarks = point.cells().filter_map(|(from, name, cell)| {
            let own = from.failure_on(name).or(cell.flake.as_ref());
            let (from, failure) = own.map(|own| (from, own)).or(point.wrong_answer(name))?;
            Some(Self {
                failure: failure.clone(),
                benchmark: Some(name.clone()),
                is_flaky: cell.flake.is_some() || own.is_none(),
                has_value: cell.outcome.is_ok(),
                run_id: from.run.run_id.clone(),
            })
        });
        of_engine.into_iter().chain(of_benchmarks).collect()
    }
}
