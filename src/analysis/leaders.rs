//! Who is best on a measure, and who cannot be told from the best.

use std::collections::BTreeMap;

use super::{
    measure_rows::{MeasureByBenchmark, MeasureRow},
    stats::{MIN_CHANGE, mean},
};
use crate::model::record::Series;

/// The best of some figures.
pub struct Leaders<'a> {
    /// The best first, and then those that tie with it.
    pub rows: Vec<&'a MeasureRow>,
    /// How many benchmarks they were ranked on, if that is fewer than some figure covers.
    pub shared: Option<usize>,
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

/// Ranks figures on the benchmarks that all of them cover. Two tie if their intervals overlap, or
/// if they differ by less than counts as a change.
pub fn leaders<'a>(
    series: &Series,
    rows: &[&'a MeasureRow],
    benchmarks: &[MeasureByBenchmark],
) -> Option<Leaders<'a>> {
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
    let (_, best, best_margin) = ranked[0];
    ranked.retain(|(_, level, margin)| {
        level - best <= (margin + best_margin).max(MIN_CHANGE.ln_1p())
    });
    Some(Leaders {
        rows: ranked.into_iter().map(|(row, ..)| row).collect(),
        shared: all
            .iter()
            .any(|costs| costs.len() > shared.len())
            .then_some(shared.len()),
    })
}
