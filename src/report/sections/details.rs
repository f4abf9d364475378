//! Sections on what some suites and runs have: advice, metrics, scaling, first calls and probes.

use std::{collections::BTreeSet, iter::once};

use super::{
    benchmarks::{CALLS, name_cell, own_caveats},
    outline::{Labelled, Outline, figure_cell},
};
use crate::{
    analysis::BenchmarkResult,
    model::{feature::Feature, names::Named, record::Timing, version::Version},
    report::{
        document::{Cell, Column, Grid, Row, Section},
        words,
    },
    store::FeatureSupport,
};

/// Metrics with a title of their own, in the order of their columns.
const TITLES: [(&str, &str); 3] = [
    (Timing::REQUESTS_PER_S, "Requests a second"),
    (Timing::P50_NS, "Median latency"),
    (Timing::P99_NS, "99th percentile"),
];

fn advice(outline: &Outline, versions: &[&Labelled]) -> Section {
    let time_cell = |name: &str, ns: f64| Cell {
        tip: name_cell(outline, name).tip,
        ..Cell::time(ns)
    };
    let mut rows = Vec::new();
    for pair in &outline.series.pairs {
        for version in versions {
            let Some(advice) = version.advice.iter().find(|one| one.pair == *pair) else {
                continue;
            };
            let results = [&pair.before, &pair.after].map(|name| version.benchmarks.get(name));
            let caveats = results.into_iter().flatten().flat_map(own_caveats);
            let cells = [
                Cell::from(&pair.name),
                version.name_cell(),
                Cell::verdict(advice.ratio).with_caveats(caveats.collect()),
                time_cell(&pair.before, advice.before_ns),
                time_cell(&pair.after, advice.after_ns),
            ];
            rows.push(Row::new(&version.engine, cells));
        }
    }
    let table = Grid::fields(["Advice", "Runtime", "Change", "Without", "With"], rows);
    let lead = "The same job without and with each piece of advice.";
    Section::new("Gain from advice", lead, table)
}

fn metrics(versions: &[&Labelled]) -> Section {
    let title_index = |metric: &str| TITLES.iter().position(|(name, _)| *name == metric);
    let results = versions.iter().flat_map(|one| one.benchmarks.values());
    let reported: BTreeSet<&String> = results.flat_map(|one| one.metrics.keys()).collect();
    let mut names: Vec<&str> = reported.into_iter().map(String::as_str).collect();
    names.retain(|name| *name != CALLS);
    names.sort_by_key(|name| title_index(name).unwrap_or(TITLES.len()));
    let mut rows = Vec::new();
    for version in versions {
        for (benchmark, result) in &version.benchmarks {
            let value = |name: &&str| match result.metrics.get(*name) {
                Some(ns) if name.ends_with("_ns") => Cell::time(*ns),
                other => other.copied().map(Cell::count).unwrap_or_default(),
            };
            if names.iter().any(|name| result.metrics.contains_key(*name)) {
                let name = Cell::from(benchmark).with_caveats(own_caveats(result));
                let cells = [version.name_cell(), name].into_iter();
                rows.push(Row::new(
                    &version.engine,
                    cells.chain(names.iter().map(value)),
                ));
            }
        }
    }
    let titles = names
        .iter()
        .map(|name| title_index(name).map_or(*name, |index| TITLES[index].1));
    let table = Grid::fields(["Runtime", "Benchmark"].into_iter().chain(titles), rows);
    let are_known = names.iter().all(|name| title_index(name).is_some());
    let title = if are_known {
        "Requests and latency"
    } else {
        "Metrics"
    };
    let lead =
        "As the programs reported them. Each is the median over the rounds, and has no interval.";
    Section::new(title, lead, table)
}

fn scaling_cell(result: &BenchmarkResult) -> Option<Cell> {
    let scaling = result.scaling.as_ref()?;
    let mut cell = Cell::count(scaling.ops_per_s).with_caveats(own_caveats(result));
    cell.text += "/s";
    let ratio = scaling.ratio;
    let detail = ratio
        .ratio
        .map(|value| format!("= {}", words::multiple(value, ratio.low.zip(ratio.high))));
    Some(cell.with(detail.unwrap_or_default()))
}

