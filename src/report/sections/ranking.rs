//! The section that ranks the runtimes of each date.

use std::collections::BTreeMap;

use super::{
    model::{Body, DotRow, Dots, GridCell, GridRow, Mark, Panel, Section, fields},
    outline::{Outline, TrendLine, marked},
};
use crate::{
    analysis::figures::{ConfigurationKey, Ranking},
    model::{date::Date, names::Named},
    report::words,
};

/// A longer ranking of undated versions keeps only the newest of each runtime.
const MAX_RANKED: usize = 20;

type RankingsByDate<'a> = BTreeMap<Option<Date>, Vec<&'a Ranking>>;

pub fn section(outline: &Outline) -> Section {
    let mut builds = vec![outline.usual_set.name()];
    if outline.sets.len() > 1 {
        builds.push("best");
    }
    let mut panels = Vec::new();
    let mut has_gaps = false;
    for build in builds {
        let mut earlier = rankings(outline, build);
        for (date, rows) in take_featured(&mut earlier).iter().rev() {
            let title = format!("The {build} build, {}", as_of(*date));
            panels.push(Panel::new(&title, chart(outline, rows)));
            panels.push(Panel::new(title, table(rows)).text_only());
            has_gaps |= rows.last().is_some_and(|row| row.rank > rows.len());
        }
        let title = format!("The {build} build on earlier dates");
        panels.push(Panel::new(title, earlier_chart(outline, &earlier)).extra());
    }
    let mut lead =
        "Fastest first. Where two intervals overlap, their order is not certain.".to_owned();
    if has_gaps {
        lead += " The view ranking has the places that are left out.";
    }
    Section::new("Ranking", lead, panels)
}

/// The rankings of one build that have more than one row, each in order.
fn rankings<'a>(outline: &Outline<'a>, build: &str) -> RankingsByDate<'a> {
    let mut by_date = RankingsByDate::new();
    for row in &outline.figures.ranking {
        if row.build == build {
            by_date.entry(row.when.as_of).or_default().push(row);
        }
    }
    let is_newest = |place: &ConfigurationKey| {
        let latest = outline.trend_line(&place.line).and_then(TrendLine::latest);
        latest.is_some_and(|point| point.place == *place)
    };
    if let Some(undated) = by_date.get_mut(&None)
        && undated.len() > MAX_RANKED
    {
        undated.retain(|row| is_newest(&row.place));
    }
    by_date.retain(|_, rows| rows.len() > 1);
    for rows in by_date.values_mut() {
        rows.sort_by_key(|row| row.rank);
    }
    by_date
}

/// Takes out the rankings that are shown in full: the undated one, the latest and the longest.
fn take_featured<'a>(by_date: &mut RankingsByDate<'a>) -> RankingsByDate<'a> {
    let latest = by_date.keys().next_back().copied().flatten();
    let longest = by_date
        .iter()
        .filter(|(date, _)| date.is_some())
        .max_by_key(|(_, rows)| rows.len())
        .and_then(|(date, _)| *date);
    [None, latest, longest]
        .iter()
        .filter_map(|date| by_date.remove_entry(date))
        .collect()
}

fn as_of(date: Option<Date>) -> String {
    match date {
        Some(date) => format!("as of {date}"),
        None => "versions with no as-of date".to_owned(),
    }
}

fn coverage(rows: &[&Ranking]) -> String {
    words::coverages(rows.iter().map(|row| row.coverage))
}

fn chart(outline: &Outline, rows: &[&Ranking]) -> Body {
    Body::Dots(Dots {
        caption: format!(
            "Time over that of {}, on {} benchmarks.",
            outline.reference,
            coverage(rows)
        ),
        rows: rows.iter().filter_map(|row| dot_row("", row)).collect(),
    })
}

/// One chart of those rankings whose date has a column in the yearly tables, newest first.
fn earlier_chart(outline: &Outline, by_date: &RankingsByDate) -> Body {
    let mut dot_rows = Vec::new();
    for column in outline.date_columns.iter().rev() {
        let date = column.dates.last().copied();
        if let Some(rows) = by_date.get(&date) {
            let group = format!("Ranked {}, on {} benchmarks", as_of(date), coverage(rows));
            dot_rows.extend(rows.iter().filter_map(|row| dot_row(&group, row)));
        }
    }
    Body::Dots(Dots {
        caption: format!("Time over that of {}.", outline.reference),
        rows: dot_rows,
    })
}

/// The row's feature set, or nothing if the whole ranking is of that one.
fn own_feature_set(row: &Ranking) -> &'static str {
    let set = row.place.line.feature_set.name();
    if set == row.build { "" } else { set }
}

fn table(rows: &[&Ranking]) -> Body {
    let row = |row: &&Ranking| {
        let engine = words::line(&row.place.line);
        let cells = [
            GridCell::from(row.rank.to_string()),
            GridCell::from(&engine),
            marked(&row.place.version, &row.when).into(),
            own_feature_set(row).into(),
            GridCell::slowdown(row.figure),
            words::coverage(row.coverage).into(),
            GridCell::optional(row.flags.as_ref()),
        ];
        GridRow::new(&engine, cells)
    };
    fields(
        "Rank, Runtime, Version, Build, Slowdown, Benchmarks, Note",
        rows.iter().map(row),
    )
}

fn dot_row(group: &str, row: &Ranking) -> Option<DotRow> {
    let engine = words::line(&row.place.line);
    let name = format!("{engine} {}", marked(&row.place.version, &row.when));
    Some(DotRow {
        group: group.to_owned(),
        label: GridCell::from(format!("{}. {name}", row.rank)).with(own_feature_set(row)),
        engine,
        mark: Mark::of(row.figure)?,
        second: None,
        figure: GridCell::slowdown(row.figure).with_caveats(row.flags.as_ref()),
        tip: format!(
            "{name}\n{} on {} benchmarks\nFrom {}, {} build{}",
            words::slowdown(row.figure),
            words::coverage(row.coverage),
            row.place.source,
            row.place.line.feature_set,
            String::from_iter(row.flags.iter().map(|flags| format!("\n{flags}")))
        ),
    })
}
