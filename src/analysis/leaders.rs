//! Who is best on a measure, and who cannot be told from the best.

use std::collections::BTreeMap;

use super::{
    measure_rows::{MeasureByBenchmark, MeasureRow},
    stats::{MIN_CHANGE, mean},
};
use crate::model::record::Series;

/// Some figures in order, the best first.
pub struct Ranked<'a> {
    pub places: Vec<Place<'a>>,
    /// How many benchmarks they were ranked on, if that is fewer than some figure covers.
    pub shared: Option<usize>,
}

pub struct Place<'a> {
    pub row: &'a MeasureRow,
    /// Its mean over the benchmarks that all of them cover.
    pub value: f64,
    /// The places that are clearly better, by their index.
    pub behind: Vec<usize>,
}

impl<'a> Ranked<'a> {
    /// Those that no other clearly beats.
    pub fn leaders(&self) -> impl Iterator<Item = &'a MeasureRow> {
        let unbeaten = self.places.iter().filter(|place| place.behind.is_empty());
        unbeaten.map(|place| place.row)
    }
}

/// The logarithm of a figure's cost on each benchmark that its mean covers.
fn costs<'a>(
    series: &Series,
    row: &MeasureRow,
    all: &'a [MeasureByBenchmark],
) -> BTreeMap<&'a str, f64> {
    let left_out: Vec<&str> = row
        .left_out
        .iter()
        .flat_map(|names| names.split(", "))
        .collect();
    let counts = |one: &&MeasureByBenchmark| {
        one.place == row.place
            && !series.aside.contains_key(&one.benchmark)
            && !left_out.contains(&one.benchmark.as_str())
    };
    // A measure's value and its cost are each other's inverse, or the same.
    let cost = |one: &'a MeasureByBenchmark| {
        Some((
            one.benchmark.as_str(),
            series.measure.value_of(one.amount.value?).ln(),
        ))
    };
    all.iter().filter(counts).filter_map(cost).collect()
}

/// How much of `rival`'s lead over `row` may come from scaling, as a logarithm. Each runtime is
/// scaled to its own quietest run, so two that ran side by side can be scaled differently.
fn gap_from_scaling(row: &MeasureRow, rival: &MeasureRow) -> f64 {
    let [own, other] = [row, rival].map(|one| (&one.place.line.runtime, &one.place.line.mode));
    if own == other {
        return 0.0;
    }
    let [own, other] = [row, rival].map(|one| one.scaled_by.unwrap_or(1.0));
    (other / own).ln().max(0.0)
}

/// Ranks figures on the benchmarks that all of them cover. Two tie if their intervals overlap, or
/// if they differ by less than counts as a change.
pub fn rank<'a>(
    series: &Series,
    rows: &[&'a MeasureRow],
    benchmarks: &[MeasureByBenchmark],
) -> Option<Ranked<'a>> {
    let all: Vec<_> = rows
        .iter()
        .map(|row| costs(series, row, benchmarks))
        .collect();
    let mut shared: Vec<&str> = all.first()?.keys().copied().collect();
    shared.retain(|name| all.iter().all(|costs| costs.contains_key(name)));
    if shared.is_empty() {
        return None;
    }
    let entry = |(row, costs): (&&'a MeasureRow, &BTreeMap<&str, f64>)| {
        let level = mean(&Vec::from_iter(shared.iter().map(|name| costs[name])));
        let ends = row.amount.low.zip(row.amount.high);
        let margin = ends.map_or(f64::INFINITY, |(low, high)| (high / low).ln() / 2.0);
        (*row, level, margin)
    };
    let mut ranked: Vec<_> = rows.iter().zip(&all).map(entry).collect();
    ranked.sort_by(|one, other| one.1.total_cmp(&other.1));
    let place = |&(row, level, margin): &(&'a MeasureRow, f64, f64)| {
        let is_better = |index: &usize| {
            let (rival, other, other_margin) = ranked[*index];
            let gap = level - other - gap_from_scaling(row, rival);
            gap > (margin + other_margin).max(MIN_CHANGE.ln_1p())
        };
        Place {
            row,
            value: series.measure.value_of(level.exp()),
            behind: (0..ranked.len()).filter(is_better).collect(),
        }
    };
    Some(Ranked {
        places: ranked.iter().map(place).collect(),
        shared: all
            .iter()
            .any(|costs| costs.len() > shared.len())
            .then_some(shared.len()),
    })
}
