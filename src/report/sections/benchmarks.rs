//! Sections on single benchmarks: their values, the gain from advice, metrics and scaling.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter::once,
};

use super::{
    model::{Grid, GridCell, GridColumn, GridRow, Section, caveats},
    outline::{Outline, Shown, by_place},
};
use crate::{
    analysis::{
        figures::{ByBenchmark, ConfigurationKey, Metric, Scaling, Slowdown},
        measure_rows::MeasureByBenchmark,
        stats::MIN_CHANGE,
    },
    model::record::NATIVE,
    report::{measures, words},
};

/// How many calls one operation took, where a runtime moved fewer bytes than it was asked to.
const CALLS: &str = "calls_per_op";
/// Metrics with a title of their own, in the order of their columns.
const TITLES: [(&str, &str); 3] = [
    ("requests_per_s", "Requests a second"),
    ("p50_ns", "Median latency"),
    ("p99_ns", "99th percentile"),
];
/// Text lists the benchmarks of a suite this small, even if it has no advice and no metrics.
const FEW_BENCHMARKS: usize = 5;
const OTHER_RUN: &str =
    "from other rounds than some of its row, so compare the ratios and not the times";

/// What a view of `time` alone knows of each benchmark.
pub struct Times<'a> {
    times: BTreeMap<&'a ConfigurationKey, Vec<&'a ByBenchmark>>,
    metrics: BTreeMap<&'a ConfigurationKey, Vec<&'a Metric>>,
}

impl<'a> Times<'a> {
    pub fn of(outline: &Outline<'a>) -> Self {
        Self {
            times: by_place(&outline.figures.by_benchmark, |row| &row.place),
            metrics: by_place(&outline.figures.metrics, |row| &row.place),
        }
    }

    fn row(&self, place: &ConfigurationKey, name: &str) -> Option<&'a ByBenchmark> {
        self.times
            .get(place)?
            .iter()
            .copied()
            .find(|row| row.benchmark == name)
    }

    /// The native build's time, from its latest run. It is marked if it is not the time that the
    /// ratios of `versions` were taken against.
    fn native_cell(
        &self,
        native: &ConfigurationKey,
        versions: &[&Shown],
        name: &str,
    ) -> Option<GridCell> {
        let shown = self.row(native, name)?.ns_per_op?;
        let taken_against = versions.iter().filter_map(|version| {
            let row = self.row(version.place(), name)?;
            Some(row.ns_per_op? / row.figure.slowdown?)
        });
        let is_other = taken_against
            .map(|ns| (ns / shown).ln().abs())
            .any(|gap| gap > MIN_CHANGE);
        let caveats = Vec::from_iter(is_other.then(|| OTHER_RUN.to_owned()));
        Some(GridCell::from(self.time(native, name)?).with_caveats(caveats))
    }

    /// The time of one operation, and how many calls it took if several.
    pub fn time(&self, place: &ConfigurationKey, name: &str) -> Option<String> {
        let row = self.row(place, name)?;
        let mut metrics = self.metrics.get(place).into_iter().flatten();
        let calls =
            metrics.find(|row| row.metric == CALLS && row.benchmark == name && row.value > 1.0);
        let calls = calls.map(|calls| format!(" in {} calls", words::amount(calls.value)));
        Some(words::time(row.ns_per_op?) + &calls.unwrap_or_default())
    }

    pub fn cell(&self, shown: &Shown, name: &str) -> GridCell {
        let Some(row) = shown.benchmarks.get(name) else {
            return GridCell::default();
        };
        let cell = match (row.amount.value, self.time(shown.place(), name)) {
            (Some(_), Some(time)) => {
                GridCell::figure(&format!("{time} = {}", measures::amount(&row.amount)))
            }
            (Some(_), None) => GridCell::amount(&row.amount),
            (None, Some(time)) => time.into(),
            (None, None) => return GridCell::absent(words::no_figure(row.status)),
        };
        cell.with_caveats(own_caveats(row))
    }
}

/// The caveats on a benchmark's value. That it enters no mean is said on its name instead.
pub fn own_caveats(row: &MeasureByBenchmark) -> Vec<String> {
    let mut all = caveats(&row.flags);
    all.retain(|caveat| !caveat.starts_with(ASIDE));
    all
}

