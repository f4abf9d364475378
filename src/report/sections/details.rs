//! Sections that only the page has room for: the heat map, cold starts, costs and feature support.

use std::{collections::BTreeMap, iter::once};

use super::{
    charts,
    model::{
        AxisUnit, Body, DotRow, Dots, GridCell, GridColumn, GridRow, Layout, Mark, Panel, Section,
        Tone, fields, grid,
    },
    outline::{Outline, TrendLine},
};
use crate::{
    analysis::figures::{ByBenchmark, ByVersion, FeatureSupport, Slowdown},
    model::{feature::Feature, names::Named, version::Version},
    report::words,
};

/// With more versions than this, each runtime gets a heat map of its own.
const MAX_IN_ONE_MAP: usize = 40;
/// Of taller maps, all but the first start folded.
const MAX_ROWS_OPEN: usize = 12;
const KIB: f64 = 1024.0;

pub fn sections(outline: &Outline) -> [Section; 4] {
    [
        heat_map(outline),
        cold(outline),
        costs(outline),
        support(outline),
    ]
}

fn heat_cell(row: &ByBenchmark) -> GridCell {
    let flags = row
        .flags
        .as_ref()
        .map(|flags| format!("\n{flags}"))
        .unwrap_or_default();
    let time = row.ns_per_op.map(words::time);
    match (row.figure.slowdown, time) {
        (Some(ratio), Some(time)) => GridCell::from(words::significant(ratio, 2))
            .toned(Tone::Ratio(ratio))
            .tip(format!("{}, {time}{flags}", words::slowdown(row.figure))),
        (_, Some(time)) => GridCell::from("?")
            .toned(Tone::Absent)
            .tip(format!("{time}, but the reference has no time{flags}")),
        (_, None) => GridCell::from("✕")
            .toned(Tone::Absent)
            .tip(words::no_figure(row.status) + &flags),
    }
}

/// A grid with a row for each benchmark, and a column for each version of these lines.
fn heat_grid(outline: &Outline, trends: &[&TrendLine]) -> Body {
    let series = &outline.stored.series;
    let mut columns = vec![GridColumn::new("Benchmark")];
    let mut versions = Vec::new();
    for trend in trends {
        for point in &trend.points {
            columns.push(GridColumn {
                engine: trend.engine.clone(),
                title: trend.name(&point.place).into(),
            });
            versions.push(outline.benchmarks_at(&point.place));
        }
    }
    let row = |name: &String| {
        let title = match series.aside.get(name) {
            Some(reason) => GridCell::from(name)
                .toned(Tone::Absent)
                .tip(format!("Kept out of the mean: {reason}")),
            None => GridCell::from(name),
        };
        let cells = versions.iter().map(|rows| {
            let row = rows.get(name.as_str()).copied();
            row.map(heat_cell).unwrap_or_default()
        });
        GridRow::new("", once(title).chain(cells))
    };
    grid(Layout::Heat, columns, series.benchmarks.iter().map(row))
}

fn heat_map(outline: &Outline) -> Section {
    let series = &outline.stored.series;
    let trends = Vec::from_iter(outline.leading());
    let is_tall = series.benchmarks.len() > MAX_ROWS_OPEN;
    let own_panel = |(index, trend): (usize, &&TrendLine)| {
        Panel::new(&trend.label, heat_grid(outline, &[trend]))
            .about(&trend.engine)
            .folded_if(index > 0 && is_tall)
    };
    let version_count: usize = trends.iter().map(|trend| trend.points.len()).sum();
    let panels = if version_count <= MAX_IN_ONE_MAP {
        vec![Panel::untitled(heat_grid(outline, &trends))]
    } else {
        trends.iter().enumerate().map(own_panel).collect()
    };
    let mut lead = format!(
        "Time over that of {}; ✕ marks a failure.",
        outline.reference
    );
    if !series.aside.is_empty() {
        lead += " Benchmarks in italics enter no mean.";
    }
    Section::new("Each benchmark", lead, panels)
}

fn cold_figure(point: &ByVersion) -> Slowdown {
    Slowdown {
        slowdown: point.cold_slowdown,
        low: point.cold_low,
        high: point.cold_high,
    }
}

/// A panel on each runtime's newest version, and a folded one on all of them if that is more.
fn newest_and_all(
    outline: &Outline,
    body: impl Fn(&[(&TrendLine, &ByVersion)]) -> Body,
) -> Vec<Panel> {
    let newest: Vec<_> = outline
        .leading()
        .filter_map(|trend| Some((trend, trend.latest()?)))
        .collect();
    let all: Vec<_> = outline
        .leading()
        .flat_map(|trend| trend.measured().map(move |point| (trend, point)))
        .collect();
    let older = (all.len() > newest.len()).then(|| Panel::new("Every version", body(&all)).extra());
    once(Panel::untitled(body(&newest))).chain(older).collect()
}

fn cold_row(trend: &TrendLine, point: &ByVersion) -> Option<DotRow> {
    let name = trend.name(&point.place);
    let cold = words::slowdown(cold_figure(point));
    let steady = words::slowdown(point.figure);
    let coverage = words::coverage(point.coverage);
    Some(DotRow {
        group: String::new(),
        engine: trend.engine.clone(),
        tip: format!("{name}\nSteady {steady}\nCold {cold}\nOn {coverage} benchmarks"),
        label: GridCell::from(name).with(coverage),
        mark: Mark::of(point.figure)?,
        second: Some(Mark::of(cold_figure(point))?),
        figure: GridCell::from(steady).with(format!("cold {cold}")),
    })
}

