//! Sections on single benchmarks: time per operation, advice, metrics and scaling.

use std::{collections::BTreeSet, iter::once};

use super::{
    model::{
        Body, Cell, Column, DotRow, Dots, Layout, Mark, Panel, Row, Section, Tone, fields, grid,
    },
    outline::{Outline, TrendLine, by_place, marked},
};
use crate::{
    analysis::figures::{Advice, ConfigurationKey, Metric, Slowdown},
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
/// Of a line's undated versions, only the newest this many get a column.
const MAX_UNDATED: usize = 8;

/// A version that gets a column or a row.
#[derive(Clone)]
struct Pick<'a> {
    engine: &'a str,
    title: Cell,
    place: &'a ConfigurationKey,
}

impl Pick<'_> {
    fn column(&self) -> Column {
        Column {
            engine: self.engine.to_owned(),
            title: self.title.clone(),
        }
    }
}

/// A ratio that follows another figure in one cell.
fn beside(figure: Slowdown) -> String {
    figure
        .slowdown
        .map(|_| format!("= {}", words::slowdown(figure)))
        .unwrap_or_default()
}

fn native<'a>(outline: &'a Outline) -> Option<Pick<'a>> {
    outline.native().map(|place| Pick {
        engine: "",
        title: NATIVE.into(),
        place,
    })
}

fn named<'a>(track: &'a TrendLine, place: &'a ConfigurationKey) -> Pick<'a> {
    Pick {
        engine: &track.engine,
        title: Cell::from(&track.label).with(track.version(place)),
        place,
    }
}

/// Native, and each runtime's newest version that has times.
fn newest<'a>(outline: &'a Outline) -> Vec<Pick<'a>> {
    let newest = |track: &'a TrendLine| {
        Some(named(
            track,
            history(outline, track)
                .into_iter()
                .map(|pick| pick.place)
                .next_back()?,
        ))
    };
    native(outline)
        .into_iter()
        .chain(outline.leading().filter_map(newest))
        .collect()
}

/// A line's versions that have times, by year and with its undated ones, oldest first.
fn history<'a>(outline: &'a Outline, track: &'a TrendLine) -> Vec<Pick<'a>> {
    let dated = outline.periods.iter().filter_map(|period| {
        let row = track.during(period)?;
        Some((
            &row.point,
            Cell::from(&period.title)
                .with(format!("({})", marked(&row.point.place.version, &row.when))),
        ))
    });
    let undated: Vec<_> = track.undated().collect();
    let undated = undated[undated.len().saturating_sub(MAX_UNDATED)..]
        .iter()
        .map(|point| (*point, track.version(&point.place).into()));
    let mut all: Vec<_> = dated.chain(undated).collect();
    all.retain(|(point, _)| {
        outline
            .benchmarks_at(&point.place)
            .values()
            .any(|row| row.ns_per_op.is_some())
    });
    all.sort_by_key(|(point, _)| point.position);
    all.into_iter()
        .map(|(point, title)| Pick {
            engine: &track.engine,
            title,
            place: &point.place,
        })
        .collect()
}

/// Native, and every version of `history` once.
fn every<'a>(outline: &'a Outline) -> Vec<Pick<'a>> {
    let versions = outline.leading().flat_map(|track| {
        history(outline, track)
            .into_iter()
            .map(|pick| named(track, pick.place))
    });
    let mut picks: Vec<Pick> = native(outline).into_iter().chain(versions).collect();
    picks.dedup_by_key(|pick| pick.place);
    picks
}

pub fn sections(outline: &Outline) -> Vec<Section> {
    let series = &outline.subject.series;
    let by_operation = !series.pairs.is_empty()
        || !outline.figures.metrics.is_empty()
        || series.benchmarks.len() <= FEW_BENCHMARKS;
    by_operation
        .then(|| times(outline))
        .into_iter()
        .chain([advice(outline), metrics(outline), scaling(outline)])
        .collect()
}

