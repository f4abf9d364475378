//! Tables along the lines: each version's figure, and its change from the version before.

use super::{
    opening::{figure_cells, figure_titles, rank_cell},
    outline::{Labelled, Outline},
};
use crate::{
    analysis::LineChange,
    report::{
        document::{Cell, Grid, Row, Section},
        words,
    },
};

/// Text that has several runtimes lists no more than this many versions of each.
pub const MAX_IN_BRIEF: usize = 8;
const FROM_BEFORE: &str = "Change from the version before";

fn from_before(version: &Labelled) -> Cell {
    let change = version.line.change_to(version);
    change
        .map(|one| Cell::change(&one.change))
        .unwrap_or_default()
}

/// Up to `most` of a line's versions that have a figure, newest first. Of a longer line they are
/// its ends and those with the greatest clear changes.
fn most_telling<'o, 'a>(measured: &[&'o Labelled<'a>], most: usize) -> Vec<&'o Labelled<'a>> {
    let weight = |index: usize| {
        let version = measured[index];
        if index == 0 || index + 1 == measured.len() {
            return f64::INFINITY;
        }
        version
            .line
            .change_to(version)
            .map_or(0.0, LineChange::size)
    };
    let mut indexes: Vec<usize> = (0..measured.len()).rev().collect();
    indexes.retain(|index| measured.len() <= most || weight(*index) > 0.0);
    indexes.sort_by(|one, other| weight(*other).total_cmp(&weight(*one)));
    indexes.truncate(most);
    indexes.sort();
    indexes.iter().rev().map(|index| measured[*index]).collect()
}

/// The one table of the text's answer: the versions that have a figure, newest first.
pub fn in_brief(outline: &Outline) -> Section {
    let rivals = outline.lines().filter_map(|line| line[0].line.newest());
    let is_cut = rivals.count() > 1 && !outline.results.are_named;
    let most = if is_cut { MAX_IN_BRIEF } else { usize::MAX };
    let row = |version: &Labelled, below: Option<&&Labelled>| {
        let mut cells = vec![
            rank_cell(outline, version),
            words::line(&version.key.line).into(),
            Cell::optional((!version.key.line.is_native()).then_some(&version.label)),
            dates(version),
        ];
        cells.extend(figure_cells(outline, version));
        let mut change = from_before(version);
        let before = version.line.change_to(version).map(|one| &one.from);
        if let Some(before) = before.filter(|key| below.is_none_or(|below| below.key != **key)) {
            change.detail += &format!(" from {}", before.version);
        }
        cells.push(change);
        Row::new(&version.engine, cells)
    };
    let mut rows = Vec::new();
    let mut unlisted = Vec::new();
    for line in outline.lines() {
        let measured: Vec<&Labelled> = line.iter().filter(|one| one.has_figure()).collect();
        let listed = most_telling(&measured, most);
        let numbered = listed.iter().enumerate();
        rows.extend(numbered.map(|(index, one)| row(one, listed.get(index + 1))));
        if let count @ 1.. = measured.len() - listed.len() {
            unlisted.push(format!("{count} of {}", line[0].engine));
        }
    }
    rows.extend(outline.native_with_figure().map(|one| row(one, None)));
    let notes = (!unlisted.is_empty()).then(|| {
        format!(
            "Versions with a smaller change, or no clear one, are not listed: {}. `wasmdig report \
             -r NAME` lists all of a runtime's.",
            words::and(&unlisted)
        )
    });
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
