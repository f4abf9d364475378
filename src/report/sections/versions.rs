//! Tables along the lines: each version's figure, and the changes between them.

use super::{
    model::{Grid, GridCell, GridRow, Note, Section},
    opening::{BESIDE, beside, figure_title, rank_of},
    outline::{Outline, Shown, TrendLine, caveats_on},
};
use crate::{
    analysis::{
        figures::Change,
        measure_rows::{ChangeKind, ChangeRow},
    },
    report::words,
};

/// Text that has several runtimes lists no more than this many versions of each.
const MAX_IN_BRIEF: usize = 8;
const FROM_BEFORE: &str = "Change from the version before";

fn change_cell(row: &ChangeRow) -> GridCell {
    GridCell::change(row.change).with_caveats(caveats_on(row))
}

fn from_before(line: &TrendLine, shown: &Shown) -> GridCell {
    let row = line.change_to(ChangeKind::Version, shown);
    row.map(change_cell).unwrap_or_default()
}

/// The one table of the text's answer: the versions that have a figure, newest first.
pub fn in_brief(outline: &Outline) -> Section {
    let has_rivals = outline.lines.iter().filter_map(TrendLine::newest).count() > 1;
    let most = if has_rivals && !outline.stored.has_named_versions {
        MAX_IN_BRIEF
    } else {
        usize::MAX
    };
    let row = |name: String, shown: &Shown, change: GridCell| {
        let cells = [
            GridCell::optional(rank_of(outline, shown)),
            name.into(),
            GridCell::optional((!shown.engine.is_empty()).then_some(&shown.version)),
            GridCell::optional(shown.as_of()),
            shown.figure(),
        ];
        GridRow::new(
            &shown.engine,
            cells
                .into_iter()
                .chain(beside(outline, shown))
                .chain([change]),
        )
    };
    let mut rows = Vec::new();
    let mut notes = Vec::new();
    for line in &outline.lines {
        let name = words::line(line.line);
        for shown in line.measured().rev().take(most) {
            rows.push(row(name.clone(), shown, from_before(line, shown)));
        }
        if let older @ 1.. = line.measured().count().saturating_sub(most) {
            let older = words::count(older, "older version");
            notes.push(Note::new(
                "",
                format!("Not listed: {older} of {name}; `-r {name}` lists them."),
            ));
        }
    }
    rows.extend(
        outline
            .native
            .iter()
            .map(|native| row(native.name(), native, GridCell::default())),
    );
    let figure = figure_title(outline);
    let titles = ["Rank", "Runtime", "Version", "As of", &figure]
        .into_iter()
        .chain(BESIDE)
        .chain([FROM_BEFORE]);
    Section {
        notes,
        ..Section::new("", "", Grid::fields(titles, rows))
    }
}

/// The dates that a version stood for, with the versions that it stood in for.
fn dates(shown: &Shown) -> GridCell {
    let mut ends = Vec::from_iter(
        [shown.dates.first(), shown.dates.last()]
            .into_iter()
            .filter_map(|when| when?.as_of),
    );
    ends.dedup();
    let stand_ins = shown.dates.iter().filter(|when| when.stand_in);
    let mut wanted = Vec::from_iter(stand_ins.filter_map(|when| when.wanted_version.as_ref()));
    wanted.dedup();
    let cell = GridCell::from(Vec::from_iter(ends.iter().map(ToString::to_string)).join(" to "));
    if wanted.is_empty() {
        cell
    } else {
        cell.with(format!("in place of {}", words::versions(&wanted)))
    }
}

