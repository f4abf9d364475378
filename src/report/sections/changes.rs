//! Tables of the changes along the lines: from end to end, at each step, and year on year.

use std::{collections::BTreeMap, iter::once};

use super::outline::{Medium, Outline};
use crate::{
    analysis::{ChangeKind, Line, LineChange, Ratio, VersionKey},
    model::date::Date,
    report::{
        document::{Cell, Column, Grid, Row, Section},
        words,
    },
};

/// Text has room for the intervals of this many runtimes' years.
const MAX_WITH_INTERVALS: usize = 2;
/// The years of this many runtimes are about as wide as the table of versions, and stay together.
const MAX_TOGETHER: usize = 5;

fn versions(change: &LineChange) -> String {
    format!("{} → {}", change.from.version, change.to.version)
}

/// Each line's whole change, and the steps that its opening sentence names or that set a new level.
pub fn spans_and_steps(outline: &Outline) -> Section {
    let row = |one: &LineChange| {
        let dates = one.dates[0].zip(one.dates[1]);
        let is_span = one.kind == ChangeKind::Span;
        // A pace would lend weight to a change that has none.
        let has_pace = is_span && one.change.is_clear();
        let engine = words::line(&one.to.line);
        let cells = [
            Cell::from(&engine).with(versions(one)),
            Cell::change(&one.change),
            if is_span { "all of it" } else { "a step" }.into(),
            Cell::optional(dates.map(|(from, to)| format!("{from} to {to}"))),
            Cell::percent(if has_pace {
                one.yearly()
            } else {
                Ratio::default()
            }),
        ];
        Row::new(&engine, cells)
    };
    let mut rows = Vec::new();
    for versions in outline.lines() {
        let line = versions[0].line;
        let mut steps = line.large_steps();
        steps.extend(line.changes(ChangeKind::Step));
        let step_to = |key: &VersionKey| steps.iter().copied().find(|step| step.to == *key);
        let newest_first = versions.iter().rev().filter_map(|one| step_to(&one.key));
        rows.extend(line.changes(ChangeKind::Span).chain(newest_first).map(row));
    }
    let titles = ["Runtime", "Change", "Over", "Dates", "A year at that pace"];
    let lead = "From each runtime's first version to its last, and at its large or lasting steps. \
                `wasmdig bisect` finds the very release behind a change.";
    Section::new("Change over time", lead, Grid::fields(titles, rows))
}

/// For each calendar year, the line's last change over a year that ends in it. So runtimes that
/// began in different months still share their rows.
fn years_of(line: &Line) -> Vec<&LineChange> {
    let years = line.changes(ChangeKind::Year);
    let by_year: BTreeMap<_, _> = years
        .map(|one| (one.dates[1].map(Date::year), one))
        .collect();
    by_year.into_values().collect()
}

/// Whether another table has the change already: that of versions in text, or of spans on the page.
fn is_shown_elsewhere(year: &LineChange, line: &Line, medium: Medium) -> bool {
    match medium {
        Medium::Text => {
            let mut listed = line.changes(ChangeKind::Version);
            year.from == year.to || listed.any(|one| (&one.from, &one.to) == (&year.from, &year.to))
        }
        Medium::Page => line
            .changes(ChangeKind::Span)
            .any(|span| (span.dates, span.change.coverage) == (year.dates, year.change.coverage)),
    }
}

/// A row for each year, newest first, and a column for each runtime, unless all of it is elsewhere.
pub fn years(outline: &Outline, medium: Medium) -> Section {
    let lines = outline.lines().map(|versions| versions[0].line);
    let mut lines: Vec<_> = lines.map(|line| (line, years_of(line))).collect();
    lines.retain(|(_, years)| !years.is_empty());
    if (lines.iter()).all(|(line, all)| all.iter().all(|one| is_shown_elsewhere(one, line, medium)))
    {
        return Section::default();
    }
    let has_intervals = medium == Medium::Page || lines.len() <= MAX_WITH_INTERVALS;
    let mut by_end: BTreeMap<_, Vec<Cell>> = BTreeMap::new();
    for (column, (_, years)) in lines.iter().enumerate() {
        for year in years {
            let mut cell = Cell::change(&year.change);
            cell.tip = versions(year);
            if !has_intervals {
                cell.detail.clear();
            }
            let blank = || vec![Cell::default(); lines.len()];
            by_end.entry(year.dates[1]).or_insert_with(blank)[column] = cell;
        }
    }
    let rows = by_end.into_iter().rev();
    let rows = rows.map(|(end, cells)| Row::new("", once(Cell::optional(end)).chain(cells)));
    let engines = lines.iter().map(|(line, _)| words::line(&line.id));
    let columns = engines.map(|engine| Column::new(&engine, &engine));
    let table = Grid::across(once(Column::new("", "Year to")).chain(columns), rows);
    let across = medium == Medium::Page || lines.len() > MAX_TOGETHER;
    let table = table.map(|grid| Grid { across, ..grid });
    let lead = if has_intervals {
        ""
    } else {
        "The view `changes` has the versions and the intervals."
    };
    Section::new("Year on year", lead, table)
}
