//! Sections on single benchmarks: time per operation, metrics and scaling.

use std::{collections::BTreeSet, iter::once};

use super::{
    advice,
    model::{Body, GridCell, GridColumn, GridRow, Layout, Panel, Section, Tone, grid},
    outline::{Outline, by_place},
    shown::{self, ShownVersion},
};
use crate::{
    analysis::figures::{ByBenchmark, Metric, Scaling, Slowdown},
    model::record::NATIVE,
    report::words,
};

/// How many calls one operation took, where a runtime moved fewer bytes than it was asked to.
const CALLS: &str = "calls_per_op";
/// Metrics with a title of their own, in the order of their columns.
const TITLES: [(&str, &str); 3] = [
    ("requests_per_s", "Requests a second"),
    ("p50_ns", "Median latency"),
    ("p99_ns", "99th percentile"),
];
/// A suite this small has its times shown even without advice or metrics.
const FEW_BENCHMARKS: usize = 5;

pub fn sections(outline: &Outline) -> Vec<Section> {
    let series = &outline.stored.series;
    let shows_times = !series.pairs.is_empty()
        || !outline.figures.metrics.is_empty()
        || series.benchmarks.len() <= FEW_BENCHMARKS;
    let mut sections = Vec::from_iter(shows_times.then(|| times(outline)));
    sections.extend([advice::section(outline), metrics(outline), scaling(outline)]);
    sections
}

/// A ratio that follows another figure in one cell.
fn beside(figure: Slowdown) -> String {
    figure
        .slowdown
        .map(|_| format!("= {}", words::slowdown(figure)))
        .unwrap_or_default()
}

/// A benchmark's time on a version, which reported these `metrics`.
fn time_cell(row: &ByBenchmark, metrics: &[&Metric]) -> GridCell {
    let Some(ns) = row.ns_per_op else {
        return GridCell::from(words::no_figure(row.status)).toned(Tone::Absent);
    };
    let mut cell = GridCell::from(words::time(ns)).tip(row.flags.clone().unwrap_or_default());
    let calls = metrics
        .iter()
        .find(|metric| metric.metric == CALLS && metric.benchmark == row.benchmark);
    if let Some(calls) = calls.filter(|calls| calls.value > 1.0) {
        cell.text += &format!(" in {} calls", words::amount(calls.value));
    }
    if row.place.line.runtime != NATIVE {
        cell.detail = beside(row.figure);
    }
    cell
}

/// The times of the benchmarks that are not part of a piece of advice.
fn time_table(outline: &Outline, versions: &[ShownVersion]) -> Body {
    let series = &outline.stored.series;
    let metrics = by_place(&outline.figures.metrics, |row| &row.place);
    let columns = Vec::from_iter(
        versions
            .iter()
            .map(|version| outline.benchmarks_at(version.place)),
    );
    let cell =
        |row: &&ByBenchmark| time_cell(row, metrics.get(&row.place).map_or(&[], Vec::as_slice));
    let row = |name: &String| {
        let cells = columns
            .iter()
            .map(|rows| rows.get(name.as_str()).map(cell).unwrap_or_default());
        GridRow::new("", once(GridCell::from(name)).chain(cells))
    };
    let is_paired = |name: &String| {
        series
            .pairs
            .iter()
            .any(|pair| pair.before == *name || pair.after == *name)
    };
    let unpaired = series.benchmarks.iter().filter(|name| !is_paired(name));
    grid(Layout::Across, shown::columns(versions), unpaired.map(row))
}

fn times(outline: &Outline) -> Section {
    let histories: Vec<_> = outline
        .leading()
        .map(|trend| (trend, shown::history(outline, trend)))
        .filter(|(_, history)| !history.is_empty())
        .collect();
    // The history of a lone runtime already shows its newest version.
    let is_alone = matches!(&histories[..], [(_, history)] if history.len() > 1);
    let mut panels = Vec::new();
    if !is_alone {
        panels.push(Panel::untitled(time_table(
            outline,
            &shown::newest(outline),
        )));
    }
    for (trend, history) in histories {
        if history.len() > 1 {
            let versions = Vec::from_iter(shown::native(outline).into_iter().chain(history));
            let title = format!("{} over time", trend.label);
            let panel = Panel::new(title, time_table(outline, &versions));
            panels.push(panel.about(&trend.engine).folded_if(!is_alone));
        }
    }
    let lead = format!(
        "Each time is followed by its ratio to that of {} in the same run.",
        outline.reference
    );
    Section::new("Time per operation", lead, panels)
}