/// Every version, with or without a figure.
pub fn in_full(outline: &Outline) -> Section {
    let mut rows = Vec::new();
    for line in &outline.lines {
        for shown in line.versions.iter().rev() {
            let cells = [
                GridCell::from(&line.engine).with(&shown.version),
                shown.figure(),
                from_before(line, shown),
            ];
            let origin = [
                dates(shown),
                GridCell::optional(shown.row.released),
                GridCell::optional(shown.has_figure().then_some(&shown.place().source)),
            ];
            rows.push(GridRow::new(
                &line.engine,
                cells
                    .into_iter()
                    .chain(beside(outline, shown))
                    .chain(origin),
            ));
        }
    }
    let figure = figure_title(outline);
    let titles = ["Runtime", &figure, FROM_BEFORE]
        .into_iter()
        .chain(BESIDE)
        .chain(["As of", "Released", "Source"]);
    let lead =
        "\"As of\" gives the dates on which a version was its runtime's latest stable release.";
    Section {
        folded: outline.ranked.is_some(),
        ..Section::new("Every version", lead, Grid::fields(titles, rows))
    }
}

fn change_row(line: &TrendLine, row: &ChangeRow) -> GridRow {
    let dates = row.from_date.zip(row.to_date);
    let kind = match row.kind {
        ChangeKind::Span => "all of it",
        ChangeKind::Year => "a year",
        ChangeKind::Step | ChangeKind::Version => "a step",
    };
    let pace = Change {
        ratio: row.yearly_ratio,
        low: row.yearly_low,
        high: row.yearly_high,
        verdict: None,
    };
    // A pace would lend weight to a change that has none.
    let has_pace = row.kind == ChangeKind::Span
        && row
            .change
            .verdict
            .is_some_and(|verdict| verdict.is_change());
    let cells = [
        GridCell::from(&line.engine).with(format!("{} → {}", row.from_version, row.to_version)),
        change_cell(row),
        kind.into(),
        GridCell::optional(dates.map(|(from, to)| format!("{from} to {to}"))),
        if has_pace {
            GridCell::figure(&words::change(pace))
        } else {
            GridCell::default()
        },
    ];
    GridRow::new(&line.engine, cells)
}

fn change_table(rows: impl IntoIterator<Item = GridRow>) -> Option<Grid> {
    Grid::fields(
        ["Runtime", "Change", "Over", "Dates", "A year at that pace"],
        rows,
    )
}

/// Each line's whole change, its years and its steps.
pub fn changes(outline: &Outline) -> Section {
    let mut rows = Vec::new();
    for line in &outline.lines {
        let span = line.changes(ChangeKind::Span).next();
        let is_span = |row: &ChangeRow| {
            span.is_some_and(|span| {
                (span.from_date, span.to_date, span.change)
                    == (row.from_date, row.to_date, row.change)
            })
        };
        let years = whole_years(line).into_iter().filter(|row| !is_span(row));
        let all = span
            .into_iter()
            .chain(years)
            .chain(line.changes(ChangeKind::Step).rev());
        rows.extend(all.map(|row| change_row(line, row)));
    }
    let lead = "From each runtime's first version to its last, year by year, and at each step to a \
                new level. `wasmdig bisect` finds the very release behind a change.";
    Section::new("Change over time", lead, change_table(rows))
}

/// A line's changes over a year, newest first. Of years that overlap, only the later is kept.
fn whole_years<'a>(line: &TrendLine<'a>) -> Vec<&'a ChangeRow> {
    let mut years = Vec::from_iter(line.changes(ChangeKind::Year).rev());
    years.dedup_by(|earlier, later| earlier.to_date > later.from_date);
    years
}

/// For text: the changes over a year, if some span several versions and so are not in its table.
pub fn years(outline: &Outline) -> Section {
    let mut rows = Vec::new();
    for line in &outline.lines {
        let years = whole_years(line);
        let is_listed = |year: &&ChangeRow| {
            let ends = (&year.from_version, &year.to_version);
            let mut listed = line.changes(ChangeKind::Version);
            ends.0 == ends.1 || listed.any(|row| (&row.from_version, &row.to_version) == ends)
        };
        if !years.iter().all(is_listed) {
            rows.extend(years.into_iter().map(|row| change_row(line, row)));
        }
    }
    Section::new("Year on year", "", change_table(rows))
}
