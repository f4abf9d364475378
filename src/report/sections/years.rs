//! Sections along the trend lines: by year, by version, and the steps.

use std::iter::once;

use super::{
    charts,
    model::{Body, GridCell, GridColumn, GridRow, Layout, Panel, Section, Tone, fields, grid},
    outline::{DateColumn, Outline, STAND_IN, TrendLine, marked},
};
use crate::{
    analysis::figures::{ByVersion, Step, Trend, YearOverYear},
    model::{date::Date, feature::FeatureSet},
    report::words,
};

/// A longer list of versions starts folded on the page.
const MAX_ROWS_OPEN: usize = 24;

pub fn sections(outline: &Outline) -> [Section; 5] {
    [
        slowdown_by_year(outline),
        versions(outline),
        year_on_year(outline),
        by_version(outline),
        steps(outline),
    ]
}

pub fn stand_in_key() -> Panel {
    Panel::untitled(Body::Text(format!(
        "{STAND_IN} A stand-in for a release that could not be obtained."
    )))
}

/// Explains the mark, if a figure of one of these lines has it.
fn caveat_key<'a>(trends: impl IntoIterator<Item = &'a TrendLine<'a>>) -> Option<Panel> {
    let text = format!(
        "{} This figure has a caveat; see Caveats.",
        words::CAVEAT_MARK
    );
    trends
        .into_iter()
        .any(TrendLine::has_caveats)
        .then(|| Panel::untitled(Body::Text(text)))
}

/// A line's changes from a year earlier, each with the title of its column.
pub fn changes<'a>(outline: &'a Outline, trend: &TrendLine) -> Vec<(&'a str, &'a YearOverYear)> {
    let change = |column: &'a DateColumn| {
        let date = trend.during(column)?.when.as_of?;
        let row = outline
            .figures
            .year_over_year
            .iter()
            .find(|row| row.as_of == date && row.line == *trend.line)?;
        row.change.ratio.map(|_| (column.title.as_str(), row))
    };
    outline.date_columns.iter().filter_map(change).collect()
}

fn grid_columns(outline: &Outline) -> impl Iterator<Item = GridColumn> {
    once(GridColumn::new("Runtime")).chain(
        outline
            .date_columns
            .iter()
            .map(|column| GridColumn::new(&column.title)),
    )
}

fn across(
    outline: &Outline,
    trend: &TrendLine,
    cell: impl Fn(&Trend) -> GridCell,
) -> Vec<GridCell> {
    outline
        .date_columns
        .iter()
        .map(|column| trend.during(column).map(&cell).unwrap_or_default())
        .collect()
}

fn tip(row: &Trend) -> String {
    charts::describe(
        &row.point,
        Some(&row.when),
        &words::slowdown(row.point.figure),
    )
}

fn slowdown_cell(row: &Trend) -> GridCell {
    let mut cell = GridCell::outcome(row.point.figure, row.point.status).tip(tip(row));
    cell.text = marked(&cell.text, &row.when);
    cell.with_caveats(row.point.flags.as_ref())
}

fn slowdown_table(outline: &Outline) -> Body {
    let has_dated_figure = |trend: &&TrendLine| {
        trend
            .dates
            .iter()
            .any(|row| row.point.figure.slowdown.is_some())
    };
    let row = |trend: &TrendLine| {
        let shown = outline
            .date_columns
            .iter()
            .filter_map(|column| trend.during(column));
        let mut cells = vec![GridCell::from(&trend.label)];
        cells.extend(across(outline, trend, slowdown_cell));
        cells.push(words::coverages(shown.map(|row| row.point.coverage)).into());
        GridRow::new(&trend.engine, cells)
    };
    grid(
        Layout::Across,
        grid_columns(outline).chain([GridColumn::new("Benchmarks")]),
        outline.yearly().filter(has_dated_figure).map(row),
    )
}

/// A folded chart for a feature set other than the usual one.
fn feature_set_chart(outline: &Outline, set: FeatureSet) -> Option<Panel> {
    let mut trends = Vec::from_iter(&outline.trends);
    trends.retain(|trend| trend.line.feature_set == set && trend.has_own_figures());
    let chart = charts::slowdown(outline, &trends);
    charts::over_time(&format!("Built for {set}"), chart).map(Panel::extra)
}

fn build_and_reference(outline: &Outline) -> String {
    format!(
        "The {} build against {}.",
        outline.usual_set, outline.reference
    )
}

fn slowdown_by_year(outline: &Outline) -> Section {
    let chart = charts::slowdown(outline, &Vec::from_iter(outline.leading()));
    let mut panels = Vec::from_iter(charts::over_time("", chart));
    panels.push(Panel::untitled(slowdown_table(outline)));
    panels.extend(caveat_key(
        outline.yearly().filter(|trend| !trend.dates.is_empty()),
    ));
    for set in outline.sets.iter().filter(|set| **set != outline.usual_set) {
        panels.extend(feature_set_chart(outline, *set));
    }
    let title = if outline.date_columns.is_empty() {
        "Slowdown over time"
    } else {
        "Slowdown by year"
    };
    let mut lead = build_and_reference(outline);
    if outline.is_thinned() {
        lead += " A year's column shows its last date.";
    }
    Section::new(title, lead, panels)
}

fn version_cell(row: &Trend) -> GridCell {
    let mut cell = GridCell::from(marked(&row.point.place.version, &row.when)).tip(tip(row));
    if let Some(wanted) = row
        .when
        .wanted_version
        .as_ref()
        .filter(|_| row.when.stand_in)
    {
        cell.detail = format!("for {wanted}");
    }
    if row.point.figure.slowdown.is_none() {
        cell.tone = Tone::Absent;
    }
    cell
}