const ASIDE: &str = "kept out of the mean";

pub fn name_cell(outline: &Outline, name: &str) -> GridCell {
    let aside = outline
        .series
        .aside
        .get(name)
        .map(|reason| format!("{ASIDE}: {reason}"));
    GridCell {
        tip: outline
            .stored
            .descriptions
            .get(name)
            .cloned()
            .unwrap_or_default(),
        caveats: aside.into_iter().collect(),
        benchmark: true,
        ..name.into()
    }
}

pub fn column(shown: &Shown) -> GridColumn {
    let title = match shown.engine.as_str() {
        "" => GridCell::from(shown.name()),
        engine => GridCell::from(engine).with(&shown.version),
    };
    GridColumn::new(&shown.engine, title)
}

/// The native build where it is the reference, and so has times but no figure.
fn reference<'a>(outline: &Outline<'a>) -> Option<&'a ConfigurationKey> {
    let mut places = outline.figures.by_benchmark.iter().map(|row| &row.place);
    places.find(|place| place.line.runtime == NATIVE)
}

pub fn are_worth_printing(outline: &Outline) -> bool {
    let series = outline.series;
    let has_details = !series.pairs.is_empty() || !outline.figures.metrics.is_empty();
    series.benchmarks.len() > 1 && (has_details || series.benchmarks.len() <= FEW_BENCHMARKS)
}

pub fn table(outline: &Outline) -> Section {
    let times = Times::of(outline);
    let reference = reference(outline);
    let versions = Vec::from_iter(outline.current().into_iter().chain(&outline.native));
    let row = |name: &String| {
        let native = reference
            .and_then(|place| times.native_cell(place, &versions, name))
            .unwrap_or_default();
        let cells = versions.iter().map(|shown| times.cell(shown, name));
        GridRow::new(
            "",
            once(name_cell(outline, name)).chain(cells).chain([native]),
        )
    };
    let columns = versions.iter().map(|shown| column(shown));
    let columns = once(GridColumn::new("", "Benchmark"))
        .chain(columns)
        .chain([GridColumn::new("", NATIVE)]);
    let lead = if outline.series.has_reference() {
        format!(
            "The time of one operation, and its ratio to that of {} in the same run.",
            outline.series.reference
        )
    } else {
        outline.meaning()
    };
    let about = outline
        .stored
        .about
        .as_ref()
        .map(|about| format!("{}. ", about.trim_end_matches('.')));
    Section::new(
        "Each benchmark",
        about.unwrap_or_default() + &lead,
        Grid::across(columns, outline.series.benchmarks.iter().map(row)),
    )
}

/// A version that has a column or a row in the sections below.
struct Runner<'o> {
    column: GridColumn,
    place: &'o ConfigurationKey,
    shown: Option<&'o Shown<'o>>,
}

fn runners<'o>(
    outline: &'o Outline,
    versions: impl IntoIterator<Item = &'o Shown<'o>>,
) -> Vec<Runner<'o>> {
    let native = reference(outline).map(|place| Runner {
        column: GridColumn::new("", NATIVE),
        place,
        shown: None,
    });
    let runner = |shown: &'o Shown| Runner {
        column: column(shown),
        place: shown.place(),
        shown: Some(shown),
    };
    versions.into_iter().map(runner).chain(native).collect()
}

impl Runner<'_> {
    fn caveats<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> Vec<String> {
        let rows = names
            .into_iter()
            .filter_map(|name| self.shown?.benchmarks.get(name.as_str()));
        rows.flat_map(|row| own_caveats(row)).collect()
    }
}