/// The index of a metric in [`TITLES`].
fn title_index(metric: &str) -> Option<usize> {
    TITLES.iter().position(|(name, _)| *name == metric)
}

fn metric_value(row: &Metric) -> String {
    if row.metric.ends_with("_ns") {
        words::time(row.value)
    } else {
        words::amount(row.value)
    }
}

/// A row for each version and benchmark that has metrics, with a cell for each of `names`.
fn metric_rows(outline: &Outline, names: &[&str]) -> Vec<GridRow> {
    let by_place = by_place(&outline.figures.metrics, |row| &row.place);
    let mut rows = Vec::new();
    for version in shown::all(outline) {
        let mut metrics = by_place.get(version.place).cloned().unwrap_or_default();
        metrics.retain(|row| row.metric != CALLS);
        for of_benchmark in metrics.chunk_by(|a, b| a.benchmark == b.benchmark) {
            let mut cells = vec![
                version.title.whole().into(),
                GridCell::from(&of_benchmark[0].benchmark),
            ];
            for name in names {
                let row = of_benchmark.iter().find(|row| row.metric == *name);
                cells.push(GridCell::optional(row.copied().map(metric_value)));
            }
            rows.push(GridRow::new(version.engine, cells));
        }
    }
    rows
}

fn metrics(outline: &Outline) -> Section {
    let reported = outline
        .figures
        .metrics
        .iter()
        .map(|row| row.metric.as_str());
    let mut names = Vec::from_iter(BTreeSet::from_iter(reported));
    names.retain(|name| *name != CALLS);
    names.sort_by_key(|name| title_index(name).unwrap_or(TITLES.len()));
    let mut columns = vec![GridColumn::new("Runtime"), GridColumn::new("Benchmark")];
    for name in &names {
        columns.push(GridColumn::new(
            title_index(name).map_or(*name, |index| TITLES[index].1),
        ));
    }
    let table = grid(Layout::Fields, columns, metric_rows(outline, &names));
    let title = if names.iter().all(|name| title_index(name).is_some()) {
        "Requests and latency"
    } else {
        "Metrics"
    };
    let lead =
        "As the programs reported them. Each is the median over the rounds, and has no interval.";
    Section::new(title, lead, [Panel::untitled(table)])
}

fn scaling_cell(row: &Scaling) -> GridCell {
    let scaling = beside(Slowdown {
        slowdown: row.scaling,
        low: row.low,
        high: row.high,
    });
    GridCell::from(format!("{}/s", words::amount(row.ops_per_s))).with(scaling)
}

fn scaling_table(outline: &Outline, versions: &[ShownVersion]) -> Body {
    let by_place = by_place(&outline.figures.scaling, |row| &row.place);
    let row = |name: &String| {
        let mut cells = vec![GridCell::from(name)];
        for version in versions {
            let mut rows = by_place.get(version.place).into_iter().flatten();
            let row = rows.find(|row| row.benchmark == *name);
            cells.push(row.copied().map(scaling_cell).unwrap_or_default());
        }
        GridRow::new("", cells)
    };
    let rows = outline.stored.series.benchmarks.iter().map(row);
    grid(Layout::Across, shown::columns(versions), rows)
}

fn scaling(outline: &Outline) -> Section {
    let newest = shown::newest(outline);
    let all = shown::all(outline);
    let mut panels = vec![Panel::untitled(scaling_table(outline, &newest))];
    if all.len() > newest.len() {
        panels.push(Panel::new("With older versions", scaling_table(outline, &all)).extra());
    }
    let copies = outline.stored.series.copies;
    let lead = format!(
        "Operations a second of {copies} processes at once, and that over one process's. Here \
         higher is better, and {copies}× is ideal."
    );
    Section::new("Scaling", lead, panels)
}