fn times(outline: &Outline) -> Section {
    let (series, metrics) = (
        &outline.subject.series,
        by_place(&outline.figures.metrics, |row| &row.place),
    );
    let is_paired = |name: &&String| {
        series
            .pairs
            .iter()
            .any(|pair| [&pair.before, &pair.after].contains(name))
    };
    let table = |picks: &[Pick]| {
        let columns: Vec<_> = picks
            .iter()
            .map(|pick| (pick.place, outline.benchmarks_at(pick.place)))
            .collect();
        let row = |name: &String| {
            let cells = columns.iter().map(|(place, rows)| {
                let Some(row) = rows.get(name.as_str()) else {
                    return Cell::default();
                };
                let Some(ns) = row.ns_per_op else {
                    return Cell::from(words::no_figure(row.status)).toned(Tone::Absent);
                };
                let calls =
                    metrics.get(place).into_iter().flatten().find(|one| {
                        one.metric == CALLS && one.benchmark == *name && one.value > 1.0
                    });
                let calls = calls
                    .map(|calls| format!(" in {} calls", words::amount(calls.value)))
                    .unwrap_or_default();
                let ratio = if place.line.runtime == NATIVE {
                    String::new()
                } else {
                    beside(row.figure)
                };
                Cell::from(words::time(ns) + &calls)
                    .with(ratio)
                    .tip(row.flags.clone().unwrap_or_default())
            });
            Row::new("", once(Cell::from(name)).chain(cells))
        };
        let rows = series
            .benchmarks
            .iter()
            .filter(|name| !is_paired(name))
            .map(row);
        grid(
            Layout::Across,
            once(Column::new("Benchmark")).chain(picks.iter().map(Pick::column)),
            rows,
        )
    };
    let histories: Vec<_> = outline
        .leading()
        .map(|track| (track, history(outline, track)))
        .filter(|(_, picks)| !picks.is_empty())
        .collect();
    let is_alone = matches!(&histories[..], [(_, picks)] if picks.len() > 1);
    let mut panels = Vec::from_iter((!is_alone).then(|| Panel::new("", table(&newest(outline)))));
    for (track, picks) in histories.into_iter().filter(|(_, picks)| picks.len() > 1) {
        let picks = Vec::from_iter(native(outline).into_iter().chain(picks));
        panels.push(
            Panel::new(format!("{} over time", track.label), table(&picks))
                .about(&track.engine)
                .folded_if(!is_alone),
        );
    }
    let lead = format!(
        "Each time is followed by its ratio to that of {} in the same run.",
        outline.reference
    );
    Section::new("Time per operation", lead, panels)
}

fn advice(outline: &Outline) -> Section {
    let by_place = by_place(&outline.figures.advice, |row| &row.place);
    let found = |picks: &[Pick]| -> Vec<(String, String, &Advice)> {
        let of_pair = |name: &String, pick: &Pick| {
            let row = by_place
                .get(pick.place)?
                .iter()
                .find(|row| row.advice == *name)?;
            Some((pick.engine.to_owned(), pick.title.whole(), *row))
        };
        outline
            .subject
            .series
            .pairs
            .iter()
            .flat_map(|pair| picks.iter().filter_map(|pick| of_pair(&pair.name, pick)))
            .collect()
    };
    let table = |rows: &[(String, String, &Advice)]| {
        let row = |(engine, name, row): &(String, String, &Advice)| {
            let (before, after) = (
                words::time(row.before_ns).into(),
                words::time(row.after_ns).into(),
            );
            Row::new(
                engine,
                [
                    Cell::from(&row.advice),
                    name.into(),
                    before,
                    after,
                    Cell::change(row.change),
                    Cell::verdict(row.change),
                ],
            )
        };
        fields(
            "Advice, Runtime, Without, With, Change, Verdict",
            rows.iter().map(row),
        )
    };
    let dot = |(engine, name, row): &(String, String, &Advice)| {
        let times = format!(
            "{} → {}",
            words::time(row.before_ns),
            words::time(row.after_ns)
        );
        Some(DotRow {
            group: row.advice.clone(),
            engine: engine.clone(),
            label: Cell::from(name).with(&times),
            mark: Mark::new(row.change.ratio, row.change.low, row.change.high)?,
            second: None,
            figure: Cell::change(row.change),
            tip: format!(
                "{name}\n{}: {times}\n{}, {}",
                row.advice,
                words::change(row.change),
                words::verdict(row.change.verdict)
            ),
        })
    };
    let (latest, all) = (found(&newest(outline)), found(&every(outline)));
    let chart = Dots {
        caption: "Time with the advice over time without.".to_owned(),
        rows: latest.iter().filter_map(dot).collect(),
    };
    let panels = [
        Panel::new("", Body::Dots(chart)),
        Panel::new("", table(&latest)).text_only(),
        Panel::new("As a table, with older versions", table(&all)).extra_if(true),
    ];
    Section::new(
        "Gain from advice",
        "The same job without and with each piece of advice, on each runtime's newest version.",
        panels,
    )
}

