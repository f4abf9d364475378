//! Tables that set several subjects side by side: the measures of one workload, and the hosts of
//! one series. Each column keeps its own figures, and nothing is computed across columns.

use std::{collections::BTreeSet, iter::once};

use super::{
    opening::figure_title,
    outline::{Labelled, Outline, figure_cell},
    provenance,
    subject::{self, Subject},
};
use crate::{
    analysis::{Change, VersionKey},
    model::{feature::FeatureSet, measure::Measure},
    report::{
        document::{Cell, Column, Grid, Row, Section, Tool, View},
        measures,
    },
};

const OTHER_BUILD: &str = "of other modules or benchmarks than the first column";
/// Text keeps this many columns side by side, however wide they are.
const MAX_TOGETHER: usize = 3;

/// The subjects that have the workload and host of `subject`, itself among them.
fn on_each_measure<'a>(subject: &Subject, all: &'a [Subject]) -> Vec<&'a Subject> {
    let mut found: Vec<&Subject> = all.iter().filter(|one| !one.is_comparison()).collect();
    found.retain(|one| one.title == subject.title && one.results.host == subject.results.host);
    found.sort_by_key(|one| one.results.series.measure);
    found
}

/// The subjects that have the series of `subject`, itself among them.
fn on_each_host<'a>(subject: &Subject, all: &'a [Subject]) -> Vec<&'a Subject> {
    let id = subject.results.series.id();
    let same = all.iter().filter(|one| one.results.series.id() == id);
    same.collect()
}

/// The outlines of those `subjects` that have a figure on the feature set, if there are several.
fn columns<'a>(subjects: &[&'a Subject], set: FeatureSet) -> Option<Vec<Outline<'a>>> {
    let mut outlines: Vec<Outline> = subjects.iter().map(|one| Outline::of(one, set)).collect();
    outlines.retain(|one| one.measured().next().is_some());
    (outlines.len() > 1).then_some(outlines)
}

fn find<'o, 'a>(outline: &'o Outline<'a>, key: &VersionKey) -> Option<&'o Labelled<'a>> {
    let mut all = outline.versions.iter().chain(outline.native_with_figure());
    all.find(|one| one.key == *key)
}

/// The versions of a runtime that have a figure in every column in which it has any, oldest first.
fn shared<'o, 'a>(columns: &'o [Outline<'a>], engine: &str) -> Vec<&'o Labelled<'a>> {
    let of_column = |outline: &'o Outline<'a>| -> Vec<&'o Labelled<'a>> {
        let own = outline.measured().filter(|one| one.engine == engine);
        own.collect()
    };
    let lines = columns.iter().map(of_column).filter(|all| !all.is_empty());
    let common = lines.reduce(|mut common, line| {
        common.retain(|one| line.iter().any(|other| other.key == one.key));
        common
    });
    common.unwrap_or_default()
}

/// A row for each version that some column sets side by side, and for each runtime's newest that
/// they all have. Two versions never share a row, since they would pass for one.
fn figure_rows(columns: &[Outline]) -> Vec<Row> {
    let mut versions: Vec<&Labelled> = columns.iter().flat_map(Outline::current).collect();
    let engines: Vec<&String> = versions.iter().map(|one| &one.engine).collect();
    let newest_shared = |engine: &&String| shared(columns, engine).pop();
    versions.extend(engines.iter().filter_map(newest_shared));
    versions.sort_by_key(|one| engines.iter().position(|engine| **engine == one.engine));
    versions.extend(columns.iter().filter_map(Outline::native_with_figure));
    let mut seen = BTreeSet::new();
    versions.retain(|one| seen.insert(one.key.clone()));
    let row = |version: &&Labelled| {
        let mut name = version.name_cell();
        let is_twin =
            |other: &&Labelled| other.key != version.key && other.name() == version.name();
        if versions.iter().any(is_twin) {
            name.detail += &format!(" ({})", version.key.source);
        }
        let cell = |outline: &Outline| {
            let own = find(outline, &version.key)?;
            let mut cell = figure_cell(own);
            let is_other = own.has_figure() && outline.series.work() != columns[0].series.work();
            cell.caveats.extend(is_other.then(|| OTHER_BUILD.into()));
            Some(cell)
        };
        let cells = columns.iter().map(cell).map(Option::unwrap_or_default);
        Row::new(&version.engine, once(name).chain(cells))
    };
    versions.iter().map(row).collect()
}