fn cold(outline: &Outline) -> Section {
    let panels = newest_and_all(outline, |points| {
        let rows = points
            .iter()
            .filter_map(|(trend, point)| cold_row(trend, point));
        Body::Dots(Dots {
            caption: "Filled marks are steady, hollow ones cold.".to_owned(),
            rows: rows.collect(),
        })
    });
    let lead = format!(
        "The first call in a process over the first call of {}, beside the same ratio once both \
         are warm.",
        outline.reference
    );
    Section::new("Cold against steady", lead, panels)
}

fn compile_time(point: &ByVersion) -> Option<(Mark, String)> {
    let ns = point.compile_ns?;
    Some((Mark::new(Some(ns), None, None)?, words::time(ns)))
}

fn peak_memory(point: &ByVersion) -> Option<(Mark, String)> {
    let kib = point.max_rss_kib?;
    Some((
        Mark::new(Some(kib / KIB), None, None)?,
        words::size(kib * KIB),
    ))
}

fn cost_row(trend: &TrendLine, point: &ByVersion) -> GridRow {
    let cells = [
        GridCell::from(trend.name(&point.place)),
        GridCell::optional(point.compile_ns.map(words::time)),
        GridCell::optional(point.size_bytes.map(words::size)),
        GridCell::optional(point.max_rss_kib.map(|kib| words::size(kib * KIB))),
        GridCell::from(words::coverage(point.coverage)),
    ];
    GridRow::new(&trend.engine, cells)
}

fn costs(outline: &Outline) -> Section {
    let trends = Vec::from_iter(outline.leading());
    let compile = charts::curves(
        &trends,
        AxisUnit::Nanoseconds,
        "Time to compile a module",
        compile_time,
    );
    let memory = charts::curves(
        &trends,
        AxisUnit::Mebibytes,
        "Peak resident memory",
        peak_memory,
    );
    let mut panels = Vec::from_iter(charts::over_time("Compile time", compile));
    panels.extend(charts::over_time("Peak memory", memory));
    panels.extend(newest_and_all(outline, |points| {
        fields(
            "Version, Compile time, Compiled size, Peak memory, Benchmarks",
            points.iter().map(|(trend, point)| cost_row(trend, point)),
        )
    }));
    let lead = "Medians over the benchmarks. A runtime that compiles as it runs has no compile \
                time of its own. Memory is that of the whole process, with any launcher.";
    Section::new("Compile time and memory", lead, panels)
}

/// The cell for the probes of one feature on one engine, which come oldest first.
fn support_cell(probes: &[&FeatureSupport]) -> GridCell {
    let Some(newest) = probes.last() else {
        return GridCell::default();
    };
    let spans: Vec<&[&FeatureSupport]> =
        probes.chunk_by(|a, b| a.supported == b.supported).collect();
    let history = spans.iter().map(|span| {
        let versions = Vec::from_iter(span.iter().map(|probe| &probe.version));
        format!(
            "{} in {}",
            if span[0].supported { "Yes" } else { "No" },
            words::versions(&versions)
        )
    });
    let refusal = probes
        .iter()
        .rev()
        .find_map(|probe| probe.message.as_deref())
        .map(words::brief);
    let since = spans[spans.len() - 1][0];
    let (word, tone) = if newest.supported {
        ("✓ yes", Tone::Good)
    } else {
        ("✕ no", Tone::Absent)
    };
    let cell = match spans.len() {
        1 => GridCell::from(word),
        _ => GridCell::from(format!("{word}, from {}", since.version)).with(
            since
                .released
                .map(|date| date.to_string())
                .unwrap_or_default(),
        ),
    };
    cell.toned(tone)
        .tip(Vec::from_iter(history.chain(refusal)).join("\n"))
}

fn support(outline: &Outline) -> Section {
    let mut by_engine: BTreeMap<String, Vec<&FeatureSupport>> = BTreeMap::new();
    for probe in &outline.stored.support {
        by_engine
            .entry(words::engine(&probe.runtime, &probe.mode))
            .or_default()
            .push(probe);
    }
    by_engine.retain(|engine, _| outline.trends.iter().any(|trend| trend.engine == *engine));
    by_engine
        .values_mut()
        .for_each(|probes| probes.sort_by_cached_key(|probe| Version::new(&probe.version)));
    let column = |(engine, probes): (&String, &Vec<&FeatureSupport>)| {
        let first = &probes[0].version;
        let last = &probes[probes.len() - 1].version;
        let span = if first == last {
            first.clone()
        } else {
            format!("{first} to {last}")
        };
        GridColumn {
            engine: engine.clone(),
            title: GridCell::from(engine).with(span),
        }
    };
    let row = |feature: &Feature| {
        let cell = |probes: &Vec<&FeatureSupport>| {
            let mut probes = probes.clone();
            probes.retain(|probe| probe.feature == feature.name());
            support_cell(&probes)
        };
        let cells: Vec<GridCell> = by_engine.values().map(cell).collect();
        cells
            .iter()
            .any(|cell| !cell.text.is_empty())
            .then(|| GridRow::new("", once(feature.name().into()).chain(cells)))
    };
    let table = grid(
        Layout::Across,
        once(GridColumn::new("Feature")).chain(by_engine.iter().map(column)),
        Feature::ALL.iter().filter_map(row),
    );
    let lead = "Whether a small module that needs the feature ran, and from which of the \
                probed versions on.";
    Section::new("Feature support", lead, [Panel::untitled(table)])
}
