//! The table of each benchmark's value on the current versions, and the cells that it is made of.

use std::iter::once;

use super::outline::{Labelled, Outline};
use crate::{
    analysis::{BenchmarkResult, Caveat, stats::MIN_CHANGE},
    model::record::NATIVE,
    report::{
        document::{Cell, Column, Grid, Row, Section},
        words,
    },
};

/// The metric for how many calls one operation took, where a runtime moved fewer bytes than it was
/// asked to.
pub const CALLS: &str = "calls_per_op";
/// Text lists the benchmarks of a suite this small, even if it has no advice and no metrics.
const FEW_BENCHMARKS: usize = 5;
const OTHER_RUN: &str =
    "from other rounds than some of its row, so compare the ratios and not the times";

/// The time of one operation, and how many calls it took if several.
pub fn time_cell(result: &BenchmarkResult) -> Option<Cell> {
    let mut cell = Cell::time(result.ns_per_op?);
    let calls = result.metrics.get(CALLS).filter(|calls| **calls > 1.0);
    cell.text
        .extend(calls.map(|calls| format!(" in {} calls", words::amount(*calls))));
    Some(cell)
}

/// The caveats on a benchmark's value. That it enters no mean is said on its name instead.
pub fn own_caveats(result: &BenchmarkResult) -> Vec<String> {
    let caveats = result.caveats.iter();
    words::caveats(caveats.filter(|caveat| !matches!(caveat, Caveat::Aside(_))))
}

/// A version's value on a benchmark, after its time in a series of `time`.
pub fn value_cell(version: &Labelled, name: &str) -> Cell {
    let Some(result) = version.benchmarks.get(name) else {
        return Cell::default();
    };
    let cell = match (result.amount.map(Cell::amount), time_cell(result)) {
        (Some(value), Some(time)) => Cell {
            text: format!("{} = {}", time.text, value.text),
            ..value
        },
        (Some(cell), None) | (None, Some(cell)) => cell,
        (None, None) => return Cell::absent(words::no_figure(result.status)),
    };
    cell.with_caveats(own_caveats(result))
}

pub fn name_cell(outline: &Outline, name: &str) -> Cell {
    let aside = outline.series.aside.get(name).cloned().map(Caveat::Aside);
    let description = outline.subject.descriptions.get(name);
    Cell {
        tip: description.cloned().unwrap_or_default(),
        caveats: words::caveats(&aside),
        benchmark: true,
        ..name.into()
    }
}

/// The time of the native reference, from its latest run. It is marked if it is not the time that
/// the ratios of `versions` were taken against.
fn reference_cell(native: &Labelled, versions: &[&Labelled], name: &str) -> Option<Cell> {
    let result = native.benchmarks.get(name)?;
    let own_ns = result.ns_per_op?;
    let mut taken_against = versions.iter().filter_map(|version| {
        let result = version.benchmarks.get(name)?;
        Some(result.ns_per_op? / result.amount?.value)
    });
    let is_other = taken_against.any(|ns| (ns / own_ns).ln().abs() > MIN_CHANGE);
    let caveats = is_other.then(|| OTHER_RUN.to_owned());
    Some(time_cell(result)?.with_caveats(caveats.into_iter().collect()))
}

pub fn are_worth_printing(outline: &Outline) -> bool {
    let series = outline.series;
    let mut results = outline
        .versions
        .iter()
        .flat_map(|one| one.benchmarks.values());
    let has_metrics = series.measure.is_speed() && results.any(|one| !one.metrics.is_empty());
    let is_few = series.benchmarks.len() <= FEW_BENCHMARKS;
    // The reference's own figure is 1× whatever it took.
    let is_reference = |one: &Labelled| {
        format!(
            "{}@{}:{}",
            one.key.line.runtime, one.key.version, one.key.line.mode
        ) == series.reference
    };
    let says_nothing_else = outline.measured().all(is_reference);
    let is_wanted = is_few
        || says_nothing_else
        || has_metrics
        || !series.pairs.is_empty()
        || series.measure.is_of_servers();
    series.benchmarks.len() > 1 && is_wanted && !outline.current().is_empty()
}

pub fn table(outline: &Outline) -> Section {
    let series = outline.series;
    let mut versions = outline.current();
    versions.extend(outline.native_with_figure());
    let reference = outline.native.as_ref().filter(|_| series.has_reference());
    let row = |name: &String| {
        let native = reference.and_then(|native| reference_cell(native, &versions, name));
        let values = versions.iter().map(|version| value_cell(version, name));
        let cells = once(name_cell(outline, name)).chain(values);
        Row::new("", cells.chain([native.unwrap_or_default()]))
    };
    let mut columns = vec![Column::new("", "Benchmark")];
    columns.extend(
        versions
            .iter()
            .map(|one| Column::new(&one.engine, one.name_cell())),
    );
    columns.push(Column::new("", NATIVE));
    let about = outline.subject.about.iter();
    let mut lead: String = about
        .map(|about| format!("{}. ", about.trim_end_matches('.')))
        .collect();
    lead += &if series.has_reference() {
        let reference = &series.reference;
        format!("The time of one operation, and its ratio to that of {reference} in the same run.")
    } else {
        outline.meaning()
    };
    let rows = series.benchmarks.iter().map(row);
    Section::new("Each benchmark", lead, Grid::across(columns, rows))
}