fn metrics(outline: &Outline) -> Section {
    let by_place = by_place(&outline.figures.metrics, |row| &row.place);
    let known = |name: &str| TITLES.iter().position(|(known, _)| *known == name);
    let names: BTreeSet<&str> = outline
        .figures
        .metrics
        .iter()
        .map(|row| row.metric.as_str())
        .filter(|name| *name != CALLS)
        .collect();
    let mut names = Vec::from_iter(names);
    names.sort_by_key(|name| known(name).unwrap_or(TITLES.len()));
    let value = |row: &&Metric| {
        Cell::from(if row.metric.ends_with("_ns") {
            words::time(row.value)
        } else {
            words::amount(row.value)
        })
    };
    let mut rows = Vec::new();
    for pick in every(outline) {
        let own: Vec<&Metric> = by_place
            .get(pick.place)
            .into_iter()
            .flatten()
            .copied()
            .filter(|row| row.metric != CALLS)
            .collect();
        for of_one in own.chunk_by(|a, b| a.benchmark == b.benchmark) {
            let values = names.iter().map(|name| {
                of_one
                    .iter()
                    .find(|row| row.metric == *name)
                    .map(value)
                    .unwrap_or_default()
            });
            rows.push(Row::new(
                pick.engine,
                [pick.title.whole().into(), Cell::from(&of_one[0].benchmark)]
                    .into_iter()
                    .chain(values),
            ));
        }
    }
    let titles = ["Runtime", "Benchmark"].into_iter().chain(
        names
            .iter()
            .map(|name| known(name).map_or(*name, |index| TITLES[index].1)),
    );
    let title = if names.iter().all(|name| known(name).is_some()) {
        "Requests and latency"
    } else {
        "Metrics"
    };
    let lead =
        "As the programs reported them. Each is the median over the rounds, and has no interval.";
    Section::new(
        title,
        lead,
        [Panel::new(
            "",
            grid(Layout::Fields, titles.map(Column::new), rows),
        )],
    )
}

fn scaling(outline: &Outline) -> Section {
    let (series, by_place) = (
        &outline.subject.series,
        by_place(&outline.figures.scaling, |row| &row.place),
    );
    let table = |picks: &[Pick]| {
        let cell = |pick: &Pick, name: &String| {
            let row = by_place
                .get(pick.place)?
                .iter()
                .find(|row| row.benchmark == *name)?;
            let scaling = beside(Slowdown {
                slowdown: row.scaling,
                low: row.low,
                high: row.high,
            });
            Some(Cell::from(format!("{}/s", words::amount(row.ops_per_s))).with(scaling))
        };
        let row = |name: &String| {
            Row::new(
                "",
                once(Cell::from(name)).chain(
                    picks
                        .iter()
                        .map(|pick| cell(pick, name).unwrap_or_default()),
                ),
            )
        };
        grid(
            Layout::Across,
            once(Column::new("Benchmark")).chain(picks.iter().map(Pick::column)),
            series.benchmarks.iter().map(row),
        )
    };
    let (latest, all) = (newest(outline), every(outline));
    let older = (all.len() > latest.len())
        .then(|| Panel::new("With older versions", table(&all)).extra_if(true));
    let copies = series.copies;
    let lead = format!(
        "Operations a second of {copies} processes at once, and that over one process's. Here higher is better, and {copies}× is ideal."
    );
    Section::new(
        "Scaling",
        lead,
        once(Panel::new("", table(&latest))).chain(older),
    )
}
