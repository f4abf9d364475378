//! Sections along the trend lines: by year, by version, and the steps.

use std::iter::once;

use super::{
    charts,
    model::{Body, Cell, Column, Layout, Panel, Row, Section, Tone, fields, grid},
    outline::{Outline, Period, STAND_IN, TrendLine, marked},
};
use crate::{
    analysis::figures::{ByVersion, Step, Trend, YearOverYear},
    report::words,
};

/// A longer list of versions starts folded on the page.
const MAX_ROWS_OPEN: usize = 24;

pub fn sections(outline: &Outline) -> [Section; 5] {
    [
        trend(outline),
        versions(outline),
        year_on_year(outline),
        by_version(outline),
        steps(outline),
    ]
}

pub fn stand_in_key() -> Panel {
    Panel::new(
        "",
        Body::Text(format!(
            "{STAND_IN} A stand-in for a release that could not be obtained."
        )),
    )
}

/// A line's changes from a year earlier, each with the title of its column.
pub fn changes<'a>(outline: &'a Outline, track: &TrendLine) -> Vec<(&'a str, &'a YearOverYear)> {
    let change = |period: &'a Period| {
        let date = track.during(period)?.when.as_of?;
        let row = outline
            .figures
            .year_over_year
            .iter()
            .find(|row| row.as_of == date && row.line == *track.line)?;
        row.change.ratio.map(|_| (period.title.as_str(), row))
    };
    outline.periods.iter().filter_map(change).collect()
}

fn period_columns(outline: &Outline) -> impl Iterator<Item = Column> {
    once(Column::new("Runtime")).chain(
        outline
            .periods
            .iter()
            .map(|period| Column::new(&period.title)),
    )
}

fn across(outline: &Outline, track: &TrendLine, cell: impl Fn(&Trend) -> Cell) -> Vec<Cell> {
    outline
        .periods
        .iter()
        .map(|period| track.during(period).map(&cell).unwrap_or_default())
        .collect()
}

fn tip(row: &Trend) -> String {
    charts::describe(
        &row.point,
        Some(&row.when),
        &words::slowdown(row.point.figure),
    )
}

fn trend(outline: &Outline) -> Section {
    let figure = |row: &Trend| {
        let cell = Cell::outcome(row.point.figure, row.point.status);
        Cell {
            text: marked(&cell.text, &row.when),
            ..cell
        }
        .tip(tip(row))
    };
    let row = |track: &TrendLine| {
        let coverage = words::coverages(
            outline
                .periods
                .iter()
                .filter_map(|period| Some(track.during(period)?.point.coverage)),
        );
        Row::new(
            &track.engine,
            once(Cell::from(&track.label))
                .chain(across(outline, track, figure))
                .chain([coverage.into()]),
        )
    };
    let rows = outline
        .yearly()
        .filter(|track| {
            track
                .dates
                .iter()
                .any(|row| row.point.figure.slowdown.is_some())
        })
        .map(row);
    let table = grid(
        Layout::Across,
        period_columns(outline).chain([Column::new("Benchmarks")]),
        rows,
    );

    let mut panels = Vec::from_iter(charts::over_time(
        "",
        charts::slowdown(outline, &Vec::from_iter(outline.leading())),
    ));
    panels.push(Panel::new("", table));
    for set in outline.sets.iter().filter(|set| **set != outline.usual_set) {
        let differs = |track: &&TrendLine| {
            track.line.feature_set == *set && track.measured().any(|point| point.same_as.is_none())
        };
        let chart = charts::slowdown(
            outline,
            &Vec::from_iter(outline.tracks.iter().filter(differs)),
        );
        panels.extend(
            charts::over_time(&format!("Built for {set}"), chart).map(|panel| panel.extra_if(true)),
        );
    }
    let thinned = if outline.is_thinned() {
        " A year's column shows its last date."
    } else {
        ""
    };
    let title = if outline.periods.is_empty() {
        "Slowdown over time"
    } else {
        "Slowdown by year"
    };
    Section::new(
        title,
        format!(
            "The {} build against {}.{thinned}",
            outline.usual_set, outline.reference
        ),
        panels,
    )
}

fn versions(outline: &Outline) -> Section {
    let version = |row: &Trend| {
        let wanted = row
            .when
            .wanted_version
            .as_ref()
            .filter(|_| row.when.stand_in)
            .map(|wanted| format!("for {wanted}"));
        let cell = Cell::from(marked(&row.point.place.version, &row.when))
            .with(wanted.unwrap_or_default());
        let tone = if row.point.figure.slowdown.is_some() {
            Tone::Plain
        } else {
            Tone::Absent
        };
        cell.toned(tone).tip(tip(row))
    };
    let row = |track: &TrendLine| {
        Row::new(
            &track.engine,
            once(Cell::from(&track.engine)).chain(across(outline, track, version)),
        )
    };
    let table = grid(
        Layout::Across,
        period_columns(outline),
        outline
            .leading()
            .filter(|track| !track.dates.is_empty())
            .map(row),
    );
    let dates = Vec::from_iter(
        outline
            .periods
            .iter()
            .filter_map(|period| period.dates.last()),
    );
    let when = match dates[..] {
        [date] => date.to_string(),
        [first, ..]
            if dates
                .iter()
                .all(|date| (date.month(), date.day()) == (first.month(), first.day())) =>
        {
            format!("{} of each year", first.strftime("%-d %B"))
        }
        _ => words::and(&Vec::from_iter(dates.iter().map(ToString::to_string))),
    };
    let key = outline
        .figures
        .trend
        .iter()
        .any(|row| row.when.stand_in)
        .then(stand_in_key);
    Section::new(
        "Versions",
        format!("The latest stable release as of {when}."),
        once(Panel::new("", table)).chain(key),
    )
}