fn scaling(outline: &Outline, versions: &[&Labelled]) -> Section {
    let row = |name: &String| {
        let cell = |version: &&Labelled| scaling_cell(version.benchmarks.get(name)?);
        let cells = versions.iter().map(cell).map(Option::unwrap_or_default);
        Row::new("", once(name.into()).chain(cells))
    };
    let columns = versions
        .iter()
        .map(|one| Column::new(&one.engine, one.name_cell()));
    let columns = once(Column::new("", "Benchmark")).chain(columns);
    let copies = outline.series.copies;
    let lead = if outline.series.measure.is_of_servers() {
        format!(
            "Requests a second of {copies} servers, and that over one server's with all the \
             --threads. They share out its threads, at least one each, and its connections. The \
             load generator needs a core too."
        )
    } else {
        format!(
            "Operations a second of {copies} copies at once, and that over one copy's. Here higher \
             is better, and {copies}× is ideal."
        )
    };
    let rows = outline.series.benchmarks.iter().map(row);
    Section::new("Scaling", lead, Grid::across(columns, rows))
}

/// Advice, metrics and scaling, which only the measures of speed have.
pub fn of_benchmarks(outline: &Outline) -> Vec<Section> {
    if !outline.series.measure.is_speed() {
        return Vec::new();
    }
    let mut versions = outline.current();
    versions.extend(&outline.native);
    vec![
        advice(outline, &versions),
        metrics(&versions),
        scaling(outline, &versions),
    ]
}

pub fn first_call(outline: &Outline) -> Section {
    let row = |version: &Labelled| {
        let steady = figure_cell(version);
        let cold = Cell::amount(version.extras.cold?).with_caveats(steady.caveats.clone());
        Some(Row::new(
            &version.engine,
            [version.name_cell(), cold, steady],
        ))
    };
    let lead = format!(
        "The first call in a process, before a JIT has warmed up, over the first call of {}.",
        outline.series.reference
    );
    let rows = outline.current().into_iter().filter_map(row);
    let table = Grid::fields(["Runtime", "First call", "Once warm"], rows);
    let table = table.filter(|_| outline.series.measure.is_time());
    Section::new("First call", lead, table).folded()
}

/// The cell for the probes of one feature on one engine, which come oldest first.
fn support_cell(probes: &[&FeatureSupport]) -> Cell {
    let Some(latest) = probes
        .chunk_by(|a, b| a.supported == b.supported)
        .next_back()
    else {
        return Cell::default();
    };
    let cell = if latest[0].supported {
        Cell::from("yes")
    } else {
        Cell::absent("no")
    };
    let refusal = probes.iter().rev().find_map(|one| one.message.as_deref());
    let since = (latest.len() < probes.len()).then(|| format!("from {}", latest[0].version));
    Cell {
        tip: refusal.map(words::brief).unwrap_or_default(),
        ..cell.with(since.unwrap_or_default())
    }
}

pub fn support(outline: &Outline) -> Section {
    let mut columns = vec![Column::new("", "Feature")];
    let mut by_engine = Vec::new();
    for engine in outline.lines().map(|line| &line[0].engine) {
        let mut probes: Vec<&FeatureSupport> = outline.subject.support.iter().collect();
        probes.retain(|probe| words::engine(&probe.runtime, &probe.mode) == *engine);
        probes.sort_by_cached_key(|probe| Version::new(&probe.version));
        let ends = [probes.first(), probes.last()].into_iter().flatten();
        let mut ends: Vec<&str> = ends.map(|probe| probe.version.as_str()).collect();
        ends.dedup();
        columns.push(Column::new(
            engine,
            Cell::from(engine).with(ends.join(" to ")),
        ));
        by_engine.push(probes);
    }
    let row = |feature: &Feature| {
        let cell = |probes: &Vec<&FeatureSupport>| {
            let mut probes = probes.clone();
            probes.retain(|probe| probe.feature == feature.name());
            support_cell(&probes)
        };
        let cells: Vec<Cell> = by_engine.iter().map(cell).collect();
        let is_probed = cells.iter().any(|cell| !cell.text.is_empty());
        is_probed.then(|| Row::new("", once(feature.name().into()).chain(cells)))
    };
    let lead = "Whether a small module that needs the feature ran, and from which of the probed \
                versions on.";
    let table = Grid::across(columns, Feature::ALL.iter().filter_map(row));
    Section::new("Feature support", lead, table).folded()
}