fn advice(outline: &Outline) -> Section {
    let gains = by_place(&outline.figures.advice, |row| &row.place);
    let runners = runners(outline, outline.current());
    let time_of = |name: &str, ns: f64| GridCell {
        tip: name_cell(outline, name).tip,
        ..words::time(ns).into()
    };
    let mut rows = Vec::new();
    for pair in &outline.series.pairs {
        for runner in &runners {
            let mut own = gains.get(runner.place).into_iter().flatten();
            if let Some(gain) = own.find(|row| row.advice == pair.name) {
                let cells = [
                    GridCell::from(&pair.name),
                    runner.column.title.clone(),
                    GridCell::change(gain.change)
                        .with_caveats(runner.caveats([&pair.before, &pair.after])),
                    time_of(&pair.before, gain.before_ns),
                    time_of(&pair.after, gain.after_ns),
                ];
                rows.push(GridRow::new(&runner.column.engine, cells));
            }
        }
    }
    let table = Grid::fields(["Advice", "Runtime", "Change", "Without", "With"], rows);
    Section::new(
        "Gain from advice",
        "The same job without and with each piece of advice.",
        table,
    )
}

fn metric_value(row: &Metric) -> String {
    if row.metric.ends_with("_ns") {
        words::time(row.value)
    } else {
        words::amount(row.value)
    }
}

fn metrics(outline: &Outline) -> Section {
    let title_index = |metric: &str| TITLES.iter().position(|(name, _)| *name == metric);
    let reported = outline
        .figures
        .metrics
        .iter()
        .map(|row| row.metric.as_str());
    let mut names = Vec::from_iter(BTreeSet::from_iter(reported));
    names.retain(|name| *name != CALLS);
    names.sort_by_key(|name| title_index(name).unwrap_or(TITLES.len()));
    let by_place = by_place(&outline.figures.metrics, |row| &row.place);
    let mut rows = Vec::new();
    for runner in runners(outline, outline.current()) {
        let mut metrics = by_place.get(runner.place).cloned().unwrap_or_default();
        metrics.retain(|row| row.metric != CALLS);
        for of_benchmark in metrics.chunk_by(|a, b| a.benchmark == b.benchmark) {
            let benchmark = &of_benchmark[0].benchmark;
            let values = names.iter().map(|name| {
                let row = of_benchmark.iter().find(|row| row.metric == *name);
                GridCell::optional(row.copied().map(metric_value))
            });
            let cells = [
                runner.column.title.clone(),
                GridCell::from(benchmark).with_caveats(runner.caveats([benchmark])),
            ];
            rows.push(GridRow::new(
                &runner.column.engine,
                cells.into_iter().chain(values),
            ));
        }
    }
    let titles = names
        .iter()
        .map(|name| title_index(name).map_or(*name, |index| TITLES[index].1));
    let table = Grid::fields(["Runtime", "Benchmark"].into_iter().chain(titles), rows);
    let are_known = names.iter().all(|name| title_index(name).is_some());
    let lead =
        "As the programs reported them. Each is the median over the rounds, and has no interval.";
    Section::new(
        if are_known {
            "Requests and latency"
        } else {
            "Metrics"
        },
        lead,
        table,
    )
}

fn scaling_cell(row: &Scaling) -> GridCell {
    let scaling = Slowdown {
        slowdown: row.scaling,
        low: row.low,
        high: row.high,
    };
    let detail = row
        .scaling
        .map(|_| format!("= {}", words::slowdown(scaling)));
    GridCell::from(format!("{}/s", words::amount(row.ops_per_s))).with(detail.unwrap_or_default())
}

fn scaling(outline: &Outline) -> Section {
    let by_place = by_place(&outline.figures.scaling, |row| &row.place);
    let runners = runners(outline, outline.current());
    let row = |name: &String| {
        let cells = runners.iter().map(|runner| {
            let row = by_place
                .get(runner.place)?
                .iter()
                .find(|row| row.benchmark == *name)?;
            Some(scaling_cell(row).with_caveats(runner.caveats([name])))
        });
        GridRow::new(
            "",
            once(name.into()).chain(cells.map(Option::unwrap_or_default)),
        )
    };
    let rows = Vec::from_iter(outline.series.benchmarks.iter().map(row));
    let columns = once(GridColumn::new("", "Benchmark"))
        .chain(runners.into_iter().map(|runner| runner.column));
    let copies = outline.series.copies;
    let lead = format!(
        "Operations a second of {copies} processes at once, and that over one process's. Here \
         higher is better, and {copies}× is ideal."
    );
    Section::new("Scaling", lead, Grid::across(columns, rows))
}

pub fn sections(outline: &Outline) -> [Section; 3] {
    [advice(outline), metrics(outline), scaling(outline)]
}