fn year_on_year(outline: &Outline) -> Section {
    let mut rows = Vec::new();
    for track in outline.yearly() {
        let version = |version: &str, date| {
            let turn = track
                .dates
                .iter()
                .find(|turn| turn.when.as_of == Some(date));
            turn.map_or_else(|| version.to_owned(), |turn| marked(version, &turn.when))
        };
        for (period, row) in changes(outline, track) {
            let cells = [
                Cell::from(&track.label),
                period.into(),
                Cell::change(row.change),
                Cell::verdict(row.change),
                format!(
                    "{} → {}",
                    version(&row.from_version, row.from_as_of),
                    version(&row.to_version, row.as_of)
                )
                .into(),
                words::coverage(row.coverage).into(),
                row.note
                    .as_deref()
                    .unwrap_or_default()
                    .trim_start_matches("no verdict, as ")
                    .into(),
            ];
            rows.push(Row::new(&track.engine, cells));
        }
    }
    let lead =
        "The change in time from a year earlier, on the benchmarks that both versions completed.";
    Section::new(
        "Year on year",
        lead,
        [Panel::new(
            "",
            fields(
                "Runtime, Year, Change, Verdict, Versions, Benchmarks, Note",
                rows,
            ),
        )],
    )
}

fn by_version(outline: &Outline) -> Section {
    let table = |tracks: &[&TrendLine]| {
        let row = |track: &TrendLine, point: &ByVersion| {
            let cells = [
                Cell::from(&track.label),
                track.version(&point.place).into(),
                point
                    .released
                    .map(|date| date.to_string())
                    .unwrap_or_default()
                    .into(),
                Cell::outcome(point.figure, point.status).tip(
                    point
                        .message
                        .as_deref()
                        .map(words::brief)
                        .unwrap_or_default(),
                ),
                words::coverages([point.coverage]).into(),
                Cell::from(&point.place.source),
            ];
            Row::new(&track.engine, cells)
        };
        fields(
            "Runtime, Version, Released, Slowdown, Benchmarks, Source",
            tracks
                .iter()
                .flat_map(|track| track.points.iter().map(|point| row(track, point))),
        )
    };
    // The yearly tables already hold a line whose every version has a column there.
    let tracks: Vec<&TrendLine> = outline
        .yearly()
        .filter(|track| outline.is_thinned() || track.undated().next().is_some())
        .collect();
    let panels = if tracks.iter().map(|track| track.points.len()).sum::<usize>() <= MAX_ROWS_OPEN {
        vec![Panel::new("", table(&tracks))]
    } else {
        let title = |track: &TrendLine| {
            format!(
                "{}, {}",
                track.label,
                words::count(track.points.len(), "version")
            )
        };
        tracks
            .iter()
            .map(|track| {
                Panel::new(title(track), table(&[track]))
                    .about(&track.engine)
                    .folded_if(true)
            })
            .collect()
    };
    Section::new(
        "Slowdown by version",
        format!(
            "The {} build against {}.",
            outline.usual_set, outline.reference
        ),
        panels,
    )
}

fn steps(outline: &Outline) -> Section {
    let row = |track: &TrendLine, step: &Step| {
        let ends = track
            .measured()
            .filter(|point| [&step.from_version, &step.to_version].contains(&&point.place.version));
        let cells = [
            Cell::from(&track.label),
            format!("{} → {}", step.from_version, step.to_version).into(),
            step.released
                .map(|date| date.to_string())
                .unwrap_or_default()
                .into(),
            Cell::change(step.change),
            Cell::verdict(step.change),
            words::coverages(ends.map(|point| point.coverage)).into(),
        ];
        Row::new(&track.engine, cells)
    };
    let tracks = outline
        .tracks
        .iter()
        .filter(|track| track.leading || track.measured().any(|point| point.same_as.is_none()));
    let rows = tracks.flat_map(|track| track.steps.iter().map(move |step| row(track, step)));
    let lead = "Where time moved to a new level. If other releases lie between the two, wasmdig bisect can tell which one did it.";
    Section::new(
        "Steps",
        lead,
        [Panel::new(
            "",
            fields(
                "Runtime, Versions, Released, Change, Verdict, Benchmarks",
                rows,
            ),
        )],
    )
}
