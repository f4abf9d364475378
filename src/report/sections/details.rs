//! Sections that only the page has room for: the heat map, cold starts, costs and feature support.

use std::{collections::BTreeMap, iter::once};

use super::{
    charts,
    model::{
        Body, Cell, Column, DotRow, Dots, Layout, Mark, Panel, Row, Section, Tone, Unit, fields,
        grid,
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

fn heat_cell(row: &ByBenchmark) -> Cell {
    let flags = row
        .flags
        .as_ref()
        .map(|flags| format!("\n{flags}"))
        .unwrap_or_default();
    let time = row.ns_per_op.map(words::time);
    match (row.figure.slowdown, time) {
        (Some(ratio), Some(time)) => Cell::from(words::significant(ratio, 2))
            .toned(Tone::Ratio(ratio))
            .tip(format!("{}, {time}{flags}", words::slowdown(row.figure))),
        (_, Some(time)) => Cell::from("?")
            .toned(Tone::Absent)
            .tip(format!("{time}, but the reference has no time{flags}")),
        (_, None) => Cell::from("✕")
            .toned(Tone::Absent)
            .tip(words::no_figure(row.status) + &flags),
    }
}

fn heat_map(outline: &Outline) -> Section {
    let series = &outline.subject.series;
    let map = |tracks: &[&TrendLine]| {
        let (mut columns, mut versions) = (vec![Column::new("Benchmark")], Vec::new());
        for (track, point) in tracks
            .iter()
            .flat_map(|track| track.points.iter().map(move |point| (track, point)))
        {
            columns.push(Column {
                engine: track.engine.clone(),
                title: track.name(&point.place).into(),
            });
            versions.push(outline.benchmarks_at(&point.place));
        }
        let row = |name: &String| {
            let aside = series.aside.get(name).map(|reason| {
                Cell::from(name)
                    .toned(Tone::Absent)
                    .tip(format!("Kept out of the mean: {reason}"))
            });
            let cells = versions.iter().map(|rows| {
                rows.get(name.as_str())
                    .map(|row| heat_cell(row))
                    .unwrap_or_default()
            });
            Row::new("", once(aside.unwrap_or_else(|| name.into())).chain(cells))
        };
        grid(Layout::Heat, columns, series.benchmarks.iter().map(row))
    };
    let (tracks, is_tall) = (
        Vec::from_iter(outline.leading()),
        series.benchmarks.len() > MAX_ROWS_OPEN,
    );
    let panels = if tracks.iter().map(|track| track.points.len()).sum::<usize>() <= MAX_IN_ONE_MAP {
        vec![Panel::new("", map(&tracks))]
    } else {
        let panel = |(index, track): (usize, &&TrendLine)| {
            Panel::new(&track.label, map(&[track]))
                .about(&track.engine)
                .folded_if(index > 0 && is_tall)
        };
        tracks.iter().enumerate().map(panel).collect()
    };
    let aside = if series.aside.is_empty() {
        ""
    } else {
        " Benchmarks in italics enter no mean."
    };
    Section::new(
        "Each benchmark",
        format!(
            "Time over that of {}; ✕ marks a failure.{aside}",
            outline.reference
        ),
        panels,
    )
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
        .filter_map(|track| Some((track, track.latest()?)))
        .collect();
    let all: Vec<_> = outline
        .leading()
        .flat_map(|track| track.measured().map(move |point| (track, point)))
        .collect();
    let older =
        (all.len() > newest.len()).then(|| Panel::new("Every version", body(&all)).extra_if(true));
    once(Panel::new("", body(&newest))).chain(older).collect()
}

fn cold(outline: &Outline) -> Section {
    let row = |(track, point): &(&TrendLine, &ByVersion)| {
        let (name, cold, steady) = (
            track.name(&point.place),
            words::slowdown(cold_figure(point)),
            words::slowdown(point.figure),
        );
        Some(DotRow {
            group: String::new(),
            engine: track.engine.clone(),
            tip: format!(
                "{name}\nSteady {steady}\nCold {cold}\nOn {} benchmarks",
                words::coverage(point.coverage)
            ),
            label: Cell::from(name).with(words::coverage(point.coverage)),
            mark: Mark::of(point.figure)?,
            second: Some(Mark::of(cold_figure(point))?),
            figure: Cell::from(steady).with(format!("cold {cold}")),
        })
    };
    let caption = "Filled marks are steady, hollow ones cold.";
    let panels = newest_and_all(outline, |points| {
        Body::Dots(Dots {
            caption: caption.to_owned(),
            rows: points.iter().filter_map(row).collect(),
        })
    });
    let lead = format!(
        "The first call in a process over the first call of {}, beside the same ratio once both are warm.",
        outline.reference
    );
    Section::new("Cold against steady", lead, panels)
}

fn costs(outline: &Outline) -> Section {
    let tracks: Vec<&TrendLine> = outline.leading().collect();
    let compile = charts::curves(
        &tracks,
        Unit::Nanoseconds,
        "Time to compile a module",
        |point| {
            Some((
                Mark::new(point.compile_ns, None, None)?,
                words::time(point.compile_ns?),
            ))
        },
    );
    let memory = charts::curves(&tracks, Unit::Mebibytes, "Peak resident memory", |point| {
        Some((
            Mark::new(point.max_rss_kib.map(|kib| kib / KIB), None, None)?,
            words::size(point.max_rss_kib? * KIB),
        ))
    });
    let row = |(track, point): &(&TrendLine, &ByVersion)| {
        let costs = [
            point.compile_ns.map(words::time),
            point.size_bytes.map(words::size),
            point.max_rss_kib.map(|kib| words::size(kib * KIB)),
        ];
        let cells = once(track.name(&point.place))
            .chain(costs.map(Option::unwrap_or_default))
            .chain([words::coverage(point.coverage)]);
        Row::new(&track.engine, cells.map(Cell::from))
    };
    let mut panels = Vec::from_iter(
        [("Compile time", compile), ("Peak memory", memory)]
            .into_iter()
            .filter_map(|(title, chart)| charts::over_time(title, chart)),
    );
    panels.extend(newest_and_all(outline, |points| {
        fields(
            "Version, Compile time, Compiled size, Peak memory, Benchmarks",
            points.iter().map(row),
        )
    }));
    let lead = "Medians over the benchmarks. A runtime that compiles as it runs has no compile time of its own. Memory is that \
                of the whole process, with any launcher.";
    Section::new("Compile time and memory", lead, panels)
}

/// `probes` are of one feature on one engine, oldest first.
fn support_cell(probes: &[&FeatureSupport]) -> Cell {
    let Some(newest) = probes.last() else {
        return Cell::default();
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
        1 => Cell::from(word),
        _ => Cell::from(format!("{word}, from {}", since.version)).with(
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
    for probe in &outline.subject.support {
        by_engine
            .entry(words::engine(&probe.runtime, &probe.mode))
            .or_default()
            .push(probe);
    }
    by_engine.retain(|engine, _| outline.tracks.iter().any(|track| track.engine == *engine));
    by_engine
        .values_mut()
        .for_each(|probes| probes.sort_by_cached_key(|probe| Version::new(&probe.version)));
    let column = |(engine, probes): (&String, &Vec<&FeatureSupport>)| {
        let (first, last) = (&probes[0].version, &probes[probes.len() - 1].version);
        let span = if first == last {
            first.clone()
        } else {
            format!("{first} to {last}")
        };
        Column {
            engine: engine.clone(),
            title: Cell::from(engine).with(span),
        }
    };
    let row = |feature: &Feature| {
        let cell = |probes: &Vec<&FeatureSupport>| {
            support_cell(&Vec::from_iter(
                probes
                    .iter()
                    .copied()
                    .filter(|probe| probe.feature == feature.name()),
            ))
        };
        let cells: Vec<Cell> = by_engine.values().map(cell).collect();
        cells
            .iter()
            .any(|cell| !cell.text.is_empty())
            .then(|| Row::new("", once(feature.name().into()).chain(cells)))
    };
    let table = grid(
        Layout::Across,
        once(Column::new("Feature")).chain(by_engine.iter().map(column)),
        Feature::ALL.iter().filter_map(row),
    );
    let lead = "Whether a small module that needs the feature ran, and from which of the probed versions on.";
    Section::new("Feature support", lead, [Panel::new("", table)])
}