/// A runtime's change in each column, from the first to the last version that they all have.
fn change_row(columns: &[Outline], engine: &str) -> Option<Row> {
    let [first, .., last] = shared(columns, engine)[..] else {
        return None;
    };
    let cell = |outline: &Outline| {
        let (from, to) = (find(outline, &first.key)?, find(outline, &last.key)?);
        Some(Cell::change(&Change::between(from, to)?))
    };
    let name = Cell::from(engine).with(format!("{} → {}", first.label, last.label));
    let cells = columns.iter().map(cell).map(Option::unwrap_or_default);
    Some(Row::new(engine, once(name).chain(cells)))
}

fn table(titles: impl Iterator<Item = String>, rows: Vec<Row>) -> Option<Grid> {
    let titles = once("Runtime".to_owned()).chain(titles);
    Grid::across(titles.map(|title| Column::new("", title)), rows)
}

/// A row for each runtime and a column for each measure, if `all` has several of this workload.
pub fn every_measure(outline: &Outline, all: &[Subject]) -> Option<Section> {
    let columns = columns(&on_each_measure(outline.subject, all), outline.set)?;
    let all_series = || columns.iter().map(|one| one.series);
    let of_time = all_series().find(|series| series.has_reference());
    let mut lead: String = (of_time.iter())
        .map(|series| format!("Slowdown is time over that of {}. ", series.reference))
        .collect();
    lead += if all_series().any(|series| series.measure == Measure::Throughput) {
        "Lower is better, except in requests a second."
    } else {
        "Lower is better."
    };
    let table = table(columns.iter().map(figure_title), figure_rows(&columns));
    Some(Section {
        tool: Some(Tool::Measures),
        ..Section::new("Every measure", lead, table)
    })
}

/// A row for each runtime and a column for each host, if `all` has this series on several.
pub fn every_host(outline: &Outline, all: &[Subject]) -> Option<Section> {
    let columns = columns(&on_each_host(outline.subject, all), outline.set)?;
    let mut rows = figure_rows(&columns);
    let mut engines: Vec<String> = rows.iter().map(|row| row.engine.clone()).collect();
    engines.dedup();
    rows.extend(engines.iter().filter_map(|one| change_row(&columns, one)));
    let table = table(columns.iter().map(|one| one.results.host.clone()), rows);
    let hosts = columns.iter().flat_map(|one| &one.subject.hosts);
    let hosts: BTreeSet<String> = hosts.map(provenance::describe).collect();
    let lead = "Each host has its own figures and changes, which are never pooled.";
    Some(Section {
        tool: Some(Tool::Hosts),
        ..Section::new("Hosts side by side", lead, table).with_notes(hosts)
    })
}

/// For text, which has each of these tables once, after the views of `all`.
pub fn views(all: &[Subject], every_set: bool) -> Vec<View> {
    let view = |title: String, mut section: Section, outline: &Outline| {
        section.title.clear();
        if let Some(table) = &mut section.table {
            table.across = table.columns.len() > 1 + MAX_TOGETHER;
        }
        let lead = std::mem::take(&mut section.lead);
        View {
            title,
            lead: format!("{lead} Brackets hold 95% intervals.{}", outline.build()),
            sections: vec![section],
            ..View::default()
        }
    };
    let mut views = Vec::new();
    for subject in all.iter().filter(|one| !one.is_comparison()) {
        let leads = |group: Vec<&Subject>| group.len() > 1 && std::ptr::eq(group[0], subject);
        if leads(on_each_measure(subject, all)) {
            for outline in Outline::all(subject, every_set) {
                let title = format!("{}: every measure", subject.title);
                views.extend(every_measure(&outline, all).map(|section| View {
                    machine: subject.machine(),
                    ..view(title, section, &outline)
                }));
            }
        }
        if leads(on_each_host(subject, all)) {
            for outline in Outline::all(subject, every_set) {
                let Some(mut section) = every_host(&outline, all) else {
                    continue;
                };
                section.lead = format!("{} {}", outline.meaning(), section.lead);
                let workload = subject::title(outline.series);
                let measure = measures::name(outline.series.measure);
                let title = format!("{workload}: {measure}, hosts side by side");
                views.push(view(title, section, &outline));
            }
        }
    }
    views
}
