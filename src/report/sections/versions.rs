//! Tables along the lines: each version's figure, and the changes between them.

use super::{
    opening::{figure_cells, figure_titles, rank_cell},
    outline::{Labelled, Outline},
};
use crate::{
    analysis::{ChangeKind, Line, LineChange, Ratio},
    model::date::{Date, days_between},
    report::{
        document::{Cell, Grid, Row, Section},
        words,
    },
};

/// Text that has several runtimes lists no more than this many versions of each.
pub const MAX_IN_BRIEF: usize = 8;
const FROM_BEFORE: &str = "Change from the version before";
/// Dates that are at least this many days apart belong to different years.
const MIN_DAYS_IN_A_YEAR: i64 = 350;

fn from_before(version: &Labelled) -> Cell {
    let change = version.line.change_to(version);
    change
        .map(|one| Cell::change(&one.change))
        .unwrap_or_default()
}

/// The one table of the text's answer: the versions that have a figure, newest first.
pub fn in_brief(outline: &Outline) -> Section {
    let rivals = outline.lines().filter_map(|line| line[0].line.newest());
    let is_cut = rivals.count() > 1 && !outline.results.are_named;
    let most = if is_cut { MAX_IN_BRIEF } else { usize::MAX };
    let row = |version: &Labelled| {
        let mut cells = vec![
            rank_cell(outline, version),
            words::line(&version.key.line).into(),
            Cell::optional((!version.key.line.is_native()).then_some(&version.label)),
            dates(version),
        ];
        cells.extend(figure_cells(outline, version));
        cells.push(from_before(version));
        Row::new(&version.engine, cells)
    };
    let mut rows = Vec::new();
    let mut notes = Vec::new();
    for line in outline.lines() {
        let mut measured = line.iter().rev().filter(|one| one.has_figure());
        rows.extend(measured.by_ref().take(most).map(row));
        if let older @ 1.. = measured.count() {
            let (older, name) = (words::count(older, "older version"), &line[0].engine);
            notes.push(format!(
                "Not listed: {older} of {name}; `wasmdig report -r {name}` lists them."
            ));
        }
    }
    rows.extend(outline.native_with_figure().map(row));
    let mut titles = ["Rank", "Runtime", "Version", "As of"]
        .map(String::from)
        .to_vec();
    titles.extend(figure_titles(outline));
    titles.push(FROM_BEFORE.to_owned());
    Section::new("", "", Grid::fields(titles, rows)).with_notes(notes)
}

/// The dates that a version stood for.
fn dates(version: &Labelled) -> Cell {
    let first = version.dates.first().and_then(|when| when.as_of);
    match first.zip(version.as_of()) {
        Some((first, last)) if first != last => format!("{first} to {last}").into(),
        _ => Cell::optional(first),
    }
}

/// The same, with the versions that it stood in for.
fn dates_in_full(version: &Labelled) -> Cell {
    let cell = dates(version);
    let stand_ins = version.dates.iter().filter(|when| when.stand_in);
    let mut wanted: Vec<&String> = stand_ins.flat_map(|when| &when.wanted_version).collect();
    wanted.dedup();
    if wanted.is_empty() {
        return cell;
    }
    cell.with(format!("in place of {}", words::versions(&wanted)))
}

/// Every version, with or without a figure.
pub fn in_full(outline: &Outline) -> Section {
    let row = |version: &Labelled| {
        let [figure, beside @ ..] = figure_cells(outline, version);
        let mut cells = vec![version.name_cell(), figure, from_before(version)];
        cells.extend(beside);
        cells.extend([
            dates_in_full(version),
            Cell::optional(version.released),
            Cell::optional(version.has_figure().then_some(&version.key.source)),
        ]);
        Row::new(&version.engine, cells)
    };
    let rows = outline.lines().flat_map(|line| line.iter().rev()).map(row);
    let [figure, beside @ ..] = figure_titles(outline);
    let mut titles = vec!["Runtime".to_owned(), figure, FROM_BEFORE.to_owned()];
    titles.extend(beside);
    titles.extend(["As of", "Released", "Source"].map(String::from));
    let lead =
        "\"As of\" gives the dates on which a version was its runtime's latest stable release.";
    Section {
        folded: outline.ranking.is_some(),
        ..Section::new("Every version", lead, Grid::fields(titles, rows))
    }
}

fn change_table<'a>(changes: impl IntoIterator<Item = &'a LineChange>) -> Option<Grid> {
    let row = |one: &LineChange| {
        let over = match one.kind {
            ChangeKind::Span => "all of it",
            ChangeKind::Year => "a year",
            ChangeKind::Step | ChangeKind::Version => "a step",
        };
        let dates = one.dates[0].zip(one.dates[1]);
        // A pace would lend weight to a change that has none.
        let has_pace = one.kind == ChangeKind::Span && one.change.is_clear();
        let engine = words::line(&one.to.line);
        let cells = [
            Cell::from(&engine).with(format!("{} → {}", one.from.version, one.to.version)),
            Cell::change(&one.change),
            over.into(),
            Cell::optional(dates.map(|(from, to)| format!("{from} to {to}"))),
            Cell::percent(if has_pace {
                one.yearly()
            } else {
                Ratio::default()
            }),
        ];
        Row::new(&engine, cells)
    };
    let titles = ["Runtime", "Change", "Over", "Dates", "A year at that pace"];
    Grid::fields(titles, changes.into_iter().map(row))
}

/// About one item a year, and the newest, newest first. `items` are oldest first, and are counted
/// from the oldest, so that a later date never displaces one of those.
pub fn one_a_year<T>(items: Vec<T>, date_of: impl Fn(&T) -> Option<Date>) -> Vec<T> {
    let count = items.len();
    let mut kept: Vec<T> = Vec::new();
    for (item, number) in items.into_iter().zip(1..) {
        let dates = kept.last().and_then(&date_of).zip(date_of(&item));
        if number == count
            || dates.is_none_or(|(last, own)| days_between(last, own) >= MIN_DAYS_IN_A_YEAR)
        {
            kept.push(item);
        }
    }
    kept.reverse();
    kept
}

fn years_of(line: &Line) -> Vec<&LineChange> {
    one_a_year(line.changes(ChangeKind::Year).collect(), |year| {
        year.dates[1]
    })
}

/// Each line's whole change, its years and its steps.
pub fn changes(outline: &Outline) -> Section {
    let mut changes = Vec::new();
    for line in outline.lines().map(|versions| versions[0].line) {
        let span = line.changes(ChangeKind::Span).next();
        let is_span = |year: &LineChange| {
            span.is_some_and(|span| {
                (span.dates, span.change.coverage) == (year.dates, year.change.coverage)
            })
        };
        changes.extend(span);
        changes.extend(years_of(line).into_iter().filter(|year| !is_span(year)));
        changes.extend(line.changes(ChangeKind::Step).rev());
    }
    let lead = "From each runtime's first version to its last, year by year, and at each step to a \
                new level. `wasmdig bisect` finds the very release behind a change.";
    Section::new("Change over time", lead, change_table(changes))
}

/// For text: a line's changes over a year, if some are not in the table of versions.
pub fn years(outline: &Outline) -> Section {
    let mut changes = Vec::new();
    for line in outline.lines().map(|versions| versions[0].line) {
        let is_listed = |year: &&LineChange| {
            let mut listed = line.changes(ChangeKind::Version);
            year.from == year.to || listed.any(|one| (&one.from, &one.to) == (&year.from, &year.to))
        };
        let years = years_of(line);
        if !years.iter().all(is_listed) {
            changes.extend(years);
        }
    }
    Section::new("Year on year", "", change_table(changes))
}