/// The dates that the columns show, as `23 June of each year` or as a list.
fn shown_dates(outline: &Outline) -> String {
    let dates = Vec::from_iter(
        outline
            .date_columns
            .iter()
            .filter_map(|column| column.dates.last()),
    );
    let day_of_year = |date: &Date| (date.month(), date.day());
    match dates[..] {
        [first, _, ..]
            if dates
                .iter()
                .all(|date| day_of_year(date) == day_of_year(first)) =>
        {
            format!("{} of each year", first.strftime("%-d %B"))
        }
        _ => words::and(&Vec::from_iter(dates.iter().map(ToString::to_string))),
    }
}

fn versions(outline: &Outline) -> Section {
    let row = |trend: &TrendLine| {
        let versions = across(outline, trend, version_cell);
        GridRow::new(
            &trend.engine,
            once(GridCell::from(&trend.engine)).chain(versions),
        )
    };
    let dated = outline.leading().filter(|trend| !trend.dates.is_empty());
    let table = grid(Layout::Across, grid_columns(outline), dated.map(row));
    let has_stand_in = outline.figures.trend.iter().any(|row| row.when.stand_in);
    Section::new(
        "Versions",
        format!("The latest stable release as of {}.", shown_dates(outline)),
        once(Panel::untitled(table)).chain(has_stand_in.then(stand_in_key)),
    )
}

fn year_on_year_row(trend: &TrendLine, column: &str, row: &YearOverYear) -> GridRow {
    let version_on = |version: &str, date| {
        let dated = trend
            .dates
            .iter()
            .find(|dated| dated.when.as_of == Some(date));
        dated.map_or_else(|| version.to_owned(), |dated| marked(version, &dated.when))
    };
    let from = version_on(&row.from_version, row.from_as_of);
    let to = version_on(&row.to_version, row.as_of);
    let note = row.note.as_deref().unwrap_or_default();
    let cells = [
        GridCell::from(&trend.label),
        column.into(),
        GridCell::change(row.change),
        GridCell::verdict(row.change),
        format!("{from} → {to}").into(),
        words::coverage(row.coverage).into(),
        note.trim_start_matches("no verdict, as ").into(),
    ];
    GridRow::new(&trend.engine, cells)
}

fn year_on_year(outline: &Outline) -> Section {
    let mut rows = Vec::new();
    for trend in outline.yearly() {
        for (column, row) in changes(outline, trend) {
            rows.push(year_on_year_row(trend, column, row));
        }
    }
    let table = fields(
        "Runtime, Year, Change, Verdict, Versions, Benchmarks, Note",
        rows,
    );
    let lead =
        "The change in time from a year earlier, on the benchmarks that both versions completed.";
    Section::new("Year on year", lead, [Panel::untitled(table)])
}

fn version_row(trend: &TrendLine, point: &ByVersion) -> GridRow {
    let message = words::brief(point.message.as_deref().unwrap_or_default());
    let cells = [
        GridCell::from(&trend.label),
        trend.version(&point.place).into(),
        GridCell::optional(point.released),
        GridCell::outcome(point.figure, point.status)
            .tip(message)
            .with_caveats(point.flags.as_ref()),
        words::coverages([point.coverage]).into(),
        GridCell::from(&point.place.source),
    ];
    GridRow::new(&trend.engine, cells)
}

fn version_table(trends: &[&TrendLine]) -> Body {
    let rows = trends
        .iter()
        .flat_map(|trend| trend.points.iter().map(|point| version_row(trend, point)));
    fields(
        "Runtime, Version, Released, Slowdown, Benchmarks, Source",
        rows,
    )
}

fn by_version(outline: &Outline) -> Section {
    // The yearly tables already hold a line whose every version has a column there.
    let trends: Vec<&TrendLine> = outline
        .yearly()
        .filter(|trend| outline.is_thinned() || trend.undated().next().is_some())
        .collect();
    let folded_panel = |trend: &&TrendLine| {
        let versions = words::count(trend.points.len(), "version");
        Panel::new(
            format!("{}, {versions}", trend.label),
            version_table(&[trend]),
        )
        .about(&trend.engine)
        .folded_if(true)
    };
    let row_count: usize = trends.iter().map(|trend| trend.points.len()).sum();
    let mut panels = if row_count <= MAX_ROWS_OPEN {
        vec![Panel::untitled(version_table(&trends))]
    } else {
        trends.iter().map(folded_panel).collect()
    };
    panels.extend(caveat_key(trends));
    Section::new("Slowdown by version", build_and_reference(outline), panels)
}

fn step_row(trend: &TrendLine, step: &Step) -> GridRow {
    let ends = trend
        .measured()
        .filter(|point| [&step.from_version, &step.to_version].contains(&&point.place.version));
    let cells = [
        GridCell::from(&trend.label),
        format!("{} → {}", step.from_version, step.to_version).into(),
        GridCell::optional(step.released),
        GridCell::change(step.change),
        GridCell::verdict(step.change),
        words::coverages(ends.map(|point| point.coverage)).into(),
        GridCell::optional(step.note.as_ref()),
    ];
    GridRow::new(&trend.engine, cells)
}

fn steps(outline: &Outline) -> Section {
    let rows = outline
        .trends
        .iter()
        .filter(|trend| trend.leading || trend.has_own_figures())
        .flat_map(|trend| trend.steps.iter().map(|step| step_row(trend, step)));
    let table = fields(
        "Runtime, Versions, Released, Change, Verdict, Benchmarks, Note",
        rows,
    );
    let lead = "Where time moved to a new level. If other releases lie between the two, \
                wasmdig bisect can tell which one did it.";
    Section::new("Steps", lead, [Panel::untitled(table)])
}
